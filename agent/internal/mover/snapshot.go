package mover

import (
	"cmp"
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

// captured is a snapshot that the record does not list yet.
type captured struct {
	commit store.Commit
	// marker is true once it does.
	marker marker
	// missed says what could not be read.
	missed error
}

// captureMode says what a snapshot has to put up with.
type captureMode struct{ inUse, unreadable bool }

// capture stores the files as a snapshot. It needs the lock.
func (m *mover) capture(ctx context.Context, f facts, mode captureMode) (captured, error) {
	m.board.enter(PhaseSaving)
	survey, from, err := m.surveyAfresh(ctx, f.marker.Window)
	if err == nil && !mode.unreadable {
		err = unreadable(&survey)
	}
	if err != nil {
		return captured{}, err
	}
	parent := f.marker.Base
	if !f.baseStored() || len(survey.Doubtful) > 0 {
		parent = ""
	}
	// Flushing makes the next write to a mapped page show in its file's times.
	if mode.inUse {
		if err := m.volume.Flush(survey.Recent); err != nil {
			return captured{}, err
		}
	}
	roots, err := m.volume.Roots()
	if err != nil {
		return captured{}, err
	}
	commit, err := m.backup(ctx, m.volume.Tree, roots, parent)
	if err != nil && (!mode.unreadable || commit.Snapshot == "") {
		return captured{}, err
	}
	missed, mark := cmp.Or(survey.Unreadable, err), f.marker
	mark.Epoch, mark.Succeeds = cmp.Or(mark.Epoch, m.Epoch), nil
	mark.Base, mark.Digest, mark.Window, mark.Taken, mark.Partial = commit.Snapshot, survey.Digest, files.Window{From: from}, true, missed != nil
	if mode.inUse {
		mark.Window.To, err = m.volume.now()
	} else if survey, err = m.volume.Survey(ctx, mark.Window); err == nil && (survey.Digest != mark.Digest || !mark.Partial && !survey.Matches(mark.Digest)) {
		err = errInUse
	}
	return captured{commit: commit, marker: mark, missed: missed}, err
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
			return survey, from, nil //nolint:nilerr // The survey carries what could not be read.
		}
		m.volume.Touch(survey.Doubtful)
	}
}

// commit makes the files head. If they are head already, it only says so. It needs the lock, and files that may replace head.
func (m *mover) commit(ctx context.Context, f facts, reason store.Reason) error {
	if f.role != store.RoleActive {
		return m.notActive()
	}
	head, _ := f.record.Snapshot(f.record.Head)
	commit, mark := store.Commit{Snapshot: head.ID, Size: head.Size, Files: head.Files}, f.marker
	inUse := reason == store.ReasonInterval || reason == store.ReasonRequested
	// restic must read restored files once. A request is how a move begins, so that is done now and not at the stop.
	if !f.holdsHead() || reason == store.ReasonRequested && !mark.Taken {
		taken, err := m.capture(ctx, f, captureMode{inUse: inUse})
		if err == nil && f.marker.Started {
			err = m.volume.writeMarker(f.marker.offering(taken.commit.Snapshot, head.ID))
		}
		if err != nil {
			return err
		}
		commit, mark = taken.commit, taken.marker
	}
	commit.Parent, commit.Reason, commit.Answers, commit.Volume = head.ID, reason, f.record.Request, mark.Volume
	if reason == store.ReasonRestored {
		commit.Restored = f.record.Restore
	}
	record, err := m.store.Commit(ctx, commit)
	if err != nil {
		return fmt.Errorf("committing snapshot %s: %w", commit.Snapshot.Short(), err)
	}
	log.Printf("Committed snapshot %s (%s): %d files, %s", commit.Snapshot.Short(), reason, commit.Files, amount(commit.Size))
	head, _ = record.Snapshot(commit.Snapshot)
	mark.BaseTime, mark.Behind = head.Time, false
	if err := m.volume.writeMarker(mark); err != nil {
		return err
	}
	m.board.update(func(s *Status) { s.Holds = commit.Snapshot })
	return nil
}

func (m *mover) notActive() error {
	return store.ErrForbidden.Errorf("the store does not have epoch %d as the home's active copy", m.Epoch)
}
