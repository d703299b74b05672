package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceKind is an admin's template for workspaces, with menus of images and sizes. Editing one
// restarts nothing: its running workspaces show pendingRestart.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=wsk,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:metadata:annotations="argocd.argoproj.io/sync-options=ServerSideApply=true"
// +kubebuilder:printcolumn:name="Workspaces",type=integer,JSONPath=`.status.workspaces`
// +kubebuilder:printcolumn:name="Deprecated",type=boolean,JSONPath=`.spec.spawner.deprecated`
// +kubebuilder:printcolumn:name="Hidden",type=boolean,JSONPath=`.spec.spawner.hidden`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceKind struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the template.
	// +required
	Spec WorkspaceKindSpec `json:"spec"`
	// status counts the kind's users. Only the hub writes it.
	// +optional
	Status WorkspaceKindStatus `json:"status,omitzero"`
}

// WorkspaceKindList is a list of WorkspaceKinds.
//
// +kubebuilder:object:root=true
type WorkspaceKindList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkspaceKind `json:"items"`
}

// WorkspaceKindSpec is an admin's template for workspaces.
type WorkspaceKindSpec struct {
	// spawner says how the kind is shown to people.
	// +required
	Spawner KindSpawner `json:"spawner"`

	// podTemplate says how pods of this kind are built.
	// +required
	PodTemplate KindPodTemplate `json:"podTemplate"`

	// storage is the default home of new workspaces that name no home claim. Changing it does not
	// affect those that exist.
	// +optional
	Storage *WorkspaceStorage `json:"storage,omitempty"`

	// scheduling says where, and in what order, workspaces of this kind start.
	// +optional
	Scheduling KindScheduling `json:"scheduling,omitzero"`

	// activityRules are idle policies, in order. The first that matches decides.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	ActivityRules []ActivityRule `json:"activityRules,omitempty"`

	// maxRunSeconds pauses a workspace this long after it was started or resumed, even if it is in use.
	// If omitted, there is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=16
	MaxRunSeconds int32 `json:"maxRunSeconds,omitempty"`

	// filterRules hide or deny the kind or its options, in order. The first that matches decides.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	FilterRules []FilterRule `json:"filterRules,omitempty"`
}

// KindSpawner says how a kind is shown to people.
type KindSpawner struct {
	// displayName is the kind's title.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=128
	DisplayName string `json:"displayName"`

	// description is a longer text.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=4096
	Description string `json:"description"`

	// hidden keeps the kind out of menus. Workspaces may still use it. Defaults to false.
	// +optional
	// +kubebuilder:default=false
	Hidden bool `json:"hidden,omitempty"`

	// deprecated warns those who create a workspace of this kind. Defaults to false.
	// +optional
	// +kubebuilder:default=false
	Deprecated bool `json:"deprecated,omitempty"`

	// deprecationMessage is the text of that warning.
	// +optional
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=256
	DeprecationMessage string `json:"deprecationMessage,omitempty"`

	// icon is a small picture.
	// +optional
	Icon *Picture `json:"icon,omitempty"`

	// logo is a square picture for the kind's card.
	// +optional
	Logo *Picture `json:"logo,omitempty"`
}

// Picture is an image at a URL or in a ConfigMap on the hub.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.configMap)",message="set exactly one of url and configMap"
type Picture struct {
	// url is the picture's address.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	URL string `json:"url,omitempty"`

	// configMap holds the picture. It must have the label berth.dev/image-source=true or
	// notebooks.kubeflow.org/image-source=true.
	// +optional
	ConfigMap *PictureConfigMap `json:"configMap,omitempty"`
}

// PictureConfigMap points at a picture in a ConfigMap on the hub.
type PictureConfigMap struct {
	// namespace is the ConfigMap's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// name is the ConfigMap's name.
	// +required
	Name ObjectName `json:"name"`

	// key is the key that holds the picture.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key"`

	// mediaType is the picture's format.
	// +required
	// +kubebuilder:validation:Enum="image/svg+xml"
	MediaType string `json:"mediaType"`
}

// WorkspaceKindStatus counts a kind's users and reports on its pictures.
type WorkspaceKindStatus struct {
	// workspaces counts the workspaces of this kind in all namespaces.
	// +optional
	Workspaces int32 `json:"workspaces"`

	// podTemplateOptions counts the workspaces that pick each option.
	// +optional
	PodTemplateOptions OptionUsage `json:"podTemplateOptions,omitzero"`

	// spawnerIcon reports on the icon, if it is in a ConfigMap.
	// +optional
	SpawnerIcon PictureStatus `json:"spawnerIcon,omitzero"`

	// spawnerLogo reports on the logo, if it is in a ConfigMap.
	// +optional
	SpawnerLogo PictureStatus `json:"spawnerLogo,omitzero"`
}

// OptionUsage has a row for each entry of a kind's menus.
type OptionUsage struct {
	// imageConfig has a row for each image.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=256
	ImageConfig []OptionCount `json:"imageConfig,omitempty"`

	// podConfig has a row for each size.
	// +optional
	// +listType=map
	// +listMapKey=id
	// +kubebuilder:validation:MaxItems=256
	PodConfig []OptionCount `json:"podConfig,omitempty"`
}

// OptionCount counts the workspaces that pick one option.
type OptionCount struct {
	// id is the option's id.
	// +required
	ID OptionID `json:"id"`

	// workspaces counts those that pick it, paused or not.
	// +required
	Workspaces int32 `json:"workspaces"`
}

// PictureStatus reports on a picture that is held in a ConfigMap.
type PictureStatus struct {
	// sha256 is the digest of the picture's bytes, in hexadecimal.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	SHA256 string `json:"sha256,omitempty"`

	// configMap is present if the picture cannot be read.
	// +optional
	ConfigMap *PictureFailure `json:"configMap,omitempty"`
}

// PictureErrorType classes the failure to read a picture.
//
// +kubebuilder:validation:Enum=NotFound;KeyNotFound;Other
type PictureErrorType string

// The ways in which reading a picture fails.
const (
	PictureNotFound    PictureErrorType = "NotFound"
	PictureKeyNotFound PictureErrorType = "KeyNotFound"
	PictureOtherError  PictureErrorType = "Other"
)

// PictureFailure says why a picture cannot be read.
type PictureFailure struct {
	// errorType is NotFound, KeyNotFound or Other.
	// +optional
	ErrorType PictureErrorType `json:"errorType,omitempty"`

	// errorMessage explains the failure to people.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	ErrorMessage string `json:"errorMessage,omitempty"`
}
