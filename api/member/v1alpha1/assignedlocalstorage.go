package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// StorageNamespace is where, on each member, node daemons, stores and their gateways run. It holds no workspace.
const StorageNamespace = "berth-storage"

// AssignedLocalStorage is a member's copy of the hub's LocalStorage of the same name. The agent writes
// it, and undoes edits. Deleting it waits until none of its volumes is bound.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.storageClass.name`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Volumes",type=integer,JSONPath=`.status.volumes`
// +kubebuilder:printcolumn:name="Free",type=string,JSONPath=`.status.free`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type AssignedLocalStorage struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the hub has decided.
	// +required
	Spec AssignedLocalStorageSpec `json:"spec"`
	// status is what the agent has observed, and reports to the hub.
	// +optional
	Status AssignedLocalStorageStatus `json:"status,omitzero"`
}

// AssignedLocalStorageList is a list of AssignedLocalStorages.
//
// +kubebuilder:object:root=true
type AssignedLocalStorageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AssignedLocalStorage `json:"items"`
}

// AssignedLocalStorageSpec is all that a member needs to run a LocalStorage alone.
type AssignedLocalStorageSpec struct {
	berth.LocalStorageSettings `json:",inline"`

	// closed stops new volumes from being made, while the member is deselected but volumes are still
	// bound. Unlike deletion, it can be undone.
	// +optional
	Closed bool `json:"closed,omitempty"`

	// defaults are the MemberCluster's defaults, for the node daemon's image and pull Secrets.
	// +optional
	Defaults berth.MemberDefaults `json:"defaults,omitzero"`
}

// AssignedLocalStorageStatus is what an agent has observed of a LocalStorage.
type AssignedLocalStorageStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	berth.LocalStorageSummary `json:",inline"`
}
