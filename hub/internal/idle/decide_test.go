package idle

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(d time.Duration) int64 { return start.Add(d).UnixMilli() }

// unused is a workspace with an idle time of an hour that has never been used, and has just been probed.
func unused(ran time.Duration) facts {
	ws := &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Generation: 4},
		Spec:       berth.WorkspaceSpec{Storage: &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace}},
		Status:     berth.WorkspaceStatus{ObservedGeneration: 4, State: berth.WorkspaceRunning, Activity: berth.Activity{RunningSince: at(0)}},
	}
	f := facts{workspace: ws, status: &ws.Status, policy: policy{probed: true, idle: time.Hour}, seen: &sighting{watchedSince: start, result: berth.ProbeSuccess}}
	f.probeAt(ran)
	return f
}

func (f *facts) probeAt(d time.Duration) {
	f.now = start.Add(d)
	f.seen.probeStart, f.seen.probeEnd = f.now, f.now
}

// record does what the writer of status would, and reports whether that takes a write.
func (f *facts) record() bool {
	before := f.status.Activity
	f.status.Activity = decide(*f)
	return !cmp.Equal(before, f.status.Activity)
}

func TestWhenAPauseIsDue(t *testing.T) {
	moving := func(f *facts) { f.status.Move = &berth.Move{Step: berth.MoveCopying} }
	wanted := func(f *facts) { f.policy.idle, f.policy.preemptible, f.wanted = 0, time.Hour, true }
	for name, tc := range map[string]struct {
		change func(*facts)
		want   berth.PauseReason
	}{
		"the idle time is just up":        {func(*facts) {}, berth.PauseIdle},
		"used a moment after the start":   {func(f *facts) { f.seen.lastUse = start.Add(time.Millisecond) }, ""},
		"used since the probe":            {func(f *facts) { f.seen.lastUse = f.now.Add(time.Second) }, ""},
		"the probe began too early":       {func(f *facts) { f.seen.probeStart = f.now.Add(-time.Millisecond) }, ""},
		"the probe is barely fresh":       {func(f *facts) { f.now = f.now.Add(freshness) }, berth.PauseIdle},
		"the probe is stale":              {func(f *facts) { f.now = f.now.Add(freshness + 1) }, ""},
		"the probe failed":                {func(f *facts) { f.seen.result = berth.ProbeFailure }, ""},
		"the probe timed out":             {func(f *facts) { f.seen.result = berth.ProbeTimeout }, ""},
		"nothing is reported":             {func(f *facts) { f.seen = nil }, ""},
		"the agent has restarted":         {func(f *facts) { f.seen.watchedSince = start.Add(time.Minute) }, ""},
		"no rule pauses it":               {func(f *facts) { f.policy.idle = 0 }, ""},
		"it has run just long enough":     {func(f *facts) { f.policy.minRunning = time.Hour }, berth.PauseIdle},
		"it has not run long enough":      {func(f *facts) { f.policy.minRunning = time.Hour + time.Second }, ""},
		"it is not ready":                 {func(f *facts) { f.status.State = berth.WorkspacePending }, ""},
		"its owner has just changed it":   {func(f *facts) { f.workspace.Generation++ }, ""},
		"it is being deleted":             {func(f *facts) { f.workspace.DeletionTimestamp = new(metav1.NewTime(f.now)) }, ""},
		"it is moving":                    {moving, ""},
		"it has moved":                    {func(f *facts) { f.status.Move = &berth.Move{Step: berth.MoveSucceeded} }, berth.PauseIdle},
		"its run is over while in use":    {func(f *facts) { f.policy.maxRun, f.seen.lastUse = time.Hour, f.now }, berth.PauseMaxRunTime},
		"its run is over, with no probe":  {func(f *facts) { f.policy, f.seen = policy{maxRun: time.Hour}, nil }, berth.PauseMaxRunTime},
		"its room is wanted":              {wanted, berth.PausePreempted},
		"it could give way, to nobody":    {func(f *facts) { wanted(f); f.wanted = false }, ""},
		"it is wanted, but used since":    {func(f *facts) { wanted(f); f.seen.lastUse = f.now }, ""},
		"it is wanted, on a stale probe":  {func(f *facts) { wanted(f); f.now = f.now.Add(freshness + 1) }, ""},
		"it is wanted, against its kind":  {func(f *facts) { wanted(f); f.policy.preemptible = 0 }, ""},
		"its run is nearly over":          {func(f *facts) { f.policy = policy{maxRun: time.Hour + time.Second} }, ""},
		"its run is over during a move":   {func(f *facts) { f.policy.maxRun = time.Hour; moving(f) }, ""},
		"its run is over, but is unheard": {func(f *facts) { f.policy.maxRun, f.status.State = time.Hour, berth.WorkspaceUnknown }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := unused(time.Hour)
			tc.change(&f)
			var got berth.PauseReason
			if pause := decide(f).Pause; pause != nil {
				got = pause.Reason
			}
			if got != tc.want {
				t.Errorf("paused for %q, want %q", got, tc.want)
			}
			if f.record(); f.record() {
				t.Error("deciding again changes status")
			}
		})
	}
}

