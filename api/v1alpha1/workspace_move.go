package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MoveStep is how far a move has come. Later versions may add steps.
//
// +kubebuilder:validation:MaxLength=32
type MoveStep string

// The steps of a move, in order. Succeeded and Failed are final.
const (
	// MoveCopying copies the home while the workspace runs.
	MoveCopying MoveStep = "Copying"
	// MoveStopping stops the source and stores its last changes.
	MoveStopping MoveStep = "Stopping"
	// MoveStarting has made the target the active copy, which applies those changes and starts.
	MoveStarting  MoveStep = "Starting"
	MoveSucceeded MoveStep = "Succeeded"
	// MoveFailed has left the workspace, or put it back, where it was.
	MoveFailed MoveStep = "Failed"
)

// MoveCause is why a workspace changes member. Later versions may add causes.
//
// +kubebuilder:validation:MaxLength=32
type MoveCause string

// The causes of a move.
const (
	// MoveRequested was asked for by an operation.
	MoveRequested MoveCause = "Requested"
	// MoveUnfit follows a change of placement or size that the member cannot meet.
	MoveUnfit MoveCause = "Unfit"
	// MoveResumed resumes a saved home on another member, as its own cannot take it.
	MoveResumed MoveCause = "Resumed"
	// MoveFailover leaves a silent member, and starts from the last snapshot.
	MoveFailover MoveCause = "Failover"
	// MoveNotStarted leaves a member that did not start the pod in time, and holds none of its files.
	MoveNotStarted MoveCause = "NotStarted"
)

// Move describes a change of member.
type Move struct {
	// cause is Requested, Unfit, Resumed, Failover or NotStarted.
	// +required
	Cause MoveCause `json:"cause"`

	// operation is the UID of the WorkspaceOperation that asked for it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	Operation types.UID `json:"operation,omitempty"`

	// generation is that of the workspace's spec when the move began.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	// from is the member that the workspace leaves.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	From string `json:"from,omitempty"`

	// to is the member that it goes to. Absent if none could take it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	To string `json:"to,omitempty"`

	// epoch is the epoch of the copy on that member. No later copy has the same one.
	// +optional
	Epoch int64 `json:"epoch,omitempty"`

	// tried lists, for the cause NotStarted, the members that did not start this generation of the spec.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	Tried []string `json:"tried,omitempty"`

	// step is Copying, Stopping, Starting, Succeeded or Failed.
	// +required
	Step MoveStep `json:"step"`

	// stepTime is when the step began.
	// +required
	StepTime metav1.Time `json:"stepTime"`

	// message says why a move failed, or what one that succeeded left behind. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`
}

// UnderWay reports whether the move has yet to end. It is false for nil.
func (m *Move) UnderWay() bool { return m != nil && m.Step != MoveSucceeded && m.Step != MoveFailed }
