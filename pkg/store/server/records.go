package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const createTimeout = time.Minute

// Create makes a home and its repository, or fails with ErrExists. The store fills in the fields that are its
// own. With a Seed, it then copies that snapshot, makes it head and clears Seed.
func (s *Server) Create(ctx context.Context, record store.Record) (store.Record, error) {
	h, err := s.open(ctx, record.ID)
	if err != nil {
		return store.Record{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	if record, err = newRecord(clone(record), s.now()); err != nil {
		return store.Record{}, err
	}
	if record.Seed != (store.Seed{}) && !h.state.Load().exists() {
		if _, err := s.seedOf(ctx, record.Seed); err != nil {
			return store.Record{}, err
		}
	}
	if err := s.bind(ctx); err != nil {
		return store.Record{}, err
	}
	if upkeep := h.state.Load().record.Upkeep; upkeep.Released && upkeep.Erasing {
		if err := s.finishErasing(ctx, h); err != nil {
			return store.Record{}, err
		}
	}
	created, err := s.swap(ctx, h, func(r *store.Record) error {
		switch {
		case r.Revision == 0:
			*r = record
			return s.prepare(ctx, record.ID)
		case !r.Upkeep.Released:
			return store.ErrExists.Errorf("the snapshot store already has a home %s", r.ID)
		case r.Upkeep.Erasing:
			return store.ErrUnavailable.Errorf("the snapshots of an earlier move of home %s are still being erased", r.ID)
		}
		released := *r
		*r = record
		r.Snapshots, r.Upkeep = released.Snapshots, released.Upkeep
		r.Upkeep.Released = false
		return nil
	})
	if created.Seed != (store.Seed{}) {
		select {
		case s.seeds <- struct{}{}:
		default:
		}
	}
	return created, err
}

// prepare starts a repository. One that has snapshots has lost its record, and a new record would pass it off
// as an empty home.
func (s *Server) prepare(ctx context.Context, id string) error {
	stored, err := s.storedSnapshots(ctx, id)
	if err != nil {
		return err
	}
	if len(stored) > 0 {
		return store.ErrDamaged.Errorf("%s holds snapshots of home %s but not %s: restore that file from a backup, or recover the home with restic", s.files, id, recordFile(id))
	}
	return s.failure("starting a repository", s.startRepository(ctx, id))
}

// Get returns a home's record from memory, or fails with ErrNotFound.
func (s *Server) Get(ctx context.Context, id string) (store.Record, error) {
	if err := s.Load(ctx); err != nil {
		return store.Record{}, err
	}
	s.mu.Lock()
	h := s.homes[id]
	s.mu.Unlock()
	if h == nil {
		return store.Record{}, noHome(id)
	}
	st := h.state.Load()
	// After a failed write there is no telling what the backend holds, and damage may have been repaired.
	if st.readAt.IsZero() || st.damage != nil {
		var err error
		if st, err = s.fresh(ctx, h); err != nil {
			return store.Record{}, err
		}
	}
	return st.visible(id)
}

// Update changes a home's record, and writes nothing if change does not. It may call change more than once, and
// returns its error as it is. Head, Snapshots, Seed and Upkeep are the store's to change.
func (s *Server) Update(ctx context.Context, id string, change func(*store.Record) error) (store.Record, error) {
	h, err := s.open(ctx, id)
	if err != nil {
		return store.Record{}, err
	}
	return s.swap(ctx, h, func(r *store.Record) error {
		if r.Revision == 0 || r.Upkeep.Released {
			return noHome(id)
		}
		before := clone(*r)
		if err := change(r); err != nil || same(&before, r) {
			return err
		}
		return settle(&before, r)
	})
}

// Named returns the homes that a workspace of the name has or had, oldest first, deleted ones too. It fails
// while any record is damaged, since that may be the one.
func (s *Server) Named(ctx context.Context, namespace, name string) (named []store.Record, err error) {
	if err := s.Load(ctx); err != nil {
		return nil, err
	}
	for _, h := range s.allHomes() {
		if st := h.state.Load(); st.exists() && (st.record.Namespace != namespace || st.record.Name != name) {
			continue
		}
		switch record, err := s.Get(ctx, h.id); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return nil, err
		case record.Namespace == namespace && record.Name == name:
			named = append(named, record)
		}
	}
	slices.SortFunc(named, func(a, b store.Record) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return named, nil
}

// OwnedBy returns the owner's homes, deleted ones too, in no order. It leaves out any that cannot be read.
func (s *Server) OwnedBy(ctx context.Context, owner string) (owned []store.Record, err error) {
	if err := s.Load(ctx); err != nil {
		return nil, err
	}
	for _, h := range s.allHomes() {
		if h.state.Load().record.Owner != owner {
			continue
		}
		if record, err := s.Get(ctx, h.id); err == nil {
			owned = append(owned, record)
		}
	}
	return owned, nil
}

// Retention returns how long a deleted home is kept.
func (s *Server) Retention() time.Duration { return s.config.Retention }

// Discard gives up a home that only carried a move. At once its grants end, it is not found, and its id can be
// created again. Its data is erased soon, except that rescued snapshots stay for the retention time.
// A home that does not exist is no error.
func (s *Server) Discard(ctx context.Context, id string) error {
	h, err := s.open(ctx, id)
	if err != nil {
		return err
	}
	_, err = s.swap(ctx, h, func(r *store.Record) error {
		if r.Revision > 0 {
			release(r)
		}
		return nil
	})
	return err
}

// Count returns the number of homes, with those that are deleted but not yet erased.
func (s *Server) Count(ctx context.Context) (count int, err error) {
	if err := s.Load(ctx); err != nil {
		return 0, err
	}
	for _, h := range s.allHomes() {
		if _, err := s.Get(ctx, h.id); !errors.Is(err, store.ErrNotFound) {
			count++
		}
	}
	return count, nil
}
