package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// UsageContainer measures a persistent home.
	UsageContainer = "berth-usage"
	// UsagePort is that container's. It lies below the range that Linux picks outgoing ports from.
	UsagePort = 29417
	// DefaultUser stands in for the user of an image, where neither the kind nor the node names it.
	DefaultUser int64 = 1000

	// LabelSharedClaim stands for the first ReadWriteOnce claim that a pod could share.
	LabelSharedClaim = "berth.dev/shared-claim"
	// AnnotationPeers lists the values of that label that a pod was told to join.
	AnnotationPeers = "berth.dev/peers"

	homeDirectory   = "home"
	directoryPrefix = "berth-dir-"
	homesPath       = "/homes"
	agentBinary     = "/berth-agent"
)

// OwnImage is Berth's image, before a member's mirror is applied.
type OwnImage struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// Storage is what the member's claims add to a workspace's spec.
type Storage struct {
	// Claim holds the home, if any does.
	Claim string
	// Group is the only fsGroup that the claim may be mounted with, or nil if it takes none.
	Group *int64
	Image OwnImage
	// Peers is empty unless the pod has a ReadWriteOnce claim that others could use. Then it is the first
	// such claim, followed by the first of each pod that it must share a node with.
	Peers []string
	// Unbound is true until the claim has a volume.
	Unbound bool
	// Store is set if the workspace has a copy with files.
	Store Store
	// Original is the claim that a new Async home copies, while it may be needed.
	Original berth.ObjectName
}

// addHome gives the pod its managed home and directories.
func addHome(pod *corev1.PodSpec, ws *member.AssignedWorkspace, storage *Storage) {
	spec := ws.Spec.Storage
	if spec == nil {
		return
	}
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: spec.DeepCopy().Size}}
	main := &pod.Containers[0]
	main.VolumeMounts = slices.Insert(main.VolumeMounts, 0, corev1.VolumeMount{Name: member.HomeVolume, MountPath: string(ws.Spec.Template.HomePath)})
	if spec.OnClaim() {
		source = claim(berth.ObjectName(storage.Claim), false)
	}
	if spec.Persistent() {
		confine(pod, ws.Name+"/"+homeDirectory)
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == member.HomeVolume })
	pod.Volumes = slices.Insert(pod.Volumes, 0, corev1.Volume{Name: member.HomeVolume, VolumeSource: source})

	for _, dir := range spec.Directories {
		mount := corev1.VolumeMount{Name: member.HomeVolume, MountPath: string(dir.MountPath), SubPath: ws.Name + "/" + dir.Name}
		if dir.Ephemeral || !spec.Persistent() {
			mount.Name, mount.SubPath = directoryPrefix+dir.Name, ""
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
		main.VolumeMounts = append(main.VolumeMounts, mount)
	}
	addSnapshots(pod, ws, storage)
	if !spec.OnClaim() {
		return
	}
	pod.SecurityContext = withGroup(pod.SecurityContext, storage.Group, MountsOtherClaims(&ws.Spec.Template))
	if storage.Image.Name != "" {
		// Last, and not a native sidecar: the main container would wait for one to be pulled and started.
		pod.Containers = append(pod.Containers, usageContainer(ws, storage.Image))
	}
}

// confine makes every mount of the home's volume relative to the home. The paths are not cleaned, so
// that the API server and the kubelet still see, and refuse, a "..".
func confine(pod *corev1.PodSpec, home string) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for i := range c.VolumeMounts {
			switch mount := &c.VolumeMounts[i]; {
			case mount.Name != member.HomeVolume:
			case mount.SubPathExpr != "":
				mount.SubPathExpr = home + "/" + mount.SubPathExpr
			default:
				mount.SubPath = strings.TrimSuffix(home+"/"+mount.SubPath, "/")
			}
		}
	}
}

// MountsPartOfHome reports whether the kind mounts a path inside the home.
func MountsPartOfHome(t *member.Template) bool {
	mounts := slices.Clone(t.ExtraVolumeMounts)
	for _, c := range slices.Concat(t.InitContainers, t.Sidecars) {
		mounts = append(mounts, c.VolumeMounts...)
	}
	return slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool {
		return m.Name == member.HomeVolume && m.SubPath+m.SubPathExpr != ""
	})
}

