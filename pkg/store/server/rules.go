package server

import (
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	maxNameBytes = 1024
	maxPathBytes = 4096
	// maxRescued leaves room in a record for ordinary snapshots, so that a commit is never refused for want of it.
	maxRescued = store.MaxSnapshots - 100
)

var reasonPattern = regexp.MustCompile(`^[A-Za-z]{1,32}$`)

// newRecord completes the record of a new home.
func newRecord(r store.Record, now time.Time) (store.Record, error) {
	if r.Namespace == "" || r.Name == "" {
		return r, store.ErrInvalid.Errorf("home %s needs a namespace and a name", r.ID)
	}
	r.CreatedAt = now
	empty := store.Record{ID: r.ID, Namespace: r.Namespace, Name: r.Name, CreatedAt: now, Seed: r.Seed}
	return r, settle(&empty, &r)
}

// settle checks a change that the keeper of the records made, and adds what follows from it.
func settle(before, r *store.Record) error {
	fixed := func(r *store.Record) *store.Record {
		return &store.Record{
			ID: r.ID, Namespace: r.Namespace, Name: r.Name, CreatedAt: r.CreatedAt,
			Head: r.Head, Snapshots: r.Snapshots, Seed: r.Seed, Upkeep: r.Upkeep,
		}
	}
	_, restorable := r.Snapshot(r.Restore.Snapshot)
	switch {
	case before.Upkeep.Erasing:
		return store.ErrNotFound.Errorf("home %s is being erased: its retention has ended", before.ID)
	case !same(fixed(before), fixed(r)):
		return store.ErrInvalid.Errorf("only the store changes the identity, head, snapshots, seed and upkeep of home %s", before.ID)
	case len(r.Spec) > store.MaxSpecBytes || (len(r.Spec) > 0 && !json.Valid(r.Spec)):
		return store.ErrInvalid.Errorf("a home's spec must be JSON of at most %d bytes", store.MaxSpecBytes)
	case max(len(r.Namespace), len(r.Name), len(r.Owner), len(r.Request), len(r.Answer.Request)) > maxNameBytes || len(r.Restore.Path) > maxPathBytes:
		return store.ErrInvalid.Errorf("a home's names and requests may have %d bytes, and a path %d", maxNameBytes, maxPathBytes)
	case r.Restore != before.Restore && r.Restore != (store.Restore{}) && !restorable:
		return store.ErrNotFound.Errorf("home %s has no snapshot %.64q", r.ID, r.Restore.Snapshot)
	}
	if r.Answer != before.Answer {
		keepAs(r, r.Answer.Snapshot, store.ReasonRequested)
	}
	return settleHolders(before, r)
}

func settleHolders(before, r *store.Record) error {
	if len(r.Retired) > store.MaxRetired {
		return store.ErrInvalid.Errorf("a home may have %d retired copies, not %d", store.MaxRetired, len(r.Retired))
	}
	holders := slices.Clone(r.Retired)
	for _, holder := range []store.Holder{r.Active, r.Incoming} {
		if holder == (store.Holder{}) {
			continue
		}
		known := holder == before.Incoming || (holder == r.Active && r.Active == before.Active)
		if !known && holder.Epoch <= before.LastEpoch {
			return store.ErrConflict.Errorf("member %s needs an epoch above %d for home %s, not %d", holder.Member, before.LastEpoch, r.ID, holder.Epoch)
		}
		holders = append(holders, holder)
	}
	r.LastEpoch = max(r.LastEpoch, before.LastEpoch)
	epochs := map[int64]bool{}
	for _, holder := range holders {
		if holder.Member == "" || len(holder.Member) > maxNameBytes || holder.Epoch < 1 || epochs[holder.Epoch] {
			return store.ErrInvalid.Errorf("each copy of home %s needs a member and an epoch of its own, unlike %.80q at %d", r.ID, holder.Member, holder.Epoch)
		}
		epochs[holder.Epoch] = true
		r.LastEpoch = max(r.LastEpoch, holder.Epoch)
	}
	return nil
}

// admit returns an error unless the holder's grant works.
func admit(r *store.Record, id string, holder store.Holder) error {
	switch {
	case r.Revision == 0:
		return noHome(id)
	case r.Deleted():
		return store.ErrNotHolder.Errorf("home %s was deleted", id)
	case r.Role(holder) == store.RoleNone:
		return store.ErrNotHolder.Errorf("member %s does not hold home %s at epoch %d", holder.Member, id, holder.Epoch)
	case r.Seed != store.Seed{}:
		return store.ErrUnavailable.Errorf("home %s is still being cloned", id)
	}
	return nil
}

