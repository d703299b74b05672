// Package storagepod is what the reconcilers of stores and of their gateways share: the pod that runs the
// launcher, the objects around it, and how its progress is put into words.
package storagepod

import (
	"cmp"
	"encoding/json"
	"net"
	"path"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// Finalizer holds an AssignedStorageCluster or an AssignedStorageGateway until its pods are gone.
const Finalizer = "member.berth.dev/storage"

// The labels of what belongs to a store or to a gateway, and of one part's pods.
const (
	LabelCluster = "member.berth.dev/storage-cluster"
	LabelGateway = "member.berth.dev/storage-gateway"
	labelPart    = "member.berth.dev/storage-part"
)

// Annotations of a pod.
const (
	// annotationHash stands for all that it was rendered from.
	annotationHash = "berth.dev/spec-hash"
	// AnnotationKey stands for the store's key, and AnnotationSecrets for the other secrets that it reads at start.
	AnnotationKey     = "berth.dev/storage-key"
	AnnotationSecrets = "berth.dev/storage-secrets" //nolint:gosec // The annotation's name.
)

const (
	ownLauncher  = "/berth-storage"
	launcherPath = "/opt/berth"
	inputsPath   = "/etc/berth"
	scratchPath  = "/tmp"
	nobody       = 65532
)

// Options configure both reconcilers.
type Options struct {
	// Image is Berth's own, which has the launcher, and EngineImage the default for stores.
	Image, EngineImage string
	ImagePullPolicy    corev1.PullPolicy
	// Disabled refuses to run any.
	Disabled bool
	Dial     podexec.Dialer
	// Hub is how SiteLinks reach the hub's relay.
	Hub link.Route
}

// Privilege is what a pod may do on its node.
type Privilege int

const (
	// Unprivileged runs as nobody.
	Unprivileged Privilege = iota
	// OwnsFiles runs as root without capabilities, since the kubelet makes a node's directories root's.
	OwnsFiles
	// Mounts may mount devices and FUSE.
	Mounts
)

// Spec describes a pod.
type Spec struct {
	// Name is that of the pod's workload and Service.
	Name   string
	Owner  labels.Set
	Store  *member.AssignedStorageCluster
	Config seaweed.Config
	// Engine is the image with SeaweedFS. Without one the launcher runs alone, once.
	Engine      string
	Privilege   Privilege
	HostNetwork bool
	Resources   corev1.ResourceRequirements
	// Ports are named as in the pod's Service.
	Ports       []corev1.ContainerPort
	Annotations map[string]string
	Mounts      []Mount
	// Node pins the pod.
	Node string
}

// Mount is a volume, and where the pod has it.
type Mount struct {
	Path   string
	Source corev1.VolumeSource
}

// SecretInput mounts a Secret as one of the launcher's inputs.
func SecretInput(input, secret string) Mount {
	return Mount{path.Join(inputsPath, input), corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}}
}

// ConfigMapInput does the same for a ConfigMap.
func ConfigMapInput(input, name string) Mount {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}
	return Mount{path.Join(inputsPath, input), corev1.VolumeSource{ConfigMap: source}}
}

// Meta returns that of an object of the pod's owner.
func Meta(name string, owner labels.Set) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: member.StorageNamespace, Name: name, Labels: labels.Merge(owner, labels.Set{"app.kubernetes.io/part-of": "berth"})}
}

// Selector picks the pods of one workload.
func Selector(name string) labels.Set { return labels.Set{labelPart: name} }

// FilerName is that of a store's filer's StatefulSet and Service.
func FilerName(store string) string { return member.StorageClusterSecret(store) + "-filer" }

// Address joins a host and a port.
func Address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Template renders the pod.
func (o *Options) Template(s *Spec) corev1.PodTemplateSpec {
	settings, defaults := &s.Store.Spec, &s.Store.Spec.Defaults
	config := s.Config
	config.Store, config.Inputs, config.Scratch, config.Bind = s.Store.Name, inputsPath, scratchPath, "0.0.0.0"
	own := corev1.Container{
		Name: "main", Image: render.Mirrored(o.Image, defaults.RegistryMirror), ImagePullPolicy: cmp.Or(o.ImagePullPolicy, corev1.PullIfNotPresent),
		Command: []string{ownLauncher, "run"}, Args: config.Arguments(), Ports: s.Ports, Resources: s.Resources, SecurityContext: s.Privilege.context(),
	}
	pod := corev1.PodSpec{
		Containers: []corev1.Container{own}, RestartPolicy: corev1.RestartPolicyOnFailure,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(60)),
	}
	place(&pod, s, settings.Placement)
	for _, source := range defaults.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: member.PullSecretName(source)})
	}
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	for _, m := range append([]Mount{{scratchPath, scratch}, SecretInput(seaweed.StoreFiles, member.StorageClusterSecret(s.Store.Name))}, s.Mounts...) {
		mount(&pod, m)
	}
	if s.Engine != "" {
		addEngine(&pod, render.Mirrored(s.Engine, defaults.RegistryMirror), mount(&pod, Mount{launcherPath, scratch}))
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: Meta(s.Name, labels.Merge(s.Owner, Selector(s.Name))).Labels, Annotations: labels.Merge(s.Annotations, nil)},
		Spec:       pod,
	}
	template.Annotations[annotationHash] = Fingerprint(&template)
	return template
}