func TestStatusSaysWhenAndWhy(t *testing.T) {
	f := unused(20 * time.Minute)
	f.seen.lastUse, f.seen.source = start.Add(10*time.Minute), "a terminal"
	expect := func(step string, want berth.Activity) {
		t.Helper()
		if f.record(); !cmp.Equal(want, f.status.Activity) {
			t.Errorf("%s (-want +got):\n%s", step, cmp.Diff(want, f.status.Activity))
		}
	}
	want := berth.Activity{
		RunningSince: at(0), LastActivity: at(10 * time.Minute), LastActivitySource: "a terminal", LastUpdate: at(20 * time.Minute),
		LastProbe: &berth.ProbeOutcome{StartTime: at(20 * time.Minute), EndTime: at(20 * time.Minute), Result: berth.ProbeSuccess},
		Rules:     &berth.ActivityRuleOutcomes{PauseWorkspace: &berth.PauseOutcome{EligibleAfter: at(70 * time.Minute)}},
		NextPause: &berth.AutomaticPause{Reason: berth.PauseIdle, Time: at(70 * time.Minute), Message: "It is paused once it has not been used for 1h"},
	}
	expect("running", want)

	f.policy.maxRun, f.workspace.Spec.Storage = 30*time.Minute, nil
	want.NextPause = &berth.AutomaticPause{
		Reason: berth.PauseMaxRunTime, Time: at(30 * time.Minute),
		Message: "It is paused once it has run for 30m, even if it is in use. Its home is not persistent, so the files in it are lost then",
	}
	expect("with an earlier limit and no home", want)

	f.probeAt(30 * time.Minute)
	f.record()
	f.workspace.Spec.Paused, f.workspace.Generation = true, 5
	expect("paused", berth.Activity{LastActivity: at(10 * time.Minute), LastActivitySource: "a terminal", Pause: &berth.AutomaticPause{
		Reason: berth.PauseMaxRunTime, Time: at(30 * time.Minute), Generation: 4, Message: "It had run for 30m, the longest that its kind allows",
	}})
}

func TestHoursOfProbesThatFindNothingNewTakeOneWrite(t *testing.T) {
	for name, probe := range map[string]func(f *facts, n int){
		"unused, with jitter": func(f *facts, n int) {
			f.policy.idle, f.seen.lastUse = 24*time.Hour, start.Add(time.Duration(n%3)*time.Second)
		},
		"403, worded anew each time": func(f *facts, n int) {
			f.seen.result, f.seen.cause, f.seen.detail = berth.ProbeFailure, "Jupyter answered 403", fmt.Sprint("request ", n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, writes := unused(0), 0
			for minute := range 600 {
				f.probeAt(time.Duration(minute) * time.Minute)
				if probe(&f, minute); f.record() {
					writes++
				}
			}
			if writes != 1 || f.status.Activity.Pause != nil {
				t.Errorf("%d writes, and the pause %+v", writes, f.status.Activity.Pause)
			}
			if f.seen = nil; f.record() {
				t.Error("a hub that has yet to hear the member changes status")
			}
		})
	}
}