// MountsOtherClaims reports whether the pod's fsGroup would also be applied to a claim that it names.
func MountsOtherClaims(t *member.Template) bool {
	return slices.ContainsFunc(t.Volumes.Data, func(v berth.DataVolume) bool { return !v.ReadOnly }) ||
		slices.ContainsFunc(t.ExtraVolumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && !v.PersistentVolumeClaim.ReadOnly
		})
}

// withGroup mounts the home with its claim's group and no other, or else the kubelet would rewrite the
// mode of every file on the claim. The group that gives way is still one of the pod's.
func withGroup(pod *corev1.PodSecurityContext, group *int64, otherClaims bool) *corev1.PodSecurityContext {
	pod = cmp.Or(pod, &corev1.PodSecurityContext{})
	displaced := group
	if pod.FSGroup != nil || !otherClaims {
		displaced, pod.FSGroup = pod.FSGroup, group
	}
	if displaced != nil && (pod.FSGroup == nil || *pod.FSGroup != *displaced) && !slices.Contains(pod.SupplementalGroups, *displaced) {
		pod.SupplementalGroups = append(pod.SupplementalGroups, *displaced)
	}
	pod.FSGroupChangePolicy = nil
	if pod.FSGroup != nil {
		pod.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
	return pod
}

func usageContainer(ws *member.AssignedWorkspace, image OwnImage) corev1.Container {
	user := kindUser(&ws.Spec.Template)
	c := ownContainer(ws, image, cmp.Or(user, DefaultUser), "usage", "--dir="+homesPath+"/"+ws.Name, "--port="+strconv.Itoa(UsagePort))
	c.Name, c.VolumeMounts[0].ReadOnly = UsageContainer, true
	c.Resources = corev1.ResourceRequirements{Requests: member.HomeSidecarRequests(), Limits: ownLimits("200m", "64Mi")}
	if isGuaranteed(&ws.Spec.Template.Size.Resources) {
		c.Resources.Limits = member.HomeSidecarRequests()
	}
	return c
}

// isGuaranteed reports whether a container beside this one could cost the pod its class of service.
func isGuaranteed(r *corev1.ResourceRequirements) bool {
	return !slices.ContainsFunc([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, func(name corev1.ResourceName) bool {
		limit, limited := r.Limits[name]
		request, requested := r.Requests[name]
		return !limited || requested && !request.Equal(limit)
	})
}

func ownLimits(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// ownContainer runs one of Berth's programs on the workspace's part of the claim, and sees no more of it.
func ownContainer(ws *member.AssignedWorkspace, image OwnImage, user int64, args ...string) corev1.Container {
	own := cmp.Or(ws.Spec.Template.ContainerSecurityContext.DeepCopy(), &corev1.SecurityContext{})
	return corev1.Container{
		Image:           Mirrored(image.Name, ws.Spec.Defaults.RegistryMirror),
		ImagePullPolicy: cmp.Or(image.PullPolicy, corev1.PullIfNotPresent),
		Command:         append([]string{agentBinary}, args...),
		VolumeMounts:    []corev1.VolumeMount{{Name: member.HomeVolume, MountPath: homesPath + "/" + ws.Name, SubPath: ws.Name}},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                &user,
			RunAsGroup:               own.RunAsGroup,
			SELinuxOptions:           own.SELinuxOptions,
			RunAsNonRoot:             new(user != 0),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func kindUser(t *member.Template) int64 {
	if c := t.ContainerSecurityContext; c != nil && c.RunAsUser != nil {
		return *c.RunAsUser
	}
	if pod := t.SecurityContext; pod != nil && pod.RunAsUser != nil {
		return *pod.RunAsUser
	}
	return DefaultUser
}

// joinPeers keeps the pod on the node of its peers. The term selects the pod itself too, so the scheduler
// lets the first go anywhere. There is one term, because it counts only pods that match all of a pod's.
func joinPeers(pod *corev1.PodTemplateSpec, peers []string) {
	if len(peers) == 0 {
		return
	}
	values := make([]string, len(peers))
	for i, name := range peers {
		values[i] = shortHash(name)
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, LabelSharedClaim, values[0])
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, AnnotationPeers, strings.Join(values, ","))
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: LabelSharedClaim, Operator: metav1.LabelSelectorOpIn, Values: values}},
	}}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.PodAffinity, &corev1.PodAffinity{})
	pod.Spec.Affinity.PodAffinity = affinity
	if len(affinity.RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{term}
		return
	}
	// No pod would match both the kind's term and this one.
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
}