func validateOffer(c store.Commit) error {
	switch {
	case !digestPattern.MatchString(string(c.Snapshot)):
		return store.ErrInvalid.Errorf("%.80q is not a snapshot's whole id", c.Snapshot)
	case c.Size < 0 || c.Files < 0:
		return store.ErrInvalid.Errorf("a snapshot cannot have %d bytes in %d files", c.Size, c.Files)
	}
	return nil
}

// commit moves head. Repeating a commit changes nothing.
func commit(r *store.Record, holder store.Holder, c store.Commit, now time.Time) error {
	if c.Reason == "" {
		c.Reason = store.ReasonInterval
	}
	switch {
	case r.Role(holder) != store.RoleActive:
		return store.ErrForbidden.Errorf("the copy of home %s on member %s, at epoch %d, is not the active one", r.ID, holder.Member, holder.Epoch)
	case !reasonPattern.MatchString(string(c.Reason)) || c.Reason == store.ReasonRescue:
		return store.ErrInvalid.Errorf("%.80q is not a reason for a commit", c.Reason)
	case c.Parent != r.Head && c.Snapshot != r.Head:
		return store.ErrConflict.Errorf("the head of home %s is %q, not %q", r.ID, r.Head.Short(), c.Parent.Short())
	}
	if _, listed := r.Snapshot(c.Snapshot); !listed {
		r.Snapshots = append(r.Snapshots, describe(c, holder, c.Reason, now))
	} else if c.Reason != store.ReasonFinal {
		keepAs(r, c.Snapshot, c.Reason)
	}
	r.Head = c.Snapshot
	if c.Answers != "" && c.Answers == r.Request {
		r.Request, r.Answer = "", store.Answer{Request: c.Answers, Snapshot: c.Snapshot}
	}
	if c.Restored == r.Restore {
		r.Restore = store.Restore{}
	}
	return nil
}

// rescue lists a snapshot beside head.
func rescue(r *store.Record, holder store.Holder, c store.Commit, now time.Time) error {
	if _, listed := r.Snapshot(c.Snapshot); listed {
		return nil
	}
	var all, own int
	for _, snapshot := range r.Snapshots {
		if snapshot.Reason == store.ReasonRescue {
			if all++; snapshot.Epoch == holder.Epoch {
				own++
			}
		}
	}
	if own >= store.MaxRescues || all >= maxRescued {
		return store.ErrInvalid.Errorf("home %s may have %d rescued snapshots, and %d from one copy", r.ID, maxRescued, store.MaxRescues)
	}
	r.Snapshots = append(r.Snapshots, describe(c, holder, store.ReasonRescue, now))
	return nil
}

func describe(c store.Commit, holder store.Holder, reason store.Reason, now time.Time) store.Snapshot {
	return store.Snapshot{ID: c.Snapshot, Time: now, Size: c.Size, Files: c.Files, Epoch: holder.Epoch, Member: holder.Member, Reason: reason, Volume: c.Volume}
}

// keepAs gives an interval's snapshot the reason for which someone now wants it, so that it is not thinned out.
func keepAs(r *store.Record, id store.SnapshotID, reason store.Reason) {
	for i, snapshot := range r.Snapshots {
		if snapshot.ID == id && snapshot.Reason == store.ReasonInterval {
			r.Snapshots[i].Reason = reason
		}
	}
}

// release leaves a record with no holder and no snapshot but the rescued ones.
func release(r *store.Record) {
	*r = store.Record{
		Format: r.Format, Revision: r.Revision, ID: r.ID, Namespace: r.Namespace, Name: r.Name, Owner: r.Owner,
		CreatedAt: r.CreatedAt, Snapshots: r.Snapshots, Upkeep: r.Upkeep,
	}
	r.Upkeep.Released = true
	discard(r, func(snapshot store.Snapshot) bool { return snapshot.Reason != store.ReasonRescue })
}

// needsRepository reports whether a change sends a holder to the repository with someone waiting for it.
func needsRepository(before, after *store.Record) bool {
	return before.Active != after.Active || (inDemand(after) && !inDemand(before))
}

// inDemand reports whether a move, a requested snapshot, a restore or a clone is under way.
func inDemand(r *store.Record) bool {
	return r.Incoming != store.Holder{} || r.Request != "" || r.Restore != store.Restore{} || r.Seed != store.Seed{}
}
