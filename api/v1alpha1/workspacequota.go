package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourceWorkspaces is the name under which a quota counts the workspaces that hold room to run.
const ResourceWorkspaces corev1.ResourceName = "workspaces"

// MaxListedOwners is how many owners a quota's status lists.
const MaxListedOwners = 256

// WorkspaceQuota limits what a namespace's workspaces may take across all members. One that would exceed
// it waits. Lowering a limit stops nothing. If a namespace has several quotas, all apply.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=workspacequotas,shortName=wsq,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Running",type=string,JSONPath=`.status.used.workspaces`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceQuota struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the limits.
	// +required
	Spec WorkspaceQuotaSpec `json:"spec"`
	// status shows what is in use. Only the hub writes it, and decides nothing by it.
	// +optional
	Status WorkspaceQuotaStatus `json:"status,omitzero"`
}

// WorkspaceQuotaList is a list of WorkspaceQuotas.
//
// +kubebuilder:object:root=true
type WorkspaceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkspaceQuota `json:"items"`
}

// WorkspaceQuotaSpec holds a namespace's limits.
type WorkspaceQuotaSpec struct {
	// total limits the sum over the namespace. Its keys are workspaces (those that run), cpu, memory,
	// ephemeral-storage, hugepages-* and extended resources (their pods' requests), and storage (the sizes
	// of persistent managed homes, paused or not). What is not named is not limited.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Total map[corev1.ResourceName]resource.Quantity `json:"total,omitempty"`

	// perOwner limits the sum over each spec.owner's workspaces in the namespace, with the same keys.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	PerOwner map[corev1.ResourceName]resource.Quantity `json:"perOwner,omitempty"`

	// maxPriority lets the namespace's workspaces set a spec.priority above their kind's, up to this. Of
	// several quotas that set it, the lowest counts.
	// +optional
	MaxPriority *Priority `json:"maxPriority,omitempty"`
}

// WorkspaceQuotaStatus shows what a namespace's workspaces take. It may lag by a few seconds.
type WorkspaceQuotaStatus struct {
	// observedGeneration is the generation of the spec that summary describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// summary sets what is used against each total limit, for people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Summary string `json:"summary,omitempty"`

	// used is the sum over the namespace.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`

	// owners has the sums of the first 256 owners by name. Absent without perOwner limits.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Owners []OwnerUsage `json:"owners,omitempty"`

	// waiting counts the namespace's workspaces that wait for quota or for room.
	// +optional
	Waiting int32 `json:"waiting"`
}

// OwnerUsage is what one owner's workspaces take.
type OwnerUsage struct {
	// owner is the workspaces' spec.owner.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`

	// used is their sum.
	// +optional
	Used corev1.ResourceList `json:"used,omitempty"`
}
