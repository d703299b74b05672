package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// KindPodTemplate says how the pods of a kind are built.
type KindPodTemplate struct {
	// options are the menus that workspaces pick from.
	// +required
	Options KindOptions `json:"options"`

	// ports names the services that an image may offer. Each image gives the port numbers.
	// +required
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Ports []KindPort `json:"ports"`

	// volumeMounts fixes where volumes are mounted.
	// +required
	VolumeMounts KindVolumeMounts `json:"volumeMounts"`

	// podMetadata adds labels and annotations to every pod. Workspaces cannot override them.
	// +optional
	PodMetadata PodMetadata `json:"podMetadata,omitzero"`

	// serviceAccount configures the account that each pod runs as.
	// +optional
	ServiceAccount KindServiceAccount `json:"serviceAccount,omitzero"`

	// probes are the kubelet's probes of the main container. They are not templates. Without a
	// readinessProbe, a workspace is Running once its image's first port accepts connections.
	// +optional
	// +nullable
	Probes KindProbes `json:"probes,omitzero"`

	// activityProbe says how use is measured.
	// +optional
	ActivityProbe *ActivityProbe `json:"activityProbe,omitempty"`

	// command replaces the entrypoint of the main container's image.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=65536
	Command []string `json:"command,omitempty"`

	// args replaces the arguments of the main container's image.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=65536
	Args []string `json:"args,omitempty"`

	// workingDir is the directory in which the main container starts. Defaults to its image's.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	WorkingDir string `json:"workingDir,omitempty"`

	// lifecycle holds the main container's postStart and preStop hooks. They are not templates.
	// +optional
	Lifecycle *corev1.Lifecycle `json:"lifecycle,omitempty"`

	// envFrom gives the main container a variable for each key of Secrets and ConfigMaps of each
	// workspace's namespace. A variable that is set by name beats these.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// extraEnv adds variables to the main container. Each value is a Go template with one function:
	// httpPathPrefix "PORT-ID" gives the URL path of that port, or nothing if the image lacks it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	ExtraEnv []corev1.EnvVar `json:"extraEnv,omitempty"`

	// extraVolumes adds volumes to the pod. Secrets, ConfigMaps and claims are those of each
	// workspace's namespace.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	ExtraVolumes []corev1.Volume `json:"extraVolumes,omitempty"`

	// extraVolumeMounts mounts volumes in the main container.
	// +optional
	// +listType=map
	// +listMapKey=mountPath
	// +kubebuilder:validation:MaxItems=64
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitempty"`

	// sharedMemorySize limits the memory-backed /dev/shm of the main container. Defaults to half the
	// container's memory limit, or 1Gi without one. Zero leaves the runtime's own, usually 64Mi. It
	// also limits a memory-backed extra volume at /dev/shm that has no limit.
	// +optional
	SharedMemorySize *resource.Quantity `json:"sharedMemorySize,omitempty"`

	// initContainers run to completion, in order, before the sidecars and the main container. They may
	// mount the extra volumes, and the workspace's home as home-volume.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	InitContainers []corev1.Container `json:"initContainers,omitempty"`

	// sidecars start before the main container and stop after it. They may mount the same volumes as
	// init containers.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Sidecars []corev1.Container `json:"sidecars,omitempty"`

	// imagePullSecrets names Secrets of each workspace's namespace to pull images with.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// runtimeClassName names a RuntimeClass on the member.
	// +optional
	RuntimeClassName ObjectName `json:"runtimeClassName,omitempty"`

	// priorityClassName names a PriorityClass on the member.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`

	// securityContext is the pod's security context. If it and containerSecurityContext are both
	// omitted, the pod gets the least that Pod Security's restricted level asks for. With an fsGroup,
	// fsGroupChangePolicy defaults to OnRootMismatch.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`

	// containerSecurityContext is the main container's security context, and that of init containers
	// and sidecars that have none.
	// +optional
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
}

// KindVolumeMounts fixes where a kind's volumes are mounted.
type KindVolumeMounts struct {
	// home is where a workspace's home is mounted. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="home is immutable"
	Home MountPath `json:"home"`
}

// KindServiceAccount configures the account that a workspace's pod runs as. By default each workspace
// has its own, ws-NAME, with no rights.
//
// +kubebuilder:validation:XValidation:rule="!has(self.name) || (!has(self.annotations) && !has(self.clusterRoles))",message="Berth does not change an existing account: name excludes annotations and clusterRoles"
type KindServiceAccount struct {
	// name picks an account that already exists in the workspace's namespace on the member.
	// +optional
	Name ObjectName `json:"name,omitempty"`

	// annotations are set on each workspace's own account, such as for a cloud's workload identity.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	Annotations map[string]string `json:"annotations,omitempty"`

	// clusterRoles are bound to each workspace's own account, in its namespace on the member. Edits
	// apply with no restart. The member's agent must be allowed to bind each role.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	ClusterRoles []ClusterRoleReference `json:"clusterRoles,omitempty"`
}

// ClusterRoleReference names a ClusterRole on a member.
type ClusterRoleReference struct {
	// name is the ClusterRole's name. It need not exist yet.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[^/%]+$`
	// +kubebuilder:validation:XValidation:rule="self != '.' && self != '..'",message="name cannot be . or .."
	Name string `json:"name"`
}

// KindProbes are the kubelet's probes of a workspace's main container.
type KindProbes struct {
	// startupProbe holds off the other probes until it succeeds.
	// +optional
	StartupProbe *corev1.Probe `json:"startupProbe,omitempty"`

	// livenessProbe restarts the container when it fails.
	// +optional
	LivenessProbe *corev1.Probe `json:"livenessProbe,omitempty"`

	// readinessProbe decides when the workspace is Running.
	// +optional
	ReadinessProbe *corev1.Probe `json:"readinessProbe,omitempty"`
}

// PortID identifies one of a kind's ports. It is the last segment of the port's URL path.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9_-]*[a-z0-9])?$`
type PortID string

// PortProtocol is what a port speaks.
//
// +kubebuilder:validation:Enum=HTTP
type PortProtocol string

// PortProtocolHTTP is HTTP, WebSockets included.
const PortProtocolHTTP PortProtocol = "HTTP"

// KindPort names a service that a kind's images may offer.
type KindPort struct {
	// id is the name that images and templates use.
	// +required
	ID PortID `json:"id"`

	// protocol is what the port speaks. Only HTTP exists.
	// +required
	Protocol PortProtocol `json:"protocol"`

	// defaultDisplayName is the title of the port's link.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=64
	DefaultDisplayName string `json:"defaultDisplayName"`

	// httpProxy adjusts requests on their way to the port.
	// +optional
	HTTPProxy *HTTPProxy `json:"httpProxy,omitempty"`
}

// HTTPProxy adjusts requests on their way to a port.
type HTTPProxy struct {
	// removePathPrefix strips the port's URL path, as code-server and RStudio need. Defaults to false,
	// which Jupyter needs.
	// +optional
	// +kubebuilder:default=false
	RemovePathPrefix bool `json:"removePathPrefix,omitempty"`

	// requestHeaders edits each request's headers.
	// +optional
	RequestHeaders *HeaderEdits `json:"requestHeaders,omitempty"`
}

// HeaderEdits edits a request's headers. Values are templates, as in extraEnv.
type HeaderEdits struct {
	// set overwrites headers.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Set map[string]string `json:"set,omitempty"`

	// add appends to headers.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Add map[string]string `json:"add,omitempty"`

	// remove drops headers by name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	Remove []string `json:"remove,omitempty"`
}