// Fingerprint stands for a value of the API.
func Fingerprint[T *corev1.PodTemplateSpec | *corev1.Service | map[string][]byte | []string](value T) string {
	encoded, err := json.Marshal(value)
	utilruntime.Must(err) // API types always encode
	return operator.Fingerprint(encoded)
}

// HashOf tells pods and templates apart.
func HashOf(meta *metav1.ObjectMeta) string { return meta.Annotations[annotationHash] }

func mount(pod *corev1.PodSpec, m Mount) corev1.VolumeMount {
	at := corev1.VolumeMount{Name: "v" + strconv.Itoa(len(pod.Volumes)), MountPath: m.Path}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: at.Name, VolumeSource: m.Source})
	pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, at)
	return at
}

// addEngine has the launcher copied into the engine's image, and run there for good.
func addEngine(pod *corev1.PodSpec, image string, shared corev1.VolumeMount) {
	main, launcher := &pod.Containers[0], path.Join(launcherPath, ownLauncher)
	pod.InitContainers = []corev1.Container{{
		Name: "launcher", Image: main.Image, ImagePullPolicy: main.ImagePullPolicy, Command: []string{ownLauncher, "install", launcher},
		VolumeMounts: []corev1.VolumeMount{shared}, Resources: main.Resources, SecurityContext: Unprivileged.context(),
	}}
	pod.RestartPolicy = corev1.RestartPolicyAlways
	main.Image, main.Command[0] = image, launcher
	// Reading a whole device, or a large index, may take hours.
	main.StartupProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{launcher, "ready", scratchPath}}},
		PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 7 * 24 * 60 * 60,
	}
}

func place(pod *corev1.PodSpec, s *Spec, placement berth.StoragePlacement) {
	pod.Tolerations = placement.Tolerations
	if pod.HostNetwork = s.HostNetwork; pod.HostNetwork {
		pod.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
	// A server finds itself by its Service's name, which not every network allows.
	if s.Config.Host != "" {
		pod.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{s.Config.Host}}}
	}
	if s.Node == "" {
		pod.NodeSelector = labels.Merge(placement.NodeSelector, labels.Set{corev1.LabelOSStable: "linux"})
		spread := corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: s.Owner}, TopologyKey: corev1.LabelHostname}
		pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: spread}},
		}}
		return
	}
	// Its data is there, so it must start even on a node that is cordoned or tainted to be emptied.
	pod.Tolerations = append([]corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}, pod.Tolerations...)
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{s.Node}},
		}}},
	}}}
}

func (p Privilege) context() *corev1.SecurityContext {
	user := int64(0)
	if p == Unprivileged {
		user = nobody
	}
	context := &corev1.SecurityContext{RunAsUser: &user, RunAsGroup: &user, ReadOnlyRootFilesystem: new(true)}
	if p == Mounts {
		context.Privileged = new(true)
		return context
	}
	context.AllowPrivilegeEscalation, context.Capabilities = new(false), &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	return context
}

// Resources returns the first that is set, or else the profile's: those of Small, times 8 for Large.
func Resources(profile berth.StorageProfile, milliCPU, mebibytes int64, chosen ...*corev1.ResourceRequirements) corev1.ResourceRequirements {
	if own := cmp.Or(chosen...); own != nil {
		return *own
	}
	if profile == berth.StorageProfileLarge {
		milliCPU, mebibytes = 8*milliCPU, 8*mebibytes
	}
	const burst = 16
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), corev1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
		},
		Limits: corev1.ResourceList{corev1.ResourceMemory: *resource.NewQuantity(burst*mebibytes<<20, resource.BinarySI)},
	}
}