func TestAnotherCauseOfFailureIsShown(t *testing.T) {
	f := unused(0)
	f.seen.result, f.seen.cause = berth.ProbeFailure, "Unreachable"
	f.record()
	f.seen.cause, f.seen.detail = "Refused", "no token"
	if f.record(); f.status.Activity.LastProbe.Message != "Refused: no token" {
		t.Errorf("status shows %+v", f.status.Activity.LastProbe)
	}
}

func TestResumingStartsBothClocksAgain(t *testing.T) {
	for _, seenPaused := range []bool{true, false} {
		f := unused(time.Hour)
		f.policy.maxRun = time.Hour
		f.record()
		f.workspace.Spec.Paused, f.workspace.Generation = true, 5
		if seenPaused {
			f.record()
		}
		// So quick that the pod never stopped.
		f.workspace.Spec.Paused, f.workspace.Generation, f.status.ObservedGeneration = false, 6, 6
		if f.record(); f.status.Activity.Pause != nil || f.status.Activity.NextPause.Time != at(2*time.Hour) {
			t.Errorf("seen paused: %t: %s", seenPaused, cmp.Diff(berth.Activity{}, f.status.Activity))
		}
	}
}

func TestUseWithdrawsAPauseThatIsYetToBeMade(t *testing.T) {
	f := unused(time.Hour)
	f.record()
	f.seen.lastUse = f.now
	if f.record(); f.status.Activity.Pause != nil {
		t.Errorf("the pause stands: %+v", f.status.Activity.Pause)
	}
}

func TestLapseInReadinessKeepsTheClocks(t *testing.T) {
	f := unused(time.Minute)
	f.record()
	for _, state := range []berth.WorkspaceState{berth.WorkspacePending, berth.WorkspaceRunning} {
		if f.status.State = state; f.record() {
			t.Errorf("becoming %s changes activity", state)
		}
	}
}

func TestOnlyThePresentPodsReportCounts(t *testing.T) {
	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "thesis"}}
	key := link.Key{Kind: link.KindActivity, Namespace: "team", Name: "thesis", ID: "id"}
	report, err := link.WithBody(&link.Report{Key: key}, link.ActivityFacts{
		Pod: "pod", WatchAge: time.Hour, LastUse: &link.UseFacts{Age: -time.Hour, Source: "a kernel"}, Probe: link.ProbeFacts{StartAge: time.Second, Result: "Fine"},
	})
	if err != nil {
		t.Fatal(err)
	}
	s := sightings{bySite: map[site]dated{}}
	s.note(site{"east", key}, report, start)
	s.note(site{"east", key}, report, start.Add(time.Hour)) // a second look does not make it fresh

	present := berth.WorkspaceStatus{ID: "id", Cluster: "east", PodTemplatePod: berth.PodDetails{UID: "pod"}}
	want := &sighting{
		pod: "pod", watchedSince: start.Add(-time.Hour), lastUse: start, source: "a kernel",
		probeStart: start.Add(-time.Second), probeEnd: start, result: berth.ProbeFailure,
	}
	if diff := cmp.Diff(want, s.of(ws, &present), cmp.AllowUnexported(sighting{})); diff != "" {
		t.Errorf("the sighting (-want +got):\n%s", diff)
	}
	elsewhere, restarted := present, present
	elsewhere.Cluster, restarted.PodTemplatePod.UID = "west", "another"
	if s.of(ws, &elsewhere) != nil || s.of(ws, &restarted) != nil {
		t.Error("the report of another member or pod counts")
	}
	if s.note(site{"east", key}, &link.Report{Key: key, Body: []byte(`[]`)}, start); s.of(ws, &present) != nil {
		t.Error("an unreadable report leaves the one before it standing")
	}
}
