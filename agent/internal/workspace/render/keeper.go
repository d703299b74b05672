package render

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-project/berth/agent/internal/mover"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// AnnotationErrand on a keeper is its [Errand]'s name.
const AnnotationErrand = "berth.dev/errand"

// helperGrace is in seconds. A mover may be killed at any point.
const helperGrace = 5

// Errand is the work of a keeper: a pod that holds nothing but movers.
type Errand struct {
	// Name differs whenever an earlier keeper's result would not do.
	Name string
	Task mover.Task
	// Restore puts the files in place before the task.
	Restore bool
	// Node, if set, is where the workspace's pod has the claim mounted.
	Node string
}

func helperName(ws *member.AssignedWorkspace, role string) string {
	name := "berth-" + role + "-" + ws.Name
	return fit(name, name, validation.LabelValueMaxLength)
}

// KeeperName returns the name of the workspace's keeper.
func KeeperName(ws *member.AssignedWorkspace) string { return helperName(ws, "keeper") }

// Keeper returns the pod for an errand. Without a claim it works on an emptyDir.
func Keeper(ws *member.AssignedWorkspace, storage *Storage, errand *Errand) *corev1.Pod {
	t := ws.Spec.Template.DeepCopy()
	pod := helperPod(ws, KeeperName(ws))
	pod.Annotations = map[string]string{AnnotationErrand: errand.Name}
	spec := &pod.Spec
	spec.RestartPolicy = corev1.RestartPolicyOnFailure
	spec.SecurityContext = withGroup(fileAccess(t, MoverUser(ws)), storage.Group, false)
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	if storage.Claim != "" {
		source = claim(berth.ObjectName(storage.Claim), false)
	}
	spec.Volumes = []corev1.Volume{{Name: member.HomeVolume, VolumeSource: source}}
	addMoverVolumes(spec, ws)
	authoritative := !Restores(&ws.Spec) && errand.Task != mover.TaskRescue
	spec.Containers = []corev1.Container{moverContainer(ws, storage, &mover.Options{Task: errand.Task, Authoritative: authoritative})}
	if errand.Restore {
		addRestorer(spec, ws, storage)
	}
	switch {
	case errand.Node != "":
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{errand.Node}},
			}}},
		}}}
	case storage.Unbound:
		// This pod chooses the volume's node, so it must be one that the workspace can run on.
		spec.NodeSelector, spec.Affinity = t.Size.NodeSelector, t.Size.Affinity
		preferNode(spec, ws.Spec.PreferredNode)
	}
	if !storage.Unbound {
		// A full node, or a cordon, is just when the files have to be got off it.
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}
			}
		}
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	if errand.Node == "" && ws.Spec.Storage.Type == berth.StorageCommon {
		template := corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: *spec}
		joinPeers(&template, storage.Peers)
		pod.ObjectMeta, pod.Spec = template.ObjectMeta, template.Spec
	}
	return pod
}

// PullerName returns the name of the pod that fetches the workspace's images.
func PullerName(ws *member.AssignedWorkspace) string { return helperName(ws, "pull") }

// Puller returns a pod that makes a node pull the workspace's images. It runs nothing of theirs: its
// command does not exist, so it fails as soon as they are there.
func Puller(ws *member.AssignedWorkspace, node string) *corev1.Pod {
	pod, own := helperPod(ws, PullerName(ws)), podTemplate(ws).Spec
	spec := &pod.Spec
	spec.NodeName, spec.RestartPolicy, spec.RuntimeClassName = node, corev1.RestartPolicyNever, own.RuntimeClassName
	for _, c := range slices.Concat(own.Containers, own.InitContainers) {
		if slices.ContainsFunc(spec.Containers, func(has corev1.Container) bool { return has.Image == c.Image }) {
			continue
		}
		spec.Containers = append(spec.Containers, corev1.Container{
			Name: "image-" + strconv.Itoa(len(spec.Containers)), Image: c.Image, ImagePullPolicy: c.ImagePullPolicy,
			Command:         []string{"/berth-only-pulls-this-image"},
			Resources:       corev1.ResourceRequirements{Requests: member.HomeSidecarRequests(), Limits: member.HomeSidecarRequests()},
			SecurityContext: ownContainer(ws, OwnImage{}, DefaultUser).SecurityContext,
		})
	}
	return pod
}

func helperPod(ws *member.AssignedWorkspace, name string) *corev1.Pod {
	t := ws.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: childMeta(ws, name), Spec: corev1.PodSpec{
		ServiceAccountName:            AccountName(ws), // for its pull Secrets
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		ImagePullSecrets:              t.ImagePullSecrets,
		PriorityClassName:             string(t.PriorityClassName),
		Tolerations:                   t.Size.Tolerations,
		TerminationGracePeriodSeconds: new(int64(helperGrace)),
	}}
	pod.Labels = helperLabels(ws)
	applyMemberDefaults(&pod.Spec, &berth.MemberDefaults{ImagePullSecrets: ws.Spec.Defaults.ImagePullSecrets})
	return pod
}

// helperLabels keep a mesh's proxy out, which would keep the pod from ever ending.
func helperLabels(ws *member.AssignedWorkspace) map[string]string {
	return labels.Merge(labels.Merge(ws.Spec.Template.PodMetadata.Labels, Labels(ws)), labels.Set{"sidecar.istio.io/inject": "false"})
}

// fileAccess is the part of the kind's security context that decides which files a pod can reach.
func fileAccess(t *member.Template, user int64) *corev1.PodSecurityContext {
	access := cmp.Or(t.SecurityContext, &corev1.PodSecurityContext{})
	return &corev1.PodSecurityContext{
		RunAsUser:  &user, // containerd makes no sandbox for a group without a user
		RunAsGroup: access.RunAsGroup, SupplementalGroups: access.SupplementalGroups, FSGroup: access.FSGroup,
		SELinuxOptions: access.SELinuxOptions, SELinuxChangePolicy: access.SELinuxChangePolicy,
	}
}
