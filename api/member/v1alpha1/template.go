package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Template merges a kind, the chosen options and the owner's choices. Fields mean what those of the
// same name mean in [berth.KindPodTemplate].
type Template struct {
	// PodMetadata is the owner's, overridden by the kind's.
	PodMetadata berth.PodMetadata `json:"podMetadata,omitzero"`
	Image       berth.ImageSpec   `json:"image"`
	Size        berth.PodSpec     `json:"size,omitzero"`
	Command     []string          `json:"command,omitempty"`
	Args        []string          `json:"args,omitempty"`
	WorkingDir  string            `json:"workingDir,omitempty"`
	Lifecycle   *corev1.Lifecycle `json:"lifecycle,omitempty"`
	// Env is the kind's, with templates expanded, and then the owner's.
	Env     []corev1.EnvVar        `json:"env,omitempty"`
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	Probes  berth.KindProbes       `json:"probes,omitzero"`
	// ActivityProbe is run by the agent, and is no part of the pod.
	ActivityProbe *ActivityProbe `json:"activityProbe,omitempty"`

	// HomePath is where the home is mounted, if there is one.
	HomePath berth.MountPath `json:"homePath"`
	// Git is the workspace's spec.git.
	Git               *berth.GitSource       `json:"git,omitempty"`
	Volumes           berth.WorkspaceVolumes `json:"volumes,omitzero"`
	ExtraVolumes      []corev1.Volume        `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts []corev1.VolumeMount   `json:"extraVolumeMounts,omitempty"`
	SharedMemorySize  *resource.Quantity     `json:"sharedMemorySize,omitempty"`

	InitContainers []corev1.Container `json:"initContainers,omitempty"`
	Sidecars       []corev1.Container `json:"sidecars,omitempty"`

	ServiceAccount           berth.KindServiceAccount      `json:"serviceAccount,omitzero"`
	ImagePullSecrets         []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	RuntimeClassName         berth.ObjectName              `json:"runtimeClassName,omitempty"`
	PriorityClassName        berth.ObjectName              `json:"priorityClassName,omitempty"`
	SecurityContext          *corev1.PodSecurityContext    `json:"securityContext,omitempty"`
	ContainerSecurityContext *corev1.SecurityContext       `json:"containerSecurityContext,omitempty"`
}

// ActivityProbe is a kind's [berth.ActivityProbe] for one workspace. It has one of PodExec and Jupyter.
type ActivityProbe struct {
	// IntervalSeconds is the wait after a successful probe, and RetrySeconds that after a failed one.
	IntervalSeconds int32            `json:"intervalSeconds"`
	RetrySeconds    int32            `json:"retrySeconds"`
	PodExec         *berth.ExecProbe `json:"podExec,omitempty"`
	Jupyter         *JupyterServer   `json:"jupyter,omitempty"`
}

// JupyterServer is where a pod serves Jupyter.
type JupyterServer struct {
	// Port is zero if the image lacks the port that the kind names.
	Port int32 `json:"port,omitempty"`
	// BasePath starts and ends with a slash.
	BasePath string `json:"basePath"`
}
