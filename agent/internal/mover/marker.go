package mover

import (
	"slices"
	"time"

	"github.com/berth-project/berth/agent/internal/mover/files"
	"github.com/berth-project/berth/pkg/store"
)

const (
	markerFormat = 1
	// maxOffered bounds the commits whose outcome a marker leaves open.
	maxOffered = 8
)

// marker says what the files on a volume are. The zero marker stands for none: nothing is known of them.
type marker struct {
	Format int    `json:"format"`
	Home   string `json:"home"`
	Epoch  int64  `json:"epoch"`
	// Started is true once the files were handed to the workspace, in Epoch. Until then, and while a restore
	// changes them, they hold nothing that the store lacks.
	Started bool `json:"started,omitempty"`
	// Volume numbers the files when they first start, above the volume that committed head. An epoch has more than one
	// if a claim or an emptyDir was made anew, and the earlier one's pod may still run on a node that is cut off.
	Volume int64 `json:"volume,omitempty"`
	// BeganEmpty is true if they first started from no snapshot.
	BeganEmpty bool `json:"beganEmpty,omitempty"`

	// Base is the snapshot that the files were last saved as or restored from, and Digest their survey's at
	// the time. Comparing that tells a clean stop from any other, with nothing to write at a start or a stop.
	Base   store.SnapshotID `json:"base,omitempty"`
	Digest string           `json:"digest,omitempty"`
	Window files.Window     `json:"window,omitzero"`
	// BaseTime is when Base was committed, by the store's clock. The store may drop Base.
	BaseTime time.Time `json:"baseTime,omitzero"`
	// Taken is true if Base was taken from these very files, so that restic can tell which have changed.
	Taken bool `json:"taken,omitempty"`
	// Partial is true if Base is a rescue that lacks files which could not be read.
	Partial bool `json:"partial,omitempty"`

	// Succeeds lists further snapshots that the files may replace as head: above all their own, whose
	// commit may have arrived although its answer did not.
	Succeeds []store.SnapshotID `json:"succeeds,omitempty"`
	// Behind is true once the home is known to have gone on without these files.
	Behind bool `json:"behind,omitempty"`
}

func (m marker) exists() bool { return m.Epoch != 0 }

func (m marker) startedIn(epoch int64) bool { return m.Started && m.Epoch == epoch }

// runsIn is true if the files may start in the epoch without a look at the store.
func (m marker) runsIn(epoch int64) bool { return m.startedIn(epoch) && !m.Behind }

// offering returns the marker that holds while a commit of the snapshot over head is under way.
func (m marker) offering(snapshot, head store.SnapshotID) marker {
	earlier := slices.DeleteFunc(slices.Clone(m.Succeeds), func(id store.SnapshotID) bool { return id == head })
	m.Succeeds = slices.Concat(earlier[max(0, len(earlier)-maxOffered):], []store.SnapshotID{head, snapshot})
	return m
}

// starting returns the marker of files that are handed to the workspace.
func (m marker) starting(epoch int64, head store.Snapshot, now time.Time) marker {
	if !m.Started {
		m.Volume, m.BeganEmpty = max(now.UnixMilli(), head.Volume+1), m.Base == ""
	}
	m.Epoch, m.Started, m.Behind, m.Succeeds = epoch, true, false, nil
	if head.ID != m.Base {
		m.Succeeds = []store.SnapshotID{head.ID}
	}
	return m
}

// unfinished is true if a restore has begun to change the files, and has not ended.
func (m marker) unfinished() bool { return m.exists() && !m.Started && m.Digest == "" }

// facts is all that a decision about the files depends on.
type facts struct {
	marker marker
	// clean is true if the files are the marker's Base, and empty if there are none.
	clean, empty bool
	// untouched is true if they are as they were when Base was taken, although it may lack some.
	untouched bool
	record    *store.Record
	role      store.Role
	// authoritative is true if the files are the real ones, whatever the store holds.
	authoritative bool
	// canAdopt is true if there is a directory to copy the first snapshot from.
	canAdopt bool
}

// worked is true if the files may hold someone's work.
func (f facts) worked() bool {
	return f.marker.Started || f.marker.Partial || !f.marker.exists() && !f.empty
}

// unsaved is true if the files may hold work that the store lacks.
func (f facts) unsaved() bool {
	return f.worked() && (!f.clean || !f.baseStored())
}

func (f facts) baseStored() bool {
	_, stored := f.record.Snapshot(f.marker.Base)
	return stored
}

// newest is true if the workspace has run on these files, and they may replace head.
func (f facts) newest() bool {
	mark := f.marker
	head, _ := f.record.Snapshot(f.record.Head)
	switch {
	case !mark.Started:
		return false
	case f.authoritative, head.ID == "", head.ID == mark.Base:
		return true
	case mark.Behind:
		return false
	case slices.Contains(mark.Succeeds, head.ID):
		return true
	case f.baseStored(): // only a volume that this one has replaced gives way
		return head.Epoch == mark.Epoch && head.Volume < mark.Volume
	default: // Base was thinned out, or else the store is from a backup
		return head.Time.Before(mark.BaseTime) && (!mark.BeganEmpty || head.Volume == mark.Volume)
	}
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
		{noHead && f.marker.Base != "" && !f.marker.Started, stepRefuseMissing}, // a later snapshot may be lost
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
