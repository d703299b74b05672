package mover

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/internal/mover/files"
	"github.com/berth-project/berth/agent/internal/mover/repository"
	"github.com/berth-project/berth/pkg/store"
)

// smallTransfer is the size up to which a first restore does not wait for its turn.
const smallTransfer = 64 << 20

// restore is one attempt of TaskRestore. It returns nil once the workspace may start.
func (m *mover) restore(ctx context.Context) error {
	if mark, err := m.marker(); err != nil || mark.runsIn(m.Epoch) {
		return err
	}
	for {
		var took step
		var seen *store.Record
		err := m.locked(ctx, func(f facts) error {
			if f.role != store.RoleActive && f.role != store.RoleIncoming {
				return store.ErrForbidden.Errorf("the store has epoch %d as neither the home's active copy nor a move's target", m.Epoch)
			}
			took, seen = nextStep(f), f.record
			if f.marker.runsIn(m.Epoch) { // started by another mover, while this one waited for the lock
				took = stepStart
				return nil
			}
			return m.take(ctx, took, f)
		})
		if err != nil || took == stepStart {
			return err
		}
		m.succeeded()
		for revision := seen.Revision; took == stepFollow && seen.Revision == revision; {
			if seen, _, err = m.record(ctx, revision); err != nil {
				return err
			}
		}
	}
}

func (m *mover) take(ctx context.Context, next step, f facts) error {
	switch next {
	case stepFollow:
		m.board.update(func(s *Status) {
			if s.Phase = PhaseFollowing; f.holdsHead() {
				s.Holds = f.record.Head
			}
		})
		return nil
	case stepStart:
		head, _ := f.record.Snapshot(f.record.Head)
		return m.volume.writeMarker(f.marker.starting(m.Epoch, head, time.Now()))
	case stepAdopt:
		return m.adopt(ctx)
	case stepRescue:
		return m.rescue(ctx, f, false)
	case stepSavePresent:
		return m.commit(ctx, f, store.ReasonBeforeRestore)
	case stepApplyHead:
		return m.applyHead(ctx, f)
	case stepApplyRestore:
		return m.applyRestore(ctx, f)
	default:
		return stuck(errors.New("the files here are half restored or may be out of date, and the store no longer has a snapshot of the home; ask the hub's admin to bring the store back"))
	}
}

// adopt commits CopyFrom as the first snapshot, which is then restored like any other.
func (m *mover) adopt(ctx context.Context) error {
	source, err := openVolume(m.CopyFrom, m.Home, m.Exclude)
	if err != nil {
		return stuck(err)
	}
	if info, err := os.Lstat(filepath.Join(source.Dir, files.Home)); err != nil || !info.IsDir() {
		return stuck(fmt.Errorf("the files to copy are not mounted at %s", filepath.Join(m.CopyFrom, files.Home)))
	}
	survey, err := source.Survey(ctx, files.Window{})
	if err := errors.Join(err, unreadable(&survey)); err != nil {
		return err
	}
	if err := m.takeTurn(ctx); err != nil { // with the lock, which nothing else wants before the first start
		return err
	}
	m.board.enter(PhaseSaving)
	commit, err := m.backup(ctx, source.Tree, []string{files.Home}, "")
	if err != nil {
		return err
	}
	commit.Reason = store.ReasonAdopted
	_, err = m.store.Commit(ctx, commit)
	return err
}

func (m *mover) load(ctx context.Context, id store.SnapshotID) (root *repository.Node, err error) {
	if m.store.repo == nil {
		m.store.repo, err = repository.Open(ctx, m.store.Client, m.store.grant.Password)
	}
	if err == nil {
		root, err = m.store.repo.Load(ctx, id)
	}
	if err != nil {
		return nil, fmt.Errorf("reading snapshot %s: %w", id.Short(), err)
	}
	return root, nil
}

func (m *mover) applyHead(ctx context.Context, f facts) error {
	// Only a first restore queues: what follows one may be a move's last step.
	head, _ := f.record.Snapshot(f.record.Head)
	if head.Size > smallTransfer && f.marker.Base == "" && m.board.get().Phase != PhaseSaving {
		if err := m.takeTurn(ctx); err != nil {
			return err
		}
	}
	m.board.enter(PhaseRestoring)
	want, err := m.load(ctx, f.record.Head)
	if err != nil {
		return err
	}
	if err := m.apply(ctx, f, want); err != nil {
		return fmt.Errorf("restoring snapshot %s: %w", f.record.Head.Short(), err)
	}
	from, err := m.volume.tick(ctx)
	if err != nil {
		return err
	}
	survey, err := m.volume.Survey(ctx, files.Window{})
	if err != nil {
		return err
	}
	if err := m.volume.writeMarker(marker{Epoch: m.Epoch, Base: head.ID, BaseTime: head.Time, Digest: survey.Digest, Window: files.Window{From: from}}); err != nil {
		return err
	}
	log.Printf("Restored snapshot %s", f.record.Head.Short())
	m.board.update(func(s *Status) { s.Holds = f.record.Head })
	m.restored, err = m.volume.readMarker()
	return err
}

// applyRestore puts the record's Restore on top of head, and commits the result.
func (m *mover) applyRestore(ctx context.Context, f facts) error {
	m.board.enter(PhaseRestoring)
	asked := f.record.Restore
	want, err := m.load(ctx, asked.Snapshot)
	if err != nil {
		return err
	}
	if asked.Path != "" {
		head, err := m.load(ctx, f.record.Head)
		if err != nil {
			return err
		}
		name := path.Join(files.Home, asked.Path)
		if want = head.Graft(want, strings.Split(name, "/")); want == nil {
			return stuck(fmt.Errorf("snapshot %s has no %q; the path must be relative to the home", asked.Snapshot.Short(), asked.Path))
		}
	}
	if err := m.apply(ctx, f, want); err != nil {
		return fmt.Errorf("restoring snapshot %s: %w", asked.Snapshot.Short(), err)
	}
	f.marker.Epoch, f.marker.Started, f.clean = m.Epoch, false, false
	return m.commit(ctx, f, store.ReasonRestored)
}

// apply makes the files equal to want, and leaves the marker unfinished. Until all that is needed has
// arrived, it changes nothing.
func (m *mover) apply(ctx context.Context, f facts, want *repository.Node) error {
	var have *repository.Node
	if f.baseStored() && f.clean {
		have, _ = m.load(ctx, f.marker.Base) // without it, the files are hashed
	}
	plan, err := m.volume.Plan(ctx, m.store.repo, want, have)
	if err != nil {
		return err
	}
	staging := m.volume.state("staging")
	err = plan.Stage(ctx, staging, func(written int64) {
		m.board.progress(func() string { return amount(written) + " of " + amount(plan.Bytes) + " restored" })
	})
	if outOfRoom(err) {
		err = fmt.Errorf("%w; it needs room for %s of new and changed files", err, amount(plan.Bytes))
	}
	if err != nil {
		if isStuck(err) { // the workspace may go on with the files that it has, and need the room
			_ = os.RemoveAll(staging)
		}
		return err
	}
	if err := m.volume.writeMarker(marker{Epoch: m.Epoch, Base: f.marker.Base}); err != nil {
		return err
	}
	return plan.Apply(staging)
}
