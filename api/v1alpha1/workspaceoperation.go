package v1alpha1

import (
	"strings"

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

// NewOperation returns an operation to create. The API server completes its name, and need not cut it to do so.
func NewOperation(namespace string, spec WorkspaceOperationSpec) *WorkspaceOperation {
	const limit = 48
	name := string(spec.Workspace)
	prefix := strings.TrimRight(name[:min(len(name), limit)], ".-") + "-" + strings.ToLower(string(spec.Type)) + "-"
	return &WorkspaceOperation{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: prefix}, Spec: spec}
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
// +kubebuilder:validation:Enum=Restart;Move;Snapshot;Restore;Clone;Undelete
type OperationType string

// The types of operations.
const (
	// OperationRestart replaces the workspace's pod with one built from the kind as it is now.
	OperationRestart OperationType = "Restart"
	// OperationMove takes the workspace and its home to another member. Deleting it cancels the move.
	OperationMove OperationType = "Move"
	// OperationSnapshot stores a snapshot of an Async home now.
	OperationSnapshot OperationType = "Snapshot"
	// OperationRestore saves an Async home, and then returns it, or a path in it, to a snapshot.
	OperationRestore OperationType = "Restore"
	// OperationClone makes a new workspace whose home starts from a snapshot of this one's.
	OperationClone OperationType = "Clone"
	// OperationUndelete makes a deleted workspace again, from its last snapshot.
	OperationUndelete OperationType = "Undelete"
)

// WorkspaceOperationSpec is a request to act on a workspace.
//
// +kubebuilder:validation:XValidation:rule="!has(self.move) || self.type == 'Move'",message="move needs type Move"
// +kubebuilder:validation:XValidation:rule="!has(self.undelete) || self.type == 'Undelete'",message="undelete needs type Undelete"
// +kubebuilder:validation:XValidation:rule="has(self.restore) == (self.type == 'Restore')",message="restore and type Restore need each other"
// +kubebuilder:validation:XValidation:rule="has(self.clone) == (self.type == 'Clone')",message="clone and type Clone need each other"
type WorkspaceOperationSpec struct {
	// workspace names a Workspace in the same namespace.
	// +required
	Workspace ObjectName `json:"workspace"`

	// type is Restart, Move, Snapshot, Restore, Clone or Undelete.
	// +required
	Type OperationType `json:"type"`

	// podUID limits a Restart to the pod with this UID, so that a request that is replayed or restored
	// from a backup restarts nothing. Defaults to the workspace's pod when the operation is created.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	PodUID types.UID `json:"podUID,omitempty"`

	// epoch limits a Move or a Restore to the placement with this epoch, so that a request that is
	// replayed or restored from a backup does nothing. Defaults to the workspace's active epoch when the
	// operation is created.
	// +optional
	Epoch int64 `json:"epoch,omitempty"`

	// move says where a Move goes.
	// +optional
	Move MoveRequest `json:"move,omitzero"`

	// restore says what a Restore brings back.
	// +optional
	Restore *RestoreRequest `json:"restore,omitempty"`

	// clone says what a Clone makes.
	// +optional
	Clone *CloneRequest `json:"clone,omitempty"`

	// undelete says which workspace an Undelete brings back.
	// +optional
	Undelete UndeleteRequest `json:"undelete,omitzero"`

	// owner is who owns the workspace that a Clone makes, or owned the one that an Undelete brings back.
	// Defaults to the operation's creator; only an admin names another.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Owner string `json:"owner,omitempty"`
}

// RestoreRequest names the files to bring back.
type RestoreRequest struct {
	// snapshot is a snapshot's id, or the start of only one.
	// +required
	// +kubebuilder:validation:MinLength=4
	Snapshot SnapshotID `json:"snapshot"`

	// path is one file or directory, relative to the home. If omitted, the whole home is restored, and
	// files that the snapshot lacks are removed.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Path string `json:"path,omitempty"`
}

// UndeleteRequest chooses between deleted workspaces of one name.
type UndeleteRequest struct {
	// id is the status.id that the workspace had. It is needed only if several had the name.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id,omitempty"`
}

// CloneRequest describes a new workspace with the same spec and files.
type CloneRequest struct {
	// name is the new workspace's, in the same namespace.
	// +required
	Name ObjectName `json:"name"`

	// snapshot is the id, or the start of only one, of the snapshot to start from. If omitted, one is taken now.
	// +optional
	// +kubebuilder:validation:MinLength=4
	Snapshot SnapshotID `json:"snapshot,omitempty"`
}

// MoveRequest says where a workspace is to go.
type MoveRequest struct {
	// cluster names the member to move to. It does not pin the workspace there. If omitted, the
	// scheduler chooses.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`

	// discardFiles allows the move of a running workspace that has no persistent home, which loses
	// whatever its pod holds. It has no effect on a persistent home. Defaults to false.
	// +optional
	DiscardFiles bool `json:"discardFiles,omitempty"`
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

	// snapshot is the one that a Snapshot stored, or that a Restore, Clone or Undelete starts from.
	// +optional
	Snapshot SnapshotID `json:"snapshot,omitempty"`

	// completionTime is when the operation succeeded or failed.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`
}
