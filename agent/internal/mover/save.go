package mover

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/berth-project/berth/pkg/store"
)

// locked calls work with the volume locked, and with what is then true of it.
func (m *mover) locked(ctx context.Context, work func(facts) error) error {
	unlock, err := m.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	// The record comes first: a snapshot answers only a request that was made before the files were looked at.
	record, role, err := m.record(ctx, 0)
	if err != nil {
		return err
	}
	f, err := m.look(ctx)
	if err != nil {
		return err
	}
	f.record, f.role = record, role
	return work(f)
}

func (m *mover) lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = m.volume.lock(ctx, func() {
		m.board.update(func(s *Status) { s.Progress = "waiting for another snapshot or restore of this home" })
	})
	if err != nil {
		return nil, err
	}
	if err := m.volume.makeHome(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// look returns the facts that are on the volume.
func (m *mover) look(ctx context.Context) (facts, error) {
	mark, err := m.marker()
	if err != nil {
		return facts{}, err
	}
	if err := m.rereadExclude(); err != nil {
		return facts{}, err
	}
	f := facts{marker: mark, authoritative: m.Authoritative, canAdopt: m.CopyFrom != ""}
	if mark.exists() && reflect.DeepEqual(mark, m.restored) { // nothing else runs beside a restore
		f.clean = true
		return f, nil
	}
	survey, err := m.volume.Survey(ctx, mark.Window)
	f.clean, f.untouched = survey.Matches(mark.Digest) && !mark.Partial, survey.Digest == mark.Digest
	f.empty = survey.Entries == 0 && survey.Unreadable == nil
	return f, err
}

func (m *mover) marker() (marker, error) {
	mark, err := m.volume.readMarker()
	switch {
	case err != nil:
		return mark, err
	// A half-restored tree of this very epoch is nobody's truth.
	case m.Authoritative && (mark.Epoch != m.Epoch || !mark.unfinished()):
		mark.Epoch, mark.Started = m.Epoch, true
	case mark.Epoch > m.Epoch:
		return mark, stuck(fmt.Errorf("the files belong to epoch %d, which is later than this pod's %d", mark.Epoch, m.Epoch))
	}
	return mark, nil
}

// save is one attempt of TaskSave.
func (m *mover) save(ctx context.Context) error {
	m.board.enter(PhaseSaving)
	return m.locked(ctx, func(f facts) error {
		switch {
		case f.role == store.RoleRetired && m.Transient && f.unsaved():
			return m.rescue(ctx, f, false)
		case f.role != store.RoleActive:
			return m.notActive()
		case f.newest(), f.worked() && f.record.Head == "":
			return m.commit(ctx, f, store.ReasonFinal)
		case f.worked():
			return m.giveWay(ctx, f, false)
		case f.holdsHead():
			m.board.update(func(s *Status) { s.Holds = f.record.Head })
		}
		return nil
	})
}

// saveAtExit gives up where trying again is pointless, so as not to hold up the pod's end.
func (m *mover) saveAtExit(ctx context.Context) error {
	for {
		err := m.save(ctx)
		if err == nil {
			m.succeeded()
			return nil
		}
		if isStuck(err) || errors.Is(err, store.ErrForbidden) || errors.Is(err, store.ErrNotHolder) {
			m.report(err)
			return err
		}
		if err := m.failed(ctx, err); err != nil {
			return err
		}
	}
}

// retire is one attempt of TaskRescue. Even unchanged files need the store, which may have lost their snapshot.
func (m *mover) retire(ctx context.Context) error {
	f, err := m.look(ctx)
	if err != nil || !f.worked() {
		return err
	}
	if f.record, _, err = m.record(ctx, 0); err != nil || !f.unsaved() {
		return err
	}
	if err := m.takeTurn(ctx); err != nil {
		return err
	}
	return m.locked(ctx, func(f facts) error {
		if !f.unsaved() {
			return nil
		}
		return m.rescue(ctx, f, false)
	})
}

// takeTurn must not be called with the lock once the workspace may have run, or a final snapshot would wait in the queue too.
func (m *mover) takeTurn(ctx context.Context) error {
	if !m.TakeTurns {
		return nil
	}
	return m.board.queue(ctx)
}
