package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// WorkspaceOperation is one request to act on a workspace. The hub removes it an hour after it ends.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wsop,categories=berth
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:selectablefield:JSONPath=`.spec.workspace`
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.workspace`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.stateMessage`,priority=1
type WorkspaceOperation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the request. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="spec is immutable; create another operation"
	Spec WorkspaceOperationSpec `json:"spec"`
	// status is the request's progress. Only the hub writes it.
	// +optional
	Status WorkspaceOperationStatus `json:"status,omitzero"`
}

// WorkspaceOperationList is a list of WorkspaceOperations.
//
// +kubebuilder:object:root=true
type WorkspaceOperationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkspaceOperation `json:"items"`
}

// OperationType is what an operation does.
//
// +kubebuilder:validation:Enum=Restart
type OperationType string

// OperationRestart replaces the workspace's pod with one built from the kind as it is now.
const OperationRestart OperationType = "Restart"

// WorkspaceOperationSpec is a request to act on a workspace.
type WorkspaceOperationSpec struct {
	// workspace names a Workspace in the same namespace.
	// +required
	Workspace ObjectName `json:"workspace"`

	// type is what to do. Restart replaces the pod with one built from the kind as it is now.
	// +required
	Type OperationType `json:"type"`

	// podUID limits a Restart to the pod with this UID, so that a request that is replayed or restored
	// from a backup restarts nothing. Defaults to the workspace's pod when the operation is created.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	PodUID types.UID `json:"podUID,omitempty"`
}

// OperationState sums up an operation in a word.
//
// +kubebuilder:validation:MaxLength=32
type OperationState string

// The states of an operation. Succeeded and Failed are final.
const (
	OperationRunning   OperationState = "Running"
	OperationSucceeded OperationState = "Succeeded"
	OperationFailed    OperationState = "Failed"
)

// WorkspaceOperationStatus is an operation's progress.
type WorkspaceOperationStatus struct {
	// state is Running, Succeeded or Failed. The last two are final.
	// +optional
	State OperationState `json:"state,omitempty"`

	// stateMessage explains the state to people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	StateMessage string `json:"stateMessage,omitempty"`

	// completionTime is when the operation succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}
