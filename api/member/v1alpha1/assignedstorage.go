package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// AssignedStorageCluster is a member's copy of the hub's StorageCluster of the same name. The agent writes
// it, and undoes edits. Deleting it stops the store, and keeps the data unless the hub has set spec.erase.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AssignedStorageCluster struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the hub has decided.
	// +required
	Spec AssignedStorageClusterSpec `json:"spec"`
	// status is what the agent has observed, and reports to the hub.
	// +optional
	Status AssignedStorageClusterStatus `json:"status,omitzero"`
}

// AssignedStorageClusterList is a list of AssignedStorageClusters.
//
// +kubebuilder:object:root=true
type AssignedStorageClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AssignedStorageCluster `json:"items"`
}

// AssignedStorageClusterSpec is, with the Secret that [StorageClusterSecret] names, all that a member needs
// to run a store alone.
type AssignedStorageClusterSpec struct {
	berth.StorageClusterSettings `json:",inline"`

	// erase comes only with the hub's order to delete a store whose reclaimPolicy is Delete.
	// +optional
	Erase bool `json:"erase,omitempty"`

	// defaults are the MemberCluster's, for images, pull Secrets and claims.
	// +optional
	Defaults berth.MemberDefaults `json:"defaults,omitzero"`
}

// AssignedStorageClusterStatus is what an agent has observed of a store.
type AssignedStorageClusterStatus struct {
	StorageProgress             `json:",inline"`
	berth.StorageClusterSummary `json:",inline"`
}

// StorageProgress tells a change that is under way from a failure.
type StorageProgress struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// settled is a fingerprint of the pods as they were when all last served. It is empty until then.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Settled string `json:"settled,omitempty"`

	// changingSince is when the present change began, by the member's clock.
	// +optional
	ChangingSince *metav1.Time `json:"changingSince,omitempty"`
}

// AssignedStorageGateway is a member's copy of the hub's StorageGateway of the same name. The agent writes
// it, and undoes edits.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Protocol",type=string,JSONPath=`.spec.gateway.protocol`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AssignedStorageGateway struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the hub has decided.
	// +required
	Spec AssignedStorageGatewaySpec `json:"spec"`
	// status is what the agent has observed, and reports to the hub.
	// +optional
	Status AssignedStorageGatewayStatus `json:"status,omitzero"`
}

// AssignedStorageGatewayList is a list of AssignedStorageGateways.
//
// +kubebuilder:object:root=true
type AssignedStorageGatewayList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AssignedStorageGateway `json:"items"`
}

// AssignedStorageGatewaySpec is, with its store and the Secret that [StorageGatewaySecret] names, all that a
// member needs to run a gateway alone.
type AssignedStorageGatewaySpec struct {
	// gateway is the StorageGateway's spec.
	// +required
	Gateway berth.StorageGatewaySpec `json:"gateway"`

	// remote is where a Direct SiteLink finds the other store.
	// +optional
	Remote berth.FilerAddresses `json:"remote,omitzero"`
}

// AssignedStorageGatewayStatus is what an agent has observed of a gateway.
type AssignedStorageGatewayStatus struct {
	StorageProgress             `json:",inline"`
	berth.StorageGatewaySummary `json:",inline"`
}

// StorageClusterSecret names the Secret, in the [StorageNamespace], that has a store's key.
// The store's other objects, its claims among them, are named after it, so it must never change.
func StorageClusterSecret(name string) string { return "sc-" + name }

// StorageGatewaySecret names the Secret, in the [StorageNamespace], that has a gateway's credentials.
// The gateway's other objects are named after it.
func StorageGatewaySecret(name string) string { return "sg-" + name }

// BucketSecret names the Secret, in a workspace's namespace on a member, with the variables for a bucket.
func BucketSecret(bucket berth.BucketName) string { return "berth-bucket-" + string(bucket) }
