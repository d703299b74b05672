package workspace_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
)

func mountSecret(name berth.ObjectName) func(*spec) {
	return func(s *spec) {
		s.Template.Volumes.Secrets = append(s.Template.Volumes.Secrets, berth.SecretVolume{SecretName: name, MountPath: "/" + berth.MountPath(name)})
	}
}

func TestMissingObjectsAreNamedAndHeal(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(mountSecret("keys"), func(s *spec) {
		s.Template.Volumes.Home, s.Template.ServiceAccount.Name = "home", "shared"
		s.Template.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "optional"}}
	})
	s.await(berth.WorkspacePending, berth.ReasonMissingObject, `PersistentVolumeClaim "home", Secret "keys";`, "on the hub or on the member")
	s.hasNoPod()
	keys := &corev1.Secret{ObjectMeta: s.meta("keys")} // not labelled, so no watch sees it
	s.create(s.claim("home"), keys)
	s.await(berth.WorkspacePending, berth.ReasonMissingObject, `ServiceAccount "shared"`)
	s.create(&corev1.ServiceAccount{ObjectMeta: s.meta("shared")})
	uid := s.running()

	s.delete(keys)
	s.change(addEnv("FROM_KIND"))
	s.await(berth.WorkspaceRunning, berth.ReasonRunning, `Secret "keys"`)
	s.change(func(s *spec) { s.Intent = "second" })
	s.await(berth.WorkspacePending, berth.ReasonMissingObject, `Secret "keys"`, "keeps running")
	s.keeps(uid)
	s.create(&corev1.Secret{ObjectMeta: s.meta("keys")})
	s.replaced(uid)
}

func TestWhatNoWorkspaceMayNameIsRefused(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	token := &corev1.Secret{ObjectMeta: s.meta("token"), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	internal := s.claim("internal")
	internal.Labels = map[string]string{berth.LabelInternal: "true"}
	s.create(s.namespace(), token, internal)

	s.assign(func(s *spec) { s.Template.Volumes.Home = "internal" })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "belongs to Berth itself")
	s.hasNoPod()
	s.change(func(s *spec) {
		s.Template.Volumes.Home = ""
		s.Template.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "token"}} // an optional reference
	})
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "holds a token")
	s.hasNoPod()

	s.change(func(s *spec) { s.Template.ImagePullSecrets = nil })
	uid := s.running()
	s.change(mountSecret("token"))
	s.await(berth.WorkspaceRunning, berth.ReasonRunning, "holds a token")
	s.keeps(uid)
	for _, volume := range read(s, s.set()).Spec.Template.Spec.Volumes {
		if volume.Secret != nil {
			t.Error("the StatefulSet would give the token to the next pod")
		}
	}
}

func TestAnOldRefusalNeverShowsAgain(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.assign(func(spec *spec) { spec.Template.PriorityClassName = berth.ObjectName(s.ws.Name) })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "no PriorityClass with name "+s.ws.Name)
	s.change(pause)
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name}})
	s.settle()

	// A watch sees every status, however briefly it stands.
	updates, err := bed.admin.Watch(t.Context(), &member.AssignedWorkspaceList{}, client.MatchingFields{metav1.ObjectNameField: s.ws.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: s.ws.ResourceVersion, TimeoutSeconds: new(int64(60))}})
	s.must(err)
	defer updates.Stop()
	s.change(resume)
	for update := range updates.ResultChan() {
		ws, ok := update.Object.(*member.AssignedWorkspace)
		if !ok || ws.Status.State == berth.WorkspaceError {
			t.Fatalf("after the resume: %+v", update.Object)
		}
		if ws.Status.State == berth.WorkspaceRunning {
			return
		}
	}
	t.Fatal("the workspace never ran")
}

func TestPodSecuritysRefusalIsShown(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(func(s *spec) { s.Template.SecurityContext = &corev1.PodSecurityContext{} })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "violates PodSecurity")
	s.change(func(s *spec) { s.Template.SecurityContext = nil })
	s.running()
}

func TestACorrectedImageReplacesTheStuckPod(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.hold(func(pod *corev1.Pod) bool {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
			Name: "setup", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}},
		}}
		return pod.DeletionTimestamp == nil && pod.Spec.InitContainers[0].Image == "typo"
	})
	s.assign(func(s *spec) {
		// Without a home, the mount must still give a pod that the API server accepts.
		s.Template.InitContainers = []corev1.Container{{Name: "setup", Image: "typo", VolumeMounts: []corev1.VolumeMount{{Name: "home-volume", MountPath: "/h"}}}}
	})
	s.await(berth.WorkspaceError, berth.ReasonImagePullFailed, `init container "setup" cannot pull image "typo": not found`)
	stuck := s.ws.Status.Pod.UID
	s.change(func(s *spec) { s.Template.InitContainers[0].Image = "busybox" })
	s.replaced(stuck)
}

func TestAFailedMountIsShownWhileItApplies(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.hold(func(*corev1.Pod) bool { return true })
	s.assign().await(berth.WorkspacePending, berth.ReasonPulling, "mounting the volumes")
	pod := read(s, s.pod())
	s.create(&corev1.Event{
		ObjectMeta:     s.meta("mount"),
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: "the server is down",
	})
	s.await(berth.WorkspacePending, berth.ReasonVolumeNotAvailable, "the server is down")
	s.release()
	s.running()
}

func TestAKillForMemoryLeavesATrace(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(func(s *spec) {
		s.Template.Size.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")}
	})
	s.running()
	editStatus(s, s.pod(), func(pod *corev1.Pod) {
		main := &pod.Status.ContainerStatuses[0]
		main.RestartCount, main.LastTerminationState.Terminated = 1, &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}
	})
	s.await(berth.WorkspaceRunning, berth.ReasonRunning, "memory limit of 256Mi")
	want := []berth.ContainerDetails{{Name: "main", Restarts: 1, LastTermination: &berth.Termination{Reason: "OOMKilled", ExitCode: 137, MemoryLimit: "256Mi"}}}
	if diff := cmp.Diff(want, s.ws.Status.Pod.Containers); diff != "" {
		t.Errorf("containers (-want +got):\n%s", diff)
	}
}

func TestWaitingForANodeAndLosingIt(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name}}
	s.assign(func(s *spec) {
		s.Template.Size.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
		s.Template.Size.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	s.await(berth.WorkspacePending, berth.ReasonUnschedulable)
	s.must(standin.AddNodes(t.Context(), bed.cluster.Config(), standin.Node{
		Name: node.Name, Taints: []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}},
	}))
	uid := s.running()
	editStatus(s, node, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
	s.await(berth.WorkspaceUnknown, berth.ReasonNodeLost, node.Name)
	editStatus(s, node, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionTrue })
	s.running()
	s.keeps(uid)
}
