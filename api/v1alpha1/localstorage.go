package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LocalStorage offers directories on members' nodes as a StorageClass. Deleting it, or deselecting a
// member, waits until no claim there is bound to one of its volumes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 40 && !self.metadata.name.contains('.')",message="the name has at most 40 characters and no dots"
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.storageClass.name`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LocalStorage struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which directories to offer, and where.
	// +required
	Spec LocalStorageSpec `json:"spec"`
	// status has the state on each member. Only the hub writes it.
	// +optional
	Status LocalStorageStatus `json:"status,omitzero"`
}

// LocalStorageList is a list of LocalStorages.
//
// +kubebuilder:object:root=true
type LocalStorageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LocalStorage `json:"items"`
}

// LocalStorageSpec says which directories to offer, and on which members.
type LocalStorageSpec struct {
	// clusterSelector picks MemberClusters by their labels. If omitted, all match.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`

	LocalStorageSettings `json:",inline"`
}

// LocalStorageSettings say what a LocalStorage is on each of its members.
type LocalStorageSettings struct {
	// storageClass describes the StorageClass to make.
	// +required
	StorageClass LocalStorageClass `json:"storageClass"`

	// localPath lists the directories, on each node, under which volumes are made. The first with room
	// is used. Immutable.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`^(/[-_a-zA-Z0-9][-._a-zA-Z0-9]*)+$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="localPath is immutable"
	LocalPath []string `json:"localPath"`

	// nodeSelector limits the nodes that offer volumes. If omitted, all do.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations let nodes that have taints offer volumes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// enforceSize makes each volume a file system of its own, so that its size is a hard limit. If
	// false, the default, sizes are reserved but a pod can write more. Immutable.
	// +optional
	// +kubebuilder:default=false
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="enforceSize is immutable"
	EnforceSize bool `json:"enforceSize"`
}

// LocalStorageClass describes a LocalStorage's StorageClass.
type LocalStorageClass struct {
	// name is the StorageClass's name. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="name is immutable"
	Name string `json:"name"`

	// isDefault makes it the member's default class, which claims without a class get. Defaults to false.
	// +optional
	IsDefault bool `json:"isDefault,omitempty"`

	// reclaimPolicy is Delete, the default, to wipe a volume when its claim goes, or Retain to keep it. Immutable.
	// +optional
	// +kubebuilder:default=Delete
	// +kubebuilder:validation:Enum=Delete;Retain
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="reclaimPolicy is immutable"
	ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy,omitempty"`
}

// LocalStorageState sums up a LocalStorage in a word. Later versions may add states.
//
// +kubebuilder:validation:MaxLength=32
type LocalStorageState string

// The states of a LocalStorage. None is final.
const (
	LocalStorageCreating LocalStorageState = "Creating"
	LocalStorageRunning  LocalStorageState = "Running"
	LocalStorageFailed   LocalStorageState = "Failed"
	LocalStorageDeleting LocalStorageState = "Deleting"
	LocalStorageUnknown  LocalStorageState = "Unknown"
)

// LocalStorageStatus has the state of a LocalStorage on each of its members.
type LocalStorageStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// state is the worst of the members': Failed, Unknown, Deleting, Creating or Running.
	// +optional
	State LocalStorageState `json:"state,omitempty"`

	// stateMessage explains the state to people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	StateMessage string `json:"stateMessage,omitempty"`

	// conditions holds Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// members has an entry for each selected member. One leaves only when its member confirms.
	// +optional
	// +listType=map
	// +listMapKey=cluster
	// +kubebuilder:validation:MaxItems=2000
	Members []LocalStorageMember `json:"members,omitempty"`
}

// LocalStorageMember is the state of a LocalStorage on one member.
type LocalStorageMember struct {
	// cluster names the member.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster"`

	LocalStorageSummary `json:",inline"`
}

// LocalStorageSummary is what a member says of a LocalStorage.
type LocalStorageSummary struct {
	// state is Creating, Running, Failed, Deleting or Unknown.
	// +optional
	State LocalStorageState `json:"state,omitempty"`

	// reason is the cause of the state, in one word for programs.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason,omitempty"`

	// message explains the state to people.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// nodes counts the nodes that offer volumes.
	// +optional
	Nodes int32 `json:"nodes,omitempty"`

	// volumes counts the volumes that exist.
	// +optional
	Volumes int32 `json:"volumes,omitempty"`

	// boundVolumes counts those of them that a claim is using.
	// +optional
	BoundVolumes int32 `json:"boundVolumes,omitempty"`

	// reserved is the sum of the sizes of the volumes that exist.
	// +optional
	Reserved *resource.Quantity `json:"reserved,omitempty"`

	// free is roughly the room, on all those nodes together, that no volume has reserved.
	// +optional
	Free *resource.Quantity `json:"free,omitempty"`
}
