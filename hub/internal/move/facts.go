package move

import (
	"time"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Reach is whether the hub can hear a member.
type Reach int

// The reaches of a member.
const (
	// Awaited has not been heard since the hub started, and there is still time.
	Awaited Reach = iota
	Connected
	Silent
	// Gone has left the fleet.
	Gone
)

// Copy is what is known of the workspace on one member.
type Copy struct {
	Reach Reach
	// Seen is the member's status, if that describes the order which the state implies.
	Seen *member.AssignedWorkspaceStatus
	// Absent is true if the member is connected and holds no copy, and Erased if it has also confirmed
	// an order to delete.
	Absent, Erased bool
	// Refusal is why the member has not taken its order.
	Refusal string
}

// Facts is all that a step depends on, besides the state.
type Facts struct {
	Now time.Time
	// HasFiles is false for a workspace with no persistent home, and InHubStore true if the store keeps
	// its snapshots between moves too.
	HasFiles, InHubStore bool
	Paused               bool
	Copies               map[string]Copy

	// Head is the store's head snapshot, and Fresh are those that are no older than the move.
	Head  berth.SnapshotID
	Fresh []berth.SnapshotID
	// LastEpoch is the highest epoch that the store or a member knows.
	LastEpoch int64

	// Objection is why the move under way should end, such as that it was cancelled.
	Objection string
	// Stalled is how long the move has shown no progress.
	Stalled time.Duration
}

func (c Copy) files() member.HomeCopyStatus {
	if c.Seen == nil {
		return member.HomeCopyStatus{}
	}
	return c.Seen.Copy
}

func (c Copy) lost() bool { return c.Reach == Silent || c.Reach == Gone }

// Spent reports whether a retired copy holds nothing that the store lacks.
func (c Copy) Spent() bool { return c.Absent || c.files().Settled }

// holdsHead is true if the copy's files were saved as the head snapshot, or restored from it.
func (f *Facts) holdsHead(c Copy) bool { return f.Head != "" && c.files().Holds == f.Head }

// saved is true if the copy is stopped, and the head snapshot has all of its files.
func (f *Facts) saved(c Copy) bool { return c.files().Settled && (!f.HasFiles || f.holdsHead(c)) }

// complete is true if an active copy has all of its files, or is stopped and needs none.
func (f *Facts) complete(c Copy) bool { return !f.HasFiles || c.files().InPlace || f.saved(c) }

// established is true once an active copy needs no other.
func (f *Facts) established(c Copy) bool {
	switch {
	case c.Seen == nil:
		return false
	case f.Paused:
		return c.Seen.State == berth.WorkspacePaused
	default:
		return c.Seen.State == berth.WorkspaceRunning
	}
}
