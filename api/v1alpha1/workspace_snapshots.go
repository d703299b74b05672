package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SnapshotPolicy says when an Async home is saved, and where.
type SnapshotPolicy struct {
	// interval is the time between snapshots of a home that has changed, such as 10m, the default. One
	// is also taken at each stop.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('10s')",message="must be at least 10s"
	Interval *metav1.Duration `json:"interval,omitempty"`

	// exclude lists paths, relative to the home, that snapshots leave out, such as .cache. They do not
	// follow the workspace to another member.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Exclude []string `json:"exclude,omitempty"`

	// store is Hub, the default, or Member for files that may not leave their cluster. Such a workspace
	// cannot move or fail over. Immutable.
	// +optional
	Store StoreLocation `json:"store,omitempty"`
}

// StoreLocation is where a home's snapshots are kept.
//
// +kubebuilder:validation:Enum=Hub;Member
type StoreLocation string

// The places of a store.
const (
	StoreHub    StoreLocation = "Hub"
	StoreMember StoreLocation = "Member"
)

// MaxListedSnapshots is how many snapshots a workspace's status lists.
const MaxListedSnapshots = 100

// SnapshotsStatus describes what a store holds of a home.
type SnapshotsStatus struct {
	// head is the snapshot that the home would be restored from.
	// +optional
	Head *Snapshot `json:"head,omitempty"`

	// items lists the snapshots, newest first. Of more than 100, the oldest that were not rescued are left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Items []Snapshot `json:"items,omitempty"`

	// requested is the snapshot that answered the latest request for one.
	// +optional
	Requested RequestedSnapshot `json:"requested,omitzero"`
}

// RequestedSnapshot is the answer to a request for a snapshot.
type RequestedSnapshot struct {
	// operation is the UID of the WorkspaceOperation that asked.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	Operation types.UID `json:"operation"`

	// id names a snapshot that has all that the home held when it asked.
	// +required
	ID SnapshotID `json:"id"`
}

// SnapshotID is restic's id of a snapshot.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[0-9a-f]*$`
type SnapshotID string

// Short returns the start of the id, as restic shows it.
func (id SnapshotID) Short() string { return string(id[:min(len(id), 8)]) }

// Snapshot describes a home at one time.
type Snapshot struct {
	// id names the snapshot in the home's restic repository.
	// +required
	ID SnapshotID `json:"id"`

	// time is when it was stored, by the store's clock.
	// +required
	Time metav1.Time `json:"time"`

	// size is the sum of its files' sizes.
	// +optional
	Size resource.Quantity `json:"size,omitzero"`

	// reason says why it was taken, such as Interval, Final or Rescue. Later versions may add reasons.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Reason string `json:"reason,omitempty"`

	// cluster is the member that took it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`
}
