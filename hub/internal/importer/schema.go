package importer

import (
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// These types hold the fields of both of Kubeflow's v1beta1 schemas, today's and the legacy one of
// 2025, since releases in between had some of each. They leave out Berth's additions: Kubeflow ignored
// those, so they must not start to act.

type workspaceSpec struct {
	Kind        berth.ObjectName `json:"kind"`
	DisplayName string           `json:"displayName"`
	Paused      bool             `json:"paused"`
	// DeferUpdates is legacy.
	DeferUpdates *bool `json:"deferUpdates"`
	PodTemplate  struct {
		Options     berth.WorkspaceOptions `json:"options"`
		PodMetadata berth.PodMetadata      `json:"podMetadata"`
		Volumes     struct {
			Home    berth.ObjectName     `json:"home"`
			Data    []berth.DataVolume   `json:"data"`
			Secrets []berth.SecretVolume `json:"secrets"`
		} `json:"volumes"`
	} `json:"podTemplate"`
}

type kindSpec struct {
	Spawner       berth.KindSpawner    `json:"spawner"`
	ActivityRules []berth.ActivityRule `json:"activityRules"`
	FilterRules   []berth.FilterRule   `json:"filterRules"`
	PodTemplate   kindPodTemplate      `json:"podTemplate"`
}

type kindPodTemplate struct {
	PodMetadata              berth.PodMetadata          `json:"podMetadata"`
	Ports                    []berth.KindPort           `json:"ports"`
	Probes                   berth.KindProbes           `json:"probes"`
	ActivityProbe            *berth.ActivityProbe       `json:"activityProbe"`
	VolumeMounts             berth.KindVolumeMounts     `json:"volumeMounts"`
	ExtraEnv                 []corev1.EnvVar            `json:"extraEnv"`
	ExtraVolumes             []corev1.Volume            `json:"extraVolumes"`
	ExtraVolumeMounts        []corev1.VolumeMount       `json:"extraVolumeMounts"`
	SecurityContext          *corev1.PodSecurityContext `json:"securityContext"`
	ContainerSecurityContext *corev1.SecurityContext    `json:"containerSecurityContext"`
	ServiceAccount           struct {
		// Name is legacy.
		Name         berth.ObjectName             `json:"name"`
		ClusterRoles []berth.ClusterRoleReference `json:"clusterRoles"`
	} `json:"serviceAccount"`
	Options struct {
		ImageConfig imageMenu     `json:"imageConfig"`
		PodConfig   berth.PodMenu `json:"podConfig"`
	} `json:"options"`

	// Culling and HTTPProxy are legacy.
	Culling   *culling         `json:"culling"`
	HTTPProxy *berth.HTTPProxy `json:"httpProxy"`
}

type imageMenu struct {
	Spawner berth.MenuSpawner `json:"spawner"`
	Values  []struct {
		berth.Option

		Spec struct {
			Image           string            `json:"image"`
			ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy"`
			Ports           []struct {
				berth.ImagePort

				// Protocol is legacy.
				Protocol berth.PortProtocol `json:"protocol"`
			} `json:"ports"`
		} `json:"spec"`
	} `json:"values"`
}

type culling struct {
	Enabled            *bool `json:"enabled"`
	MaxInactiveSeconds int32 `json:"maxInactiveSeconds"`
	ActivityProbe      struct {
		Exec *struct {
			Command []string `json:"command"`
		} `json:"exec"`
		Jupyter *berth.JupyterProbe `json:"jupyter"`
	} `json:"activityProbe"`
}

type notebookSpec struct {
	Template struct {
		Spec corev1.PodSpec `json:"spec"`
	} `json:"template"`
}
