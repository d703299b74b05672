package server

import (
	"slices"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	day = 24 * time.Hour
	// keepLatest is how many of the newest snapshots escape thinning.
	keepLatest = 12
	// maxDiscarded bounds a record. Snapshots beyond it are found again as ones that were never committed.
	maxDiscarded = 2 * store.MaxSnapshots
)

// pins are the snapshots of one home that clones are waiting for.
type pins []store.SnapshotID

func (s *Server) pins(id string) (pinned pins) {
	for _, h := range s.allHomes() {
		if r := &h.state.Load().record; r.Seed.Home == id && !r.Deleted() {
			pinned = append(pinned, r.Seed.Snapshot)
		}
	}
	return pinned
}

// spared reports whether a snapshot is kept however old it is.
func spared(r *store.Record, snapshot store.Snapshot, pinned pins) bool {
	return snapshot.Reason == store.ReasonRescue || snapshot.ID == r.Head ||
		snapshot.ID == r.Restore.Snapshot || slices.Contains(pinned, snapshot.ID)
}

// expired returns the snapshots that retention gives up: those older than it, and those taken at the interval
// that are neither among the latest, nor the last of an hour of the past day, nor the last of their day.
func expired(r *store.Record, pinned pins, now time.Time, retention time.Duration) (ids []store.SnapshotID) {
	var newer time.Time
	for i, snapshot := range slices.Backward(r.Snapshots) {
		age, period := now.Sub(snapshot.Time), day
		if age < day {
			period = time.Hour
		}
		thinned := snapshot.Reason == store.ReasonInterval && i < len(r.Snapshots)-keepLatest &&
			snapshot.Time.Truncate(period).Equal(newer.Truncate(period))
		if (thinned || age > retention) && !spared(r, snapshot, pinned) {
			ids = append(ids, snapshot.ID)
		}
		if snapshot.Reason != store.ReasonRescue {
			newer = snapshot.Time
		}
	}
	return ids
}

// makeRoom keeps a record within its limit between prunes: by retention's rules, or else by the oldest snapshot.
func makeRoom(r *store.Record, pinned pins, now time.Time, retention time.Duration) {
	if len(r.Snapshots) <= store.MaxSnapshots {
		return
	}
	ids := expired(r, pinned, now, retention)
	if i := slices.IndexFunc(r.Snapshots, func(s store.Snapshot) bool { return !spared(r, s, pinned) }); len(ids) == 0 && i >= 0 {
		ids = append(ids, r.Snapshots[i].ID)
	}
	discard(r, func(snapshot store.Snapshot) bool { return slices.Contains(ids, snapshot.ID) })
}

// discard moves snapshots from the record's list to those whose data the next prune removes.
func discard(r *store.Record, unwanted func(store.Snapshot) bool) {
	r.Snapshots = slices.DeleteFunc(r.Snapshots, func(snapshot store.Snapshot) bool {
		if !unwanted(snapshot) {
			return false
		}
		condemn(r, snapshot.ID)
		return true
	})
}

func condemn(r *store.Record, id store.SnapshotID) {
	if len(r.Upkeep.Discarded) < maxDiscarded && !slices.Contains(r.Upkeep.Discarded, id) {
		r.Upkeep.Discarded = append(r.Upkeep.Discarded, id)
	}
}

// erasable reports whether nothing of a home is wanted any more.
func erasable(r *store.Record, now time.Time, retention time.Duration) bool {
	if r.Upkeep.Released {
		return !slices.ContainsFunc(r.Snapshots, func(s store.Snapshot) bool { return now.Sub(s.Time) <= retention })
	}
	return r.Deleted() && now.Sub(r.DeletedAt) > retention
}
