package mover

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

// watch takes snapshots of files that are in use, until the context ends.
func (m *mover) watch(ctx context.Context) {
	fresh := func() {}
	if m.Interval > 0 {
		stale := time.AfterFunc(2*m.Interval, func() { m.board.update(func(s *Status) { s.Stale = true }) })
		defer stale.Stop()
		fresh = func() { stale.Reset(2 * m.Interval) }
	}
	for m.awaitCause(ctx) == nil && m.persist(ctx, m.snapshot) == nil {
		fresh()
		m.board.update(func(s *Status) { s.Phase, s.Stale = PhaseIdle, false })
		debug.FreeOSMemory()
	}
}

// awaitCause returns when the interval has passed, or the record has a request.
func (m *mover) awaitCause(ctx context.Context) error {
	waiting := ctx
	if m.Interval > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, m.Interval)
		defer cancel()
	}
	for revision := int64(0); waiting.Err() == nil; {
		record, role, err := m.record(waiting, revision)
		switch {
		case err == nil && record.Request != "" && role == store.RoleActive:
			return nil
		case err == nil:
			revision = record.Revision
			m.succeeded()
		case m.Interval == 0: // no snapshot would ever come to show the problem
			revision, _ = 0, m.failed(waiting, err)
		default:
			revision, _ = 0, m.pause(waiting, maxPause)
		}
	}
	return ctx.Err()
}

// snapshot is one attempt to save files that are in use.
func (m *mover) snapshot(ctx context.Context) error {
	f, err := m.look(ctx)
	if err != nil {
		return err
	}
	if !f.marker.startedIn(m.Epoch) {
		return errNotRestored
	}
	f.record, f.role, err = m.record(ctx, 0)
	switch {
	case err != nil && f.clean, err == nil && f.holdsHead() && f.record.Request == "":
		return nil
	case err != nil:
		return err
	case f.role != store.RoleActive:
		return m.notActive()
	}
	if err := m.takeTurn(ctx); err != nil {
		return err
	}
	return m.locked(ctx, func(f facts) error {
		switch {
		case !f.marker.startedIn(m.Epoch):
			return errNotRestored
		case f.role == store.RoleActive && !f.newest():
			if f.marker.Behind { // a copy has few rescues, so the next is left for the stop
				return errBehind
			}
			return cmp.Or(m.giveWay(ctx, f, true), errBehind)
		case f.record.Request != "":
			return m.commit(ctx, f, store.ReasonRequested)
		default:
			return m.commit(ctx, f, store.ReasonInterval)
		}
	})
}

var (
	errNotRestored = errors.New("no snapshot is taken, since the files are not completely restored")
	errBehind      = stuck(errors.New("no snapshot is taken, since the store has a later one that is not of these files; " +
		"pause and resume the workspace to go on from that, and to keep the changes here as a rescued snapshot"))
)
