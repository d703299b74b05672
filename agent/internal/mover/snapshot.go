package mover

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/berth-project/berth/agent/internal/mover/files"
	"github.com/berth-project/berth/pkg/store"
)

var errInUse = errors.New("the files changed while they were saved, although the workspace should have stopped")

func unreadable(survey *files.Survey) error {
	if survey.Unreadable == nil {
		return nil
	}
	return stuck(fmt.Errorf("%w; a snapshot must be complete, so make it readable, remove it or exclude it", survey.Unreadable))
}

// capture stores the files as a snapshot, and returns the marker that is true once the record lists it.
// It needs the lock.
func (m *mover) capture(ctx context.Context, record *store.Record, mark marker, inUse bool) (store.Commit, marker, error) {
	m.board.enter(PhaseSaving)
	survey, from, err := m.surveyAfresh(ctx, mark.Window)
	if err != nil {
		return store.Commit{}, mark, err
	}
	parent := mark.Base
	if _, stored := record.Snapshot(parent); !stored || len(survey.Doubtful) > 0 {
		parent = ""
	}
	// Flushing makes the next write to a mapped page show in its file's times.
	if inUse {
		if err := m.volume.Flush(survey.Recent); err != nil {
			return store.Commit{}, mark, err
		}
	}
	roots, err := m.volume.Roots()
	if err != nil {
		return store.Commit{}, mark, err
	}
	commit, err := m.backup(ctx, m.volume.Tree, roots, parent)
	if err != nil {
		return commit, mark, err
	}
	mark.Base, mark.Digest, mark.Window, mark.Taken = commit.Snapshot, survey.Digest, files.Window{From: from}, true
	if inUse {
		mark.Window.To, err = m.volume.now()
	} else if survey, err = m.volume.Survey(ctx, mark.Window); err == nil && !survey.Matches(mark.Digest) {
		err = errInUse
	}
	return commit, mark, err
}

// surveyAfresh also makes restic read again the files that the last snapshot may have caught half way.
func (m *mover) surveyAfresh(ctx context.Context, window files.Window) (survey files.Survey, from int64, err error) {
	for touched := false; ; touched = true {
		if from, err = m.volume.tick(ctx); err != nil {
			return survey, 0, err
		}
		if survey, err = m.volume.Survey(ctx, window); err != nil {
			return survey, 0, err
		}
		if touched || len(survey.Doubtful) == 0 || survey.Unreadable != nil {
			return survey, from, unreadable(&survey)
		}
		m.volume.Touch(survey.Doubtful)
	}
}

// commit makes the files head. If they are head already, it only says so. It needs the lock.
func (m *mover) commit(ctx context.Context, f facts, reason store.Reason) error {
	if f.role != store.RoleActive {
		return m.notActive()
	}
	head, _ := f.record.Snapshot(f.record.Head)
	commit, mark := store.Commit{Snapshot: head.ID, Size: head.Size, Files: head.Files}, f.marker
	inUse := reason == store.ReasonInterval || reason == store.ReasonRequested
	// restic must read restored files once. A request is how a move begins, so that is done now and not at the stop.
	if !f.holdsHead() || reason == store.ReasonRequested && !mark.Taken {
		var err error
		if commit, mark, err = m.capture(ctx, f.record, mark, inUse); err != nil {
			return err
		}
	}
	commit.Parent, commit.Reason, commit.Answers = f.record.Head, reason, f.record.Request
	if reason == store.ReasonRestored {
		commit.Restored = f.record.Restore
	}
	if _, err := m.store.Commit(ctx, commit); err != nil {
		return fmt.Errorf("committing snapshot %s: %w", commit.Snapshot.Short(), err)
	}
	log.Printf("Committed snapshot %s (%s): %d files, %s", commit.Snapshot.Short(), reason, commit.Files, amount(commit.Size))
	mark.Rescued = false
	if err := m.volume.writeMarker(mark); err != nil {
		return err
	}
	m.board.update(func(s *Status) { s.Holds = commit.Snapshot })
	return nil
}

func (m *mover) notActive() error {
	return store.ErrForbidden.Errorf("the store does not have epoch %d as the home's active copy", m.Epoch)
}

// rescue stores the files beside head. It needs the lock.
func (m *mover) rescue(ctx context.Context, f facts) error {
	commit, mark, err := m.capture(ctx, f.record, f.marker, false)
	if err != nil {
		return err
	}
	if _, err := m.store.Rescue(ctx, commit); err != nil {
		return fmt.Errorf("storing the rescued snapshot %s: %w", commit.Snapshot.Short(), err)
	}
	log.Printf("Rescued unsaved changes as snapshot %s", commit.Snapshot.Short())
	m.board.update(func(s *Status) { s.Rescued = commit.Snapshot })
	if !mark.exists() {
		mark.Epoch = m.Epoch
	}
	mark.Rescued = true
	return m.volume.writeMarker(mark)
}
