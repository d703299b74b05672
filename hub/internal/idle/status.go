package idle

import (
	"fmt"
	"strings"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// describe brings what is shown up to date. Without a sighting it keeps the last findings, so that a
// hub that has just started rewrites nothing.
func (f facts) describe(shown berth.Activity) berth.Activity {
	next, runningSince := shown, time.UnixMilli(shown.RunningSince)
	if !f.policy.probed {
		next = berth.Activity{RunningSince: shown.RunningSince}
	} else if seen := f.seen; seen != nil {
		if seen.lastUse.UnixMilli() > max(shown.LastActivity, shown.RunningSince) {
			next.LastActivity, next.LastActivitySource = seen.lastUse.UnixMilli(), seen.source
		} else if shown.LastActivity == 0 {
			next.LastActivity, next.LastActivitySource = shown.RunningSince, "its start"
		}
		next.LastProbe = &berth.ProbeOutcome{StartTime: seen.probeStart.UnixMilli(), EndTime: seen.probeEnd.UnixMilli(), Result: seen.result, Message: seen.cause}
		if seen.detail != "" {
			next.LastProbe.Message += ": " + seen.detail
		}
		next.Rules = &berth.ActivityRuleOutcomes{PauseWorkspace: &berth.PauseOutcome{}}
		if seen.result == berth.ProbeSuccess {
			next.LastUpdate = seen.probeEnd.UnixMilli()
			next.Rules.PauseWorkspace.EligibleAfter = f.quietSince(runningSince).Add(f.policy.idle).UnixMilli()
		}
	}
	if f.policy.idle == 0 {
		next.Rules = nil
	}
	next.NextPause = f.forecast(runningSince, eligibleAfter(next))
	return next
}

func eligibleAfter(a berth.Activity) int64 {
	if a.Rules == nil || a.Rules.PauseWorkspace == nil {
		return 0
	}
	return a.Rules.PauseWorkspace.EligibleAfter
}

func (f facts) forecast(runningSince time.Time, eligibleAfter int64) (first *berth.AutomaticPause) {
	if eligibleAfter != 0 {
		first = &berth.AutomaticPause{
			Reason: berth.PauseIdle, Time: max(eligibleAfter, runningSince.Add(f.policy.minRunning).UnixMilli()),
			Message: fmt.Sprintf("It is paused once it has not been used for %s", words(f.policy.idle)),
		}
	}
	if end := runningSince.Add(f.policy.maxRun).UnixMilli(); f.policy.maxRun > 0 && (first == nil || end <= first.Time) {
		first = &berth.AutomaticPause{
			Reason: berth.PauseMaxRunTime, Time: end,
			Message: fmt.Sprintf("It is paused once it has run for %s, even if it is in use", words(f.policy.maxRun)),
		}
	}
	if spec := &f.workspace.Spec; first != nil && !spec.Storage.Persistent() && spec.PodTemplate.Volumes.Home == "" {
		first.Message += ". Its home is not persistent, so the files in it are lost then"
	}
	return first
}

// isNews reports whether a person would learn anything from the change.
func (f facts) isNews(shown, next berth.Activity) bool {
	moved := func(a, b int64) bool { return max(a-b, b-a) >= f.policy.grain().Milliseconds() }
	differ := func(a, b *berth.AutomaticPause) bool {
		if a == nil || b == nil {
			return a != b
		}
		return a.Message != b.Message || a.Generation != b.Generation
	}
	return differ(shown.Pause, next.Pause) || differ(shown.NextPause, next.NextPause) ||
		(next.NextPause != nil && moved(shown.NextPause.Time, next.NextPause.Time)) ||
		moved(shown.LastActivity, next.LastActivity) || moved(eligibleAfter(shown), eligibleAfter(next)) ||
		(shown.Rules == nil) != (next.Rules == nil) || f.probeIsNews(shown.LastProbe, next.LastProbe)
}

func (f facts) probeIsNews(shown, next *berth.ProbeOutcome) bool {
	if shown == nil || next == nil || f.seen == nil {
		return shown != next
	}
	cause := f.seen.cause
	return shown.Result != next.Result || (shown.Message != cause && !strings.HasPrefix(shown.Message, cause+": "))
}

// words writes 8h, not 8h0m0s.
func words(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
