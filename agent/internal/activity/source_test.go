package activity

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// quietPod is a member with one pod, whose script never finds it in use.
type quietPod struct {
	cache.Cache
	podexec.Runner
}

func (quietPod) Get(_ context.Context, _ client.ObjectKey, pod client.Object, _ ...client.GetOption) error {
	pod.SetUID("first")
	return nil
}

func (quietPod) Exec(_ context.Context, _ *corev1.Pod, command podexec.Command) error {
	_, err := io.WriteString(command.Stdout, "\n"+`{"has_activity": false}`)
	return err
}

func TestReportsFollowAPodThroughItsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker Tracker
		var changes atomic.Int32
		changed := func(link.Key) { changes.Add(1) }
		source := NewSource(quietPod{}, &tracker, Prober{Runner: quietPod{}})
		go source.announceTraffic(t.Context(), changed)

		var ws member.AssignedWorkspace
		ws.Spec.Template.ActivityProbe = &member.ActivityProbe{IntervalSeconds: 3600, RetrySeconds: 300, PodExec: &berth.ExecProbe{}}
		become := func(state berth.WorkspaceState) {
			ws.Status.State = state
			source.follow(t.Context(), "id", &ws, changed)
		}
		expect := func(step string, wait time.Duration, announced bool, want *link.ActivityFacts) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			report, err := source.Report(t.Context(), link.Key{Kind: link.KindActivity, ID: "id"})
			var got *link.ActivityFacts
			if report != nil {
				got = new(link.ActivityFacts)
				*got, err = link.Decode[link.ActivityFacts](report.Key, report.Body)
			}
			if n := changes.Swap(0); err != nil || (n > 0) != announced || !cmp.Equal(want, got) {
				t.Errorf("%s: %d changes, error %v (-want +got):\n%s", step, n, err, cmp.Diff(want, got))
			}
		}
		aged := func(watched, probed, used time.Duration, by string) *link.ActivityFacts {
			facts := &link.ActivityFacts{Pod: "first", WatchAge: watched, Probe: link.ProbeFacts{StartAge: probed, EndAge: probed, Result: berth.ProbeSuccess}}
			if by != "" {
				facts.LastUse = &link.UseFacts{Age: used, Source: by}
			}
			return facts
		}
		const m = time.Minute

		ws.Status.Pod.UID = "first"
		become(berth.WorkspacePending)
		expect("starting", m/2, false, nil)
		become(berth.WorkspaceRunning)
		expect("the first probe", 0, true, aged(0, 0, 0, ""))
		become(berth.WorkspaceRunning)
		expect("between probes", 10*m, false, aged(10*m, 10*m, 0, ""))
		tracker.Touch("id")
		expect("traffic", m, true, aged(11*m, 11*m, m, byGateway))
		release := tracker.Hold("id")
		other := tracker.Hold("id")
		other()
		other()
		expect("a silent session", 9*m, true, aged(20*m, 20*m, 0, bySession))
		release()
		expect("after the session", m, true, aged(21*m, 21*m, m, bySession))
		become(berth.WorkspacePending)
		expect("not ready", 99*m, false, aged(120*m, 120*m, 100*m, bySession))
		become(berth.WorkspaceRunning)
		expect("ready again", 0, true, aged(120*m, 0, 100*m, bySession))
		ws.Status.Pod.UID = ""
		become(berth.WorkspacePaused)
		expect("paused", 0, true, nil)
		expect("at rest", 600*m, false, nil)
	})
}
