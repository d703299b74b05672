package server

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	pruneInterval     = day
	pruneIntervalFull = 10 * time.Minute
	// commitWithin is how long a snapshot is kept for a commit or a rescue to name it.
	commitWithin = day
	// restic exits with this if another process holds a lock.
	exitLocked = 11
)

func (s *Server) pruneDue(h *home, r *store.Record) bool {
	now := s.now()
	if inDemand(r) || r.Deleted() || r.Upkeep.Problem != "" || r.Upkeep.Erasing || erasable(r, now, s.config.Retention) {
		return false
	}
	if r.Upkeep.Released {
		return len(r.Upkeep.Discarded) > 0
	}
	interval := pruneInterval
	if s.full() {
		interval = pruneIntervalFull
	}
	if now.Sub(latest(r.CreatedAt, r.Upkeep.PrunedAt)) < interval {
		return false
	}
	// An upload may have been abandoned, and after a restart only a new snapshot tells of uploads.
	return h.uploaded.Load() || len(r.Upkeep.Discarded) > 0 ||
		slices.ContainsFunc(r.Snapshots, func(snapshot store.Snapshot) bool { return snapshot.Time.After(r.Upkeep.PrunedAt) }) ||
		len(expired(r, s.pins(h.id), now, s.config.Retention)) > 0
}

// full reports whether the store refused a write for want of room in the last ten minutes.
func (s *Server) full() bool {
	refusedAt := s.refusedAt.Load()
	return refusedAt != nil && s.now().Sub(*refusedAt) < pruneIntervalFull
}

// prune applies retention. The record gives a snapshot up before its file goes, and the file goes before its data.
func (s *Server) prune(ctx context.Context, h *home) error {
	if err := s.unlocked(ctx, h.id); err != nil {
		return err
	}
	removed, err := s.forget(ctx, h)
	if err == nil {
		err = s.collect(ctx, h)
	}
	if passing(err) {
		return err
	}
	return s.conclude(ctx, h, err, func(r *store.Record) {
		r.Upkeep.PrunedAt = s.now()
		if err == nil {
			h.uploaded.Store(false)
			r.Upkeep.Discarded = slices.DeleteFunc(r.Upkeep.Discarded, func(id store.SnapshotID) bool { return slices.Contains(removed, id) })
		}
	})
}

// forget removes the files of snapshots that have expired or were never committed.
func (s *Server) forget(ctx context.Context, h *home) ([]store.SnapshotID, error) {
	record, err := s.amend(ctx, h, func(r *store.Record) error {
		stored, err := s.takeStock(ctx, r)
		if err != nil {
			return err
		}
		ids := expired(r, s.pins(h.id), s.now(), s.config.Retention)
		discard(r, func(snapshot store.Snapshot) bool { return slices.Contains(ids, snapshot.ID) })
		for _, snapshot := range stored {
			if _, listed := r.Snapshot(snapshot.ID); !listed && s.now().Sub(snapshot.Time) > commitWithin {
				condemn(r, snapshot.ID)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, id := range record.Upkeep.Discarded {
		if err := s.files.Remove(ctx, kindSnapshots.file(h.id, string(id))); err != nil {
			return nil, s.failure("removing a snapshot", err)
		}
	}
	return record.Upkeep.Discarded, nil
}

// takeStock returns the repository's snapshots, and takes those that an admin removed off the record. It fails
// if head is gone, whose data restic would take for garbage.
func (s *Server) takeStock(ctx context.Context, r *store.Record) ([]store.Snapshot, error) {
	if inDemand(r) {
		return nil, errBusy
	}
	stored, err := s.storedSnapshots(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	for _, listed := range slices.Clone(r.Snapshots) {
		same := func(snapshot store.Snapshot) bool { return snapshot.ID == listed.ID }
		if slices.ContainsFunc(stored, same) {
			continue
		}
		name := kindSnapshots.file(r.ID, string(listed.ID))
		if _, err := s.files.Stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return nil, s.failure("listing snapshots", cmp.Or(err, errors.New(name+" was left out")))
		}
		if listed.ID == r.Head {
			return nil, s.damage(name, "is missing")
		}
		discard(r, same)
	}
	return stored, nil
}

// collect removes the data that no snapshot uses. It rewrites few packs, since holders wait meanwhile.
func (s *Server) collect(ctx context.Context, h *home) error {
	repack := "1G"
	if s.files.Free() < s.config.Reserve+1<<30 {
		repack = "0"
	}
	err := s.restic(ctx, access{home: h, pruning: true}, nil, "prune", "--max-repack-size", repack)
	if exit, ok := errors.AsType[exitError](err); ok && exit.ExitCode() == exitLocked {
		return errBusy
	}
	if err != nil {
		return errors.Join(err, s.breakExclusiveLocks(context.WithoutCancel(ctx), h.id))
	}
	return nil
}

type exitError interface {
	error
	ExitCode() int
}
