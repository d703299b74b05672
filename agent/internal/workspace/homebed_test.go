package workspace_test

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func gigabytes(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(n<<30, resource.BinarySI)}
}

// withHome gives the workspace a home of 1Gi on a class that is its namespace's own, and has no volumes yet.
func (s *subject) withHome(kind berth.StorageType) *subject {
	s.create(s.class())
	s.ws.Spec.Storage = &berth.WorkspaceStorage{Type: kind, Size: new(resource.MustParse("1Gi"))}
	s.ws.Spec.Defaults.StorageClassName = berth.ObjectName(s.class().Name)
	return s
}

func (s *subject) class() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: s.ws.Spec.Namespace},
		Provisioner: "kubernetes.io/no-provisioner", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// offerVolume makes a volume of 1Gi, on one node or on all, and returns its name.
func (s *subject) offerVolume(class, node string) string {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: rand.String(12)}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: class, Capacity: gigabytes(1), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/unused"}},
	}}
	if node != "" {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}}
	}
	s.create(volume)
	return volume.Name
}

// runningOnAVolume assigns the workspace, offers it a volume on node two, and waits until it runs on that.
func (s *subject) runningOnAVolume(changes ...func(*spec)) *subject {
	s.t.Helper()
	s.offerVolume(s.class().Name, "two")
	return s.assign(changes...).atHome()
}

func (s *subject) atHome() *subject {
	s.t.Helper()
	s.awaitStatus("a pod on a bound home", func(status *member.AssignedWorkspaceStatus) bool {
		return status.State == berth.WorkspaceRunning && status.Storage.ClaimName != ""
	})
	return s
}

// neighbour returns another workspace like this one, in the same namespace.
func (s *subject) neighbour(name string) *subject {
	n := newSubject(s.t)
	n.ws.Spec = *s.ws.Spec.DeepCopy()
	n.ws.Spec.Name, n.ws.Spec.HomeClaim = name, ""
	return n
}

func (s *subject) homeClaim() *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: s.meta(home.ClaimName(s.ws))}
}

func (s *subject) job() *batchv1.Job {
	return &batchv1.Job{ObjectMeta: s.meta(render.EraseJobName(s.ws))}
}

// erase deletes the workspace as the hub's order does.
func (s *subject) erase() {
	s.t.Helper()
	edit(s, s.ws, func(ws *member.AssignedWorkspace) {
		metav1.SetMetaDataAnnotation(&ws.ObjectMeta, member.AnnotationErase, "true")
	})
	s.delete(s.ws)
}

func (s *subject) awaitGone(object client.Object) {
	s.t.Helper()
	s.eventually(object.GetName()+" go", func() bool { return !s.exists(object) })
}

// reassign deletes the copy on the member, calls between, and assigns it again as the hub would.
func (s *subject) reassign(between func()) {
	s.t.Helper()
	again := &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name, Finalizers: []string{workspace.Finalizer}}, Spec: s.ws.Spec}
	again.Spec.HomeClaim = s.ws.Status.Storage.ClaimName
	s.delete(s.ws)
	s.awaitGone(s.ws)
	between()
	s.ws = again
	s.assign()
}

// startJob plays the Job controller: it makes the pod, and waits until that runs.
func (s *subject) startJob() *corev1.Pod {
	s.t.Helper()
	s.await(berth.WorkspaceTerminating, berth.ReasonCleaningUp, "waiting for Job", s.job().Name)
	template := read(s, s.job()).Spec.Template
	pod := &corev1.Pod{ObjectMeta: s.meta("erase-" + rand.String(5)), Spec: template.Spec}
	pod.Labels = template.Labels
	s.create(pod)
	s.eventually("the Job's pod run", func() bool { return read(s, pod).Status.Phase == corev1.PodRunning })
	return pod
}

// endJob ends the Job and its pod, in failure if there is a complaint.
func (s *subject) endJob(pod *corev1.Pod, complaint string) {
	s.t.Helper()
	phase, code, conditions := corev1.PodSucceeded, int32(0), []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	if complaint != "" {
		phase, code, conditions = corev1.PodFailed, 1, []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	}
	editStatus(s, pod, func(pod *corev1.Pod) {
		pod.Status.Phase = phase
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Message: complaint}}
	})
	editStatus(s, s.job(), func(job *batchv1.Job) {
		job.Status.StartTime = cmp.Or(job.Status.StartTime, new(metav1.Now()))
		if complaint == "" {
			job.Status.CompletionTime = new(metav1.Now())
		}
		for _, condition := range conditions {
			job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
		}
	})
}

// follows reports whether a scheduler has to put the pod on the node of the other, if that has one.
func follows(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return false
	}
	terms := pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if len(terms) != 1 || terms[0].TopologyKey != corev1.LabelHostname {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(terms[0].LabelSelector)
	return err == nil && selector.Matches(labels.Set(other.Labels))
}

func mountData(claims ...berth.ObjectName) func(*spec) {
	return func(s *spec) {
		s.Template.Volumes.Data = nil
		for _, claim := range claims {
			s.Template.Volumes.Data = append(s.Template.Volumes.Data, berth.DataVolume{PVCName: claim, MountPath: berth.MountPath("/data/" + claim)})
		}
	}
}

func retained(s *spec) { s.Storage.Retain = new(true) }
