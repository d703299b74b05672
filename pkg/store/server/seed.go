package server

import (
	"context"
	"fmt"

	"github.com/berth-project/berth/pkg/store"
)

func seedDue(_ *home, r *store.Record) bool { return r.Seed != store.Seed{} && !r.Deleted() }

// seedOf returns the snapshot that a seed names.
func (s *Server) seedOf(ctx context.Context, seed store.Seed) (store.Snapshot, error) {
	source, err := s.Get(ctx, seed.Home)
	if err != nil {
		return store.Snapshot{}, err
	}
	snapshot, listed := source.Snapshot(seed.Snapshot)
	if !listed || source.Upkeep.Erasing {
		return snapshot, store.ErrNotFound.Errorf("home %s has no snapshot %.64q to clone", seed.Home, seed.Snapshot)
	}
	return snapshot, nil
}

// seed copies one snapshot under the new home's own key, so the clone learns nothing else of its source.
func (s *Server) seed(ctx context.Context, h *home) error {
	seed := h.state.Load().record.Seed
	snapshot, err := s.copySnapshot(ctx, h, seed)
	return s.conclude(ctx, h, err, func(r *store.Record) {
		if err == nil && r.Seed == seed {
			r.Snapshots = append(r.Snapshots, snapshot)
			r.Head, r.Seed = snapshot.ID, store.Seed{}
		}
	})
}

func (s *Server) copySnapshot(ctx context.Context, h *home, seed store.Seed) (store.Snapshot, error) {
	original, err := s.seedOf(ctx, seed)
	if err != nil {
		return store.Snapshot{}, err
	}
	source := s.home(seed.Home)
	if err := source.gate.enter(ctx); err != nil {
		return store.Snapshot{}, errBusy
	}
	defer func() { source.gate.leave(s.now()) }()
	// restic skips a snapshot that an interrupted attempt has copied.
	if err := s.restic(ctx, access{home: h}, source, "copy", "--no-lock", string(seed.Snapshot)); err != nil {
		return store.Snapshot{}, err
	}
	stored, err := s.storedSnapshots(ctx, h.id)
	if err != nil {
		return store.Snapshot{}, err
	}
	if len(stored) != 1 {
		return store.Snapshot{}, fmt.Errorf("copying snapshot %s of home %s gave %d snapshots", seed.Snapshot.Short(), seed.Home, len(stored))
	}
	return store.Snapshot{ID: stored[0].ID, Time: s.now(), Size: original.Size, Files: original.Files, Reason: store.ReasonCloned}, nil
}
