package mover

import (
	"github.com/berth-project/berth/agent/internal/mover/files"
	"github.com/berth-project/berth/pkg/store"
)

const markerFormat = 1

// marker says what the files on a volume are. The zero marker stands for none: nothing is known of them.
type marker struct {
	Format int    `json:"format"`
	Home   string `json:"home"`
	Epoch  int64  `json:"epoch"`
	// Started is true once the files were handed to the workspace, in Epoch. Until then, and while a restore
	// changes them, they hold nothing that the store lacks.
	Started bool `json:"started,omitempty"`

	// Base is the snapshot that the files were last saved as or restored from, and Digest their survey's at
	// the time. Comparing that tells a clean stop from any other, with nothing to write at a start or a stop.
	Base   store.SnapshotID `json:"base,omitempty"`
	Digest string           `json:"digest,omitempty"`
	Window files.Window     `json:"window,omitzero"`
	// Taken is true if Base was taken from these very files, so that restic can tell which have changed.
	Taken bool `json:"taken,omitempty"`
	// Rescued is true if Base is a rescue: the home has gone on without these files.
	Rescued bool `json:"rescued,omitempty"`
}

func (m marker) exists() bool { return m.Epoch != 0 }

func (m marker) startedIn(epoch int64) bool { return m.Started && m.Epoch == epoch }

// unfinished is true if a restore has begun to change the files, and has not ended.
func (m marker) unfinished() bool { return m.exists() && !m.Started && m.Digest == "" }

// facts is all that a decision about the files depends on.
type facts struct {
	marker marker
	// clean is true if the files are the marker's Base, and empty if there are none.
	clean, empty bool
	record       *store.Record
	role         store.Role
	// canAdopt is true if there is a directory to copy the first snapshot from.
	canAdopt bool
}

// worked is true if the files may hold someone's work.
func (f facts) worked() bool { return f.marker.Started || !f.marker.exists() && !f.empty }

// unsaved is true if the files may hold work that the store lacks.
func (f facts) unsaved() bool {
	_, stored := f.record.Snapshot(f.marker.Base)
	return f.worked() && (!f.clean || !stored)
}

// newest is true if the workspace last ran on these files, and no other copy has committed since.
func (f facts) newest() bool {
	head, _ := f.record.Snapshot(f.record.Head)
	return f.marker.Started && !f.marker.Rescued && (f.marker.Base == f.record.Head || head.Epoch == f.marker.Epoch)
}

func (f facts) holdsHead() bool { return f.clean && f.marker.Base == f.record.Head }

// step is what a restore does next.
type step string

const (
	stepFollow        step = "follow"
	stepStart         step = "start"
	stepAdopt         step = "adopt"
	stepRescue        step = "rescue"
	stepSavePresent   step = "save the present"
	stepApplyHead     step = "apply head"
	stepApplyRestore  step = "apply the record's restore"
	stepRefuseMissing step = "refuse"
)

// nextStep is for an Active or Incoming copy that has not started in its epoch.
func nextStep(f facts) step {
	active, noHead, asked := f.role == store.RoleActive, f.record.Head == "", f.record.Restore != store.Restore{}
	for _, rule := range []struct {
		matches bool
		step    step
	}{
		{noHead && !active, stepFollow},
		{noHead && f.marker.unfinished(), stepRefuseMissing},
		{noHead && f.canAdopt && !f.marker.Started, stepAdopt},
		{noHead, stepStart},
		{active && f.newest() && !asked, stepStart},
		{active && f.newest() && !f.holdsHead(), stepSavePresent},
		{f.unsaved(), stepRescue},
		{active && asked, stepApplyRestore},
		{!f.holdsHead(), stepApplyHead},
		{active, stepStart},
	} {
		if rule.matches {
			return rule.step
		}
	}
	return stepFollow
}
