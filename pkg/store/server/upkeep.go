package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	sweepInterval = 5 * time.Second
	// retryAfter spaces the attempts at a chore that failed or found the repository locked.
	retryAfter = 30 * time.Second
)

// errBusy is a chore that must wait for a holder.
var errBusy = errors.New("the repository is in use")

// chore is one kind of the store's own work. Each kind is done for one home at a time.
type chore struct {
	name string
	due  func(*home, *store.Record) bool
	do   func(context.Context, *home) error
	// exclusive chores wait until no holder uses the repository, and make holders wait.
	exclusive bool
	// wake, if set, starts a sweep early.
	wake    <-chan struct{}
	retryAt map[*home]time.Time
}

func (s *Server) chores() []*chore {
	return []*chore{
		{name: "clone", due: seedDue, do: s.seed, wake: s.seeds},
		{name: "erase", due: s.eraseDue, do: s.erase, exclusive: true},
		{name: "verify", due: s.verifyDue, do: s.verify},
		{name: "prune", due: s.pruneDue, do: s.prune, exclusive: true},
	}
}

// Run clones, verifies, prunes and erases homes until the context ends. Only one process may run it at a time.
func (s *Server) Run(ctx context.Context) error {
	for err := s.takeOver(ctx); err != nil; err = s.takeOver(ctx) {
		if ctx.Err() == nil {
			s.config.Log.Error(err, "The snapshot store cannot be read")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(sweepInterval):
		}
	}
	var group sync.WaitGroup
	for _, c := range s.chores() {
		group.Go(func() {
			for ctx.Err() == nil {
				s.sweep(ctx, c)
				select {
				case <-ctx.Done():
				case <-c.wake:
				case <-time.After(sweepInterval):
				}
			}
		})
	}
	group.Wait()
	return nil
}

// takeOver catches up with the process that ran before, and clears up after it.
func (s *Server) takeOver(ctx context.Context) error {
	if err := s.Load(ctx); err != nil {
		return err
	}
	if err := s.loadAll(ctx); err != nil {
		return err
	}
	for _, h := range s.allHomes() {
		if err := s.breakExclusiveLocks(ctx, h.id); err != nil && ctx.Err() == nil {
			s.config.Log.Error(err, "Could not look for a prune's lock, which will expire instead", "home", h.id)
		}
	}
	return nil
}

func (s *Server) sweep(ctx context.Context, c *chore) {
	waiting := map[*home]time.Time{}
	for _, h := range s.allHomes() {
		if s.now().Before(c.retryAt[h]) {
			waiting[h] = c.retryAt[h]
		} else if ctx.Err() == nil && !s.attempt(ctx, c, h) {
			waiting[h] = s.now().Add(retryAfter)
		}
	}
	c.retryAt = waiting
}

// attempt does the chore if it is due, and returns false if that failed.
func (s *Server) attempt(ctx context.Context, c *chore, h *home) bool {
	due := func() bool {
		st := h.state.Load()
		return st.exists() && c.due(h, &st.record)
	}
	if !due() {
		return true
	}
	ctx, ok := h.gate.begin(ctx, c.exclusive, s.now())
	if !ok {
		return true
	}
	defer h.gate.end()
	// A change before the job began did not interrupt it.
	if !due() {
		return true
	}
	err := c.do(ctx, h)
	switch log := s.config.Log.WithValues("chore", c.name, "home", h.id); {
	case err == nil:
		log.V(1).Info("Upkeep is done")
	case ctx.Err() == nil && !errors.Is(err, errBusy):
		log.Error(err, "Upkeep failed")
	}
	return err == nil
}

// amend changes a record on the store's own behalf, if it still exists.
func (s *Server) amend(ctx context.Context, h *home, change func(*store.Record) error) (store.Record, error) {
	return s.swap(ctx, h, func(r *store.Record) error {
		if r.Revision == 0 {
			return noHome(h.id)
		}
		return change(r)
	})
}

// conclude records how a chore ended, unless it was cut short, and returns its failure.
func (s *Server) conclude(ctx context.Context, h *home, failure error, stamp func(*store.Record)) error {
	if failure != nil && (ctx.Err() != nil || errors.Is(failure, errBusy)) {
		return failure
	}
	_, err := s.amend(ctx, h, func(r *store.Record) error {
		if r.Upkeep.Problem = ""; failure != nil {
			r.Upkeep.Problem = failure.Error()
		}
		stamp(r)
		return nil
	})
	return errors.Join(failure, err)
}

// passing reports whether a failure is the backend's, and says nothing about the home.
func passing(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrFull)
}

// unlocked fails with errBusy if a holder has locked the repository.
func (s *Server) unlocked(ctx context.Context, id string) error {
	locks, err := s.liveLocks(ctx, id)
	if len(locks) > 0 {
		return errBusy
	}
	return s.failure("listing locks", err)
}

func latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}
