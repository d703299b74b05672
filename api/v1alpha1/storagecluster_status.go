package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StorageState sums up a StorageCluster or a StorageGateway in a word. Later versions may add states.
//
// +kubebuilder:validation:MaxLength=32
type StorageState string

// The states of a StorageCluster or a StorageGateway. None is final.
const (
	StorageCreating StorageState = "Creating"
	StorageCreated  StorageState = "Created"
	StorageUpdating StorageState = "Updating"
	StorageDeleting StorageState = "Deleting"
	StorageError    StorageState = "Error"
	// StorageUnknown means that the member is silent.
	StorageUnknown StorageState = "Unknown"
)

// Reasons of the states of a StorageCluster or a StorageGateway, beside those that workspaces have too.
const (
	ReasonServing         = "Serving"
	ReasonAwaitingCluster = "AwaitingCluster"
	ReasonConflict        = "Conflict"
	ReasonInvalidSettings = "InvalidSettings"
	ReasonMovingData      = "MovingData"
	ReasonTimedOut        = "TimedOut"
	ReasonDegraded        = "Degraded"
	ReasonInUse           = "InUse"
)

// StorageCondition is a state with its cause.
type StorageCondition struct {
	// state is Creating, Created, Updating, Deleting, Error or Unknown.
	// +optional
	State StorageState `json:"state,omitempty"`

	// reason is the cause of the state, in one word for programs.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason,omitempty"`

	// stateMessage explains the state to people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	StateMessage string `json:"stateMessage,omitempty"`
}

// StorageClusterStatus is what the hub last learned of a store.
type StorageClusterStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions holds Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	StorageClusterSummary `json:",inline"`
}

// StorageClusterSummary is what a member says of a store.
type StorageClusterSummary struct {
	StorageCondition `json:",inline"`

	// image is the last that every server has run. Gateways run it.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`

	// capacity is roughly the size of all disks together, and used the size of the data, with every copy counted.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`
	// +optional
	Used *resource.Quantity `json:"used,omitempty"`

	// nodes has an entry for each volume server.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Nodes []StorageNodeStatus `json:"nodes,omitempty"`

	// metadataNode has the filer's state, unless that is on a claim.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	MetadataNode string `json:"metadataNode,omitempty"`

	// linkAddresses are those of spec.linkService.
	// +optional
	LinkAddresses FilerAddresses `json:"linkAddresses,omitzero"`
}

// StorageNodeStatus is the state of one volume server.
type StorageNodeStatus struct {
	// name is its node's.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// ready is true while it serves.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// leaving is true while its data is moved to the others.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// capacity and used are its share of the store's, as of when it last answered.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`
	// +optional
	Used *resource.Quantity `json:"used,omitempty"`
}

// FilerAddresses are a filer's two ports, each as HOST:PORT.
type FilerAddresses struct {
	// +optional
	// +kubebuilder:validation:MaxLength=300
	HTTP string `json:"http,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=300
	RPC string `json:"rpc,omitempty"`
}
