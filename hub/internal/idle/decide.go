package idle

import (
	"fmt"
	"slices"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// freshness is how long a probe's word counts for a pause.
const freshness = 15 * time.Second

// facts is all that a decision rests on.
type facts struct {
	workspace *berth.Workspace
	// status is the workspace's, or the one that is about to replace it.
	status *berth.WorkspaceStatus
	policy policy
	// seen is nil while the use of the present pod is unknown.
	seen *sighting
	// wanted is true while a workspace of a higher priority waits for its room.
	wanted bool
	now    time.Time
}

// decide returns what status.activity should be. A Pause in it, for a workspace that is not paused, is due now.
func decide(f facts) berth.Activity {
	ws, shown := f.workspace, f.status.Activity
	if ws.Spec.Paused {
		return berth.Activity{LastActivity: shown.LastActivity, LastActivitySource: shown.LastActivitySource, Pause: shown.Pause}
	}
	if !f.policy.probed && f.policy.maxRun == 0 {
		return berth.Activity{}
	}
	// Pausing and resuming take a generation each, and can both be over before the hub looks again.
	if shown.Pause != nil && ws.Generation > shown.Pause.Generation+1 {
		shown = berth.Activity{}
	}
	if shown.RunningSince == 0 {
		if !f.running() {
			return berth.Activity{}
		}
		shown = berth.Activity{RunningSince: f.now.UnixMilli()}
	}
	next := f.describe(shown)
	if next.Pause = f.due(time.UnixMilli(next.RunningSince)); next.Pause != nil {
		next.NextPause = nil
	}
	if !f.isNews(shown, next) {
		return shown
	}
	return next
}

func (f facts) running() bool {
	return f.status.State == berth.WorkspaceRunning && f.status.ObservedGeneration == f.workspace.Generation
}

// quietSince counts neither the time before a resume nor any that the agent did not watch.
func (f facts) quietSince(runningSince time.Time) time.Time {
	return latest(runningSince, f.seen.watchedSince, f.seen.lastUse)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (f facts) due(runningSince time.Time) *berth.AutomaticPause {
	pause := &berth.AutomaticPause{Time: f.now.UnixMilli(), Generation: f.workspace.Generation}
	switch ran := f.now.Sub(runningSince); {
	case f.status.Move.UnderWay() || f.status.State == berth.WorkspaceUnknown || !f.workspace.DeletionTimestamp.IsZero():
		return nil
	case f.policy.maxRun > 0 && ran >= f.policy.maxRun:
		pause.Reason, pause.Message = berth.PauseMaxRunTime, fmt.Sprintf("It had run for %s, the longest that its kind allows", words(f.policy.maxRun))
	case f.policy.idle > 0 && ran >= f.policy.minRunning && f.provenIdle(runningSince, f.policy.idle):
		pause.Reason, pause.Message = berth.PauseIdle, fmt.Sprintf("It had not been used for %s", words(f.policy.idle))
	case f.policy.preemptible > 0 && f.wanted && f.provenIdle(runningSince, f.policy.preemptible):
		pause.Reason, pause.Message = berth.PausePreempted, fmt.Sprintf(
			"It had not been used for %s, and a workspace of a higher priority needed its room", words(f.policy.preemptible))
	default:
		return nil
	}
	return pause
}

// provenIdle needs a probe that began after the idle time was up, and has only just succeeded.
func (f facts) provenIdle(runningSince time.Time, idle time.Duration) bool {
	return f.seenIdle(runningSince, idle) && f.now.Sub(f.seen.probeEnd) <= freshness
}

func (f facts) seenIdle(runningSince time.Time, idle time.Duration) bool {
	return f.running() && f.seen != nil && f.seen.result == berth.ProbeSuccess && f.seen.probeStart.Sub(f.quietSince(runningSince)) >= idle
}

// preemptibleSince is zero unless the last probe found the workspace idle for long enough to give way.
func (f facts) preemptibleSince() time.Time {
	runningSince := time.UnixMilli(f.status.Activity.RunningSince)
	if f.policy.preemptible == 0 || f.status.Activity.RunningSince == 0 || f.status.Move.UnderWay() || !f.seenIdle(runningSince, f.policy.preemptible) {
		return time.Time{}
	}
	return f.quietSince(runningSince)
}
