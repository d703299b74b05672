package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindOptions are the two menus that a kind's workspaces pick from.
type KindOptions struct {
	// imageConfig is the menu of images.
	// +required
	ImageConfig ImageMenu `json:"imageConfig"`

	// podConfig is the menu of sizes and node placements.
	// +required
	PodConfig PodMenu `json:"podConfig"`
}

// ImageMenu is a kind's menu of images.
type ImageMenu struct {
	// spawner holds the menu's settings.
	// +required
	Spawner MenuSpawner `json:"spawner"`

	// values are the menu's entries.
	// +required
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Values []ImageOption `json:"values"`
}

// PodMenu is a kind's menu of sizes and node placements.
type PodMenu struct {
	// spawner holds the menu's settings.
	// +required
	Spawner MenuSpawner `json:"spawner"`

	// values are the menu's entries.
	// +required
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	Values []PodOption `json:"values"`
}

// MenuSpawner holds a menu's settings.
type MenuSpawner struct {
	// default is the id that a workspace gets if it picks none.
	// +required
	Default OptionID `json:"default"`
}

// Option is what the entries of both menus have in common.
type Option struct {
	// id is the key that workspaces use.
	// +required
	ID OptionID `json:"id"`

	// spawner says how the entry is shown to people.
	// +required
	Spawner OptionSpawner `json:"spawner"`

	// redirect marks the entry as superseded by another.
	// +optional
	Redirect *Redirect `json:"redirect,omitempty"`
}

// ImageOption is an entry of the image menu.
type ImageOption struct {
	Option `json:",inline"`

	// spec is what the entry does to the pod. It cannot change while any workspace picks the entry.
	// +required
	Spec ImageSpec `json:"spec"`
}

// PodOption is an entry of the size menu.
type PodOption struct {
	Option `json:",inline"`

	// spec is what the entry does to the pod. It cannot change while any workspace picks the entry.
	// +required
	Spec PodSpec `json:"spec"`

	// clusterSelector limits the size to the MemberClusters that have these labels, besides the kind's own
	// limit. If omitted, all match. Changing it moves nothing that runs.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
}

// OptionSpawner says how a menu's entry is shown to people.
type OptionSpawner struct {
	// displayName is the entry's title.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=128
	DisplayName string `json:"displayName"`

	// description is a longer text.
	// +optional
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// labels are tags for display and for rules to select. They are never put on the pod.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=32
	Labels []OptionLabel `json:"labels,omitempty"`

	// hidden keeps the entry out of menus. Workspaces may still pick it. Defaults to false.
	// +optional
	// +kubebuilder:default=false
	Hidden bool `json:"hidden,omitempty"`
}

// OptionLabel tags a menu's entry.
type OptionLabel struct {
	// key is the tag's name.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=64
	Key string `json:"key"`

	// value is the tag's value.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Value string `json:"value"`
}

// Redirect marks a menu's entry as superseded.
type Redirect struct {
	// to is the successor's id in the same menu.
	// +required
	To OptionID `json:"to"`

	// message tells owners what changes.
	// +optional
	Message *RedirectMessage `json:"message,omitempty"`
}

// RedirectLevel is how serious a redirect's change is.
//
// +kubebuilder:validation:Enum=Info;Warning;Danger
type RedirectLevel string

// RedirectMessage tells owners what a redirect changes.
type RedirectMessage struct {
	// level is Info, Warning or Danger.
	// +required
	Level RedirectLevel `json:"level"`

	// text is the message.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=1024
	Text string `json:"text"`
}

// ImageSpec is what an image option does to the pod.
type ImageSpec struct {
	// image is the main container's image.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image"`

	// imagePullPolicy is Always, IfNotPresent or Never. Defaults to IfNotPresent.
	// +optional
	// +kubebuilder:default=IfNotPresent
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`

	// ports lists the ports that the image serves.
	// +required
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Ports []ImagePort `json:"ports"`
}

// ImagePort gives the number of one of the kind's ports.
type ImagePort struct {
	// id is an id from the kind's ports.
	// +required
	ID PortID `json:"id"`

	// port is the TCP port of both the container and the Service.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// displayName replaces the title that the kind gives the port.
	// +optional
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=64
	DisplayName string `json:"displayName,omitempty"`
}

// PodSpec is what a size option does to the pod.
type PodSpec struct {
	// resources are the main container's requests and limits.
	// +optional
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`

	// nodeSelector limits the pod to nodes with these labels.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// affinity is the pod's affinity. The hub checks required node affinity when it picks a member, and
	// leaves the rest to that member's scheduler.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`

	// tolerations let the pod onto nodes that have taints.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}
