// Package store is the protocol of Berth's snapshot store: the record that it keeps of each home, and
// a client for the holders of a home's copies. Package server implements the store.
package store

import (
	"encoding/json"
	"regexp"
	"slices"
	"time"
)

// Format is the version of the record and of the store's layout. A release reads every earlier format
// and refuses a later one. Since a record is rewritten whole, a field that must not be lost raises it.
const Format = 1

// Limits of a record.
const (
	MaxSnapshots = 500
	MaxRetired   = 64
	MaxSpecBytes = 256 << 10
	// MaxRescues is the number of rescued snapshots that one holder may add.
	MaxRescues = 16
)

// Record says who may do what with a home, and which snapshot is its present. It changes only by
// compare-and-swap.
type Record struct {
	Format int `json:"format"`
	// Revision rises by one with each change.
	Revision int64 `json:"revision"`

	// ID, Namespace and Name never change.
	ID        string    `json:"id"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Owner     string    `json:"owner,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// DeletedAt, once set, ends every grant. The home is erased when retention ends.
	DeletedAt time.Time `json:"deletedAt,omitzero"`
	// Spec is the hub's note of the workspace, for an undelete. Holders are not sent it.
	Spec json.RawMessage `json:"spec,omitempty"`

	Active   Holder   `json:"active,omitzero"`
	Incoming Holder   `json:"incoming,omitzero"`
	Retired  []Holder `json:"retired,omitempty"`
	// LastEpoch is the highest epoch that a holder has had. The store raises it as holders are added,
	// and a new Active or Incoming holder must exceed it.
	LastEpoch int64 `json:"lastEpoch,omitempty"`

	// Head is the snapshot that the home is restored from. It is empty only until the first commit.
	Head SnapshotID `json:"head,omitempty"`
	// Snapshots are in the order in which they were stored.
	Snapshots []Snapshot `json:"snapshots,omitempty"`

	// Request is a token by which the hub asks for a snapshot. The commit that answers it clears it.
	Request string `json:"request,omitempty"`
	// Answer is the last request that was answered.
	Answer Answer `json:"answer,omitzero"`
	// Restore is what the Active holder must restore, on top of Head, before the workspace starts.
	Restore Restore `json:"restore,omitzero"`
	// Seed is set while the home is being cloned from another. Until then no grant works.
	Seed Seed `json:"seed,omitzero"`

	Upkeep Upkeep `json:"upkeep,omitzero"`
}

// Holder is one copy of a home. No two holders of a home have the same epoch, which is at least 1.
type Holder struct {
	Member string `json:"member"`
	Epoch  int64  `json:"epoch"`
}

// Role is what a holder may do.
type Role string

// The roles of a holder.
const (
	// RoleNone may do nothing.
	RoleNone Role = ""
	// RoleActive may read, commit, and store a rescue.
	RoleActive Role = "Active"
	// RoleIncoming, a move's target, may read, and store a rescue of what its volume held before.
	RoleIncoming Role = "Incoming"
	// RoleRetired may read and store a rescue.
	RoleRetired Role = "Retired"
)

// SnapshotID is restic's id of a snapshot, in full.
type SnapshotID string

// Short returns the start of the id, as restic shows it.
func (id SnapshotID) Short() string { return string(id[:min(len(id), 8)]) }

// Snapshot describes a complete snapshot.
type Snapshot struct {
	ID SnapshotID `json:"id"`
	// Time is when it was committed, by the store's clock.
	Time time.Time `json:"time"`
	// Size is the sum of its files' sizes, and Files their number.
	Size   int64  `json:"size"`
	Files  int64  `json:"files"`
	Epoch  int64  `json:"epoch,omitempty"`
	Member string `json:"member,omitempty"`
	Reason Reason `json:"reason"`
	// Volume is its commit's.
	Volume int64 `json:"volume,omitempty"`
}

// Reason is why a snapshot was taken: up to 32 letters. Later releases may add reasons.
type Reason string

// The reasons for a snapshot.
const (
	ReasonInterval Reason = "Interval"
	// ReasonFinal is for a snapshot that was taken after the workspace had stopped.
	ReasonFinal         Reason = "Final"
	ReasonRequested     Reason = "Requested"
	ReasonBeforeRestore Reason = "BeforeRestore"
	ReasonRestored      Reason = "Restored"
	ReasonAdopted       Reason = "Adopted"
	ReasonCloned        Reason = "Cloned"
	// ReasonRescue is for changes that never reached head. Retention spares them.
	ReasonRescue Reason = "Rescue"
)

// Answer names the snapshot that answered a request.
type Answer struct {
	Request  string     `json:"request"`
	Snapshot SnapshotID `json:"snapshot"`
}

// Restore asks for a snapshot's files.
type Restore struct {
	Snapshot SnapshotID `json:"snapshot"`
	// Path, if set, limits it to one file or directory.
	Path string `json:"path,omitempty"`
}

// Seed names another home's snapshot.
type Seed struct {
	Home     string     `json:"home"`
	Snapshot SnapshotID `json:"snapshot"`
}

// Upkeep is the state of the store's own work on a home. Only the store changes it.
type Upkeep struct {
	PrunedAt   time.Time `json:"prunedAt,omitzero"`
	VerifiedAt time.Time `json:"verifiedAt,omitzero"`
	// Problem says why the last verification, prune or clone failed.
	Problem string `json:"problem,omitempty"`
	// Discarded are snapshots whose data is being removed. They cannot be committed.
	Discarded []SnapshotID `json:"discarded,omitempty"`
	// Released is set once the home was discarded: only its rescued snapshots are still wanted.
	Released bool `json:"released,omitempty"`
	// Erasing is set once retention has ended for a deleted home. There is no way back.
	Erasing bool `json:"erasing,omitempty"`
}

// Deleted reports whether the home was deleted.
func (r *Record) Deleted() bool { return !r.DeletedAt.IsZero() }

// Role returns what the holder may do.
func (r *Record) Role(holder Holder) Role {
	switch {
	case r.Deleted() || holder == Holder{}:
		return RoleNone
	case holder == r.Active:
		return RoleActive
	case holder == r.Incoming:
		return RoleIncoming
	case slices.Contains(r.Retired, holder):
		return RoleRetired
	default:
		return RoleNone
	}
}

// Snapshot returns the listed snapshot with the id.
func (r *Record) Snapshot(id SnapshotID) (Snapshot, bool) {
	if i := slices.IndexFunc(r.Snapshots, func(s Snapshot) bool { return s.ID == id }); i >= 0 {
		return r.Snapshots[i], true
	}
	return Snapshot{}, false
}

// Activate makes the holder Active, and the one that was Active Retired.
func (r *Record) Activate(holder Holder) {
	if r.Active == holder {
		return
	}
	if r.Active != (Holder{}) {
		r.Retired = append(r.Retired, r.Active)
	}
	if r.Incoming == holder {
		r.Incoming = Holder{}
	}
	r.Active = holder
}

var homeID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// ValidID reports whether the text can be a home's id: up to 63 lower-case letters, digits and dashes.
func ValidID(id string) bool { return homeID.MatchString(id) }
