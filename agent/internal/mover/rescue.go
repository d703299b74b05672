package mover

import (
	"context"
	"fmt"
	"log"

	"github.com/berth-project/berth/pkg/store"
)

// rescue stores the files beside head. If it cannot read them all it stores the rest, and fails, so that
// they are neither replaced nor erased. It needs the lock.
func (m *mover) rescue(ctx context.Context, f facts, inUse bool) error {
	// Only a complete snapshot would add to a partial one of the same files.
	again := f.marker.Partial && f.untouched && f.baseStored()
	taken, err := m.capture(ctx, f, captureMode{inUse: inUse, unreadable: !again})
	if err != nil && again {
		return partlyRescued(f.marker.Base, err)
	}
	if err != nil {
		return err
	}
	id := taken.commit.Snapshot
	if _, err := m.store.Rescue(ctx, taken.commit); err != nil {
		return fmt.Errorf("storing the rescued snapshot %s: %w", id.Short(), err)
	}
	log.Printf("Rescued unsaved changes as snapshot %s", id.Short())
	m.board.update(func(s *Status) { s.Rescued = id })
	taken.marker.Behind = true
	if err := m.volume.writeMarker(taken.marker); err != nil || taken.missed == nil {
		return err
	}
	return partlyRescued(id, taken.missed)
}

func partlyRescued(id store.SnapshotID, cause error) error {
	return stuck(fmt.Errorf("the rescued snapshot %s lacks some files, so this copy is kept: %w", id.Short(), cause))
}

// giveWay is for an Active copy's files that may not replace head. The next start restores head over them.
func (m *mover) giveWay(ctx context.Context, f facts, inUse bool) error {
	if f.unsaved() {
		return m.rescue(ctx, f, inUse)
	}
	f.marker.Behind = true
	return m.volume.writeMarker(f.marker)
}
