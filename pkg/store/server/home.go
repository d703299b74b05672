package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
)

const (
	// freshFor is how long a record in memory is trusted to say who may do what.
	freshFor     = 10 * time.Second
	swapAttempts = 16
)

// home is what the server remembers of one id.
type home struct {
	id string
	// writing is held while the record is read from or written to the backend.
	writing sync.Mutex
	state   atomic.Pointer[state]
	gate    gate
	// uploaded is true if files were added since this process last pruned the home.
	uploaded atomic.Bool
}

// state is a record as the backend last had it. It is never changed, only replaced.
type state struct {
	// record has revision 0 if there is none, or if it is damaged.
	record   store.Record
	damage   error
	version  files.Version
	readAt   time.Time
	replaced chan struct{}
}

func (st *state) exists() bool { return st.record.Revision > 0 }

// visible returns the record, unless it is missing, damaged or released.
func (st *state) visible(id string) (store.Record, error) {
	if st.damage != nil {
		return store.Record{}, st.damage
	}
	if !st.exists() || st.record.Upkeep.Released {
		return store.Record{}, noHome(id)
	}
	return clone(st.record), nil
}

func noHome(id string) error {
	return store.ErrNotFound.Errorf("the snapshot store has no home %.80q", id)
}

func clone(record store.Record) store.Record {
	record.Spec = slices.Clone(record.Spec)
	record.Retired = slices.Clone(record.Retired)
	record.Snapshots = slices.Clone(record.Snapshots)
	record.Upkeep.Discarded = slices.Clone(record.Upkeep.Discarded)
	return record
}

// home returns the entry for a valid id, and makes it if need be.
func (s *Server) home(id string) *home {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.homes[id]
	if h == nil {
		h = &home{id: id}
		h.state.Store(&state{replaced: make(chan struct{})})
		s.homes[id] = h
	}
	return h
}

func (s *Server) allHomes() []*home {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.homes))
}

// open is home for an id from outside.
func (s *Server) open(ctx context.Context, id string) (*home, error) {
	if !store.ValidID(id) {
		return nil, store.ErrInvalid.Errorf("%.80q is not a home's id: up to 63 lower-case letters, digits and dashes", id)
	}
	if err := s.Load(ctx); err != nil {
		return nil, err
	}
	return s.home(id), nil
}

// replace publishes a state. The caller holds h.writing.
func (s *Server) replace(h *home, next state) *state {
	next.replaced = make(chan struct{})
	previous := h.state.Swap(&next)
	close(previous.replaced)
	if previous.version == next.version {
		return &next
	}
	if needsRepository(&previous.record, &next.record) {
		h.gate.interrupt()
	}
	if next.exists() {
		s.announce(next.record)
	} else if previous.exists() {
		s.announce(previous.record)
	}
	return &next
}

// fresh returns the home's state, from the backend if the one in memory is old.
func (s *Server) fresh(ctx context.Context, h *home) (*state, error) {
	if st := h.state.Load(); time.Since(st.readAt) < freshFor {
		return st, nil
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	return s.freshLocked(ctx, h)
}

func (s *Server) freshLocked(ctx context.Context, h *home) (*state, error) {
	if st := h.state.Load(); time.Since(st.readAt) < freshFor {
		return st, nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	content, version, err := s.files.Load(ctx, recordFile(h.id))
	next := state{version: version, readAt: time.Now()}
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, s.failure("reading "+recordFile(h.id), err)
	default:
		next.record, next.damage = s.decode(h.id, content)
	}
	return s.replace(h, next), nil
}

func (s *Server) decode(id string, content []byte) (record store.Record, err error) {
	switch err := json.Unmarshal(content, &record); {
	case record.Format > store.Format:
		return store.Record{}, store.ErrDamaged.Errorf("%s in %s was written by a later release of Berth, in format %d: upgrade", recordFile(id), s.files, record.Format)
	case err != nil || record.ID != id || record.Revision < 1:
		return store.Record{}, store.ErrDamaged.Errorf("%s in %s cannot be read: restore it from a backup, or move it away and recover the home with restic", recordFile(id), s.files)
	}
	return record, nil
}

// swap is the one way in which a record is written. If there is none, change is given one with revision 0.
func (s *Server) swap(ctx context.Context, h *home, change func(*store.Record) error) (store.Record, error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	for range swapAttempts {
		st, err := s.freshLocked(ctx, h)
		if err != nil {
			return store.Record{}, err
		}
		if st.damage != nil {
			return store.Record{}, st.damage
		}
		next := clone(st.record)
		if err := change(&next); err != nil {
			return store.Record{}, err
		}
		if same(&st.record, &next) {
			return clone(st.record), nil
		}
		next.Format, next.Revision = store.Format, st.record.Revision+1
		if err := s.write(ctx, h, st, next); !errors.Is(err, files.ErrChanged) {
			if err != nil {
				return store.Record{}, s.failure("writing "+recordFile(h.id), err)
			}
			return clone(next), nil
		}
	}
	return store.Record{}, store.ErrUnavailable.Errorf("another process keeps changing %s in %s", recordFile(h.id), s.files)
}

func (s *Server) write(ctx context.Context, h *home, st *state, record store.Record) error {
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	// A caller that gives up must not leave it unknown whether the write happened.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	version, err := s.files.Swap(ctx, recordFile(h.id), append(content, '\n'), st.version)
	if err != nil {
		s.replace(h, state{record: st.record, version: st.version}) // no longer fresh
		return err
	}
	s.replace(h, state{record: clone(record), version: version, readAt: time.Now()})
	return nil
}

// same compares values as they would be stored.
func same[T any](a, b *T) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
