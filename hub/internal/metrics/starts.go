package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Starts times workspaces from when they are created or resumed.
type Starts struct{ queued, ready prometheus.Observer }

func NewStarts(registry prometheus.Registerer) Starts {
	histogram := func(name, help string) prometheus.Observer {
		return promauto.With(registry).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.25, 2, 18)})
	}
	return Starts{
		queued: histogram("berth_hub_queue_wait_seconds", "How long a workspace that was created or resumed had to queue for room or quota, if it had to."),
		ready:  histogram("berth_hub_time_to_ready_seconds", "From when a workspace was created or resumed until it was Running."),
	}
}

// Observe takes each status that is written, and when the workspace's present start began. It returns that
// for the next call, or the zero time if no start is under way.
func (s Starts) Observe(ws *berth.Workspace, before *berth.WorkspaceStatus, began, now time.Time) time.Time {
	after := &ws.Status
	switch {
	case ws.Spec.Paused || !ws.DeletionTimestamp.IsZero():
		return time.Time{}
	case before.State == "" || before.State == berth.WorkspacePaused:
		began = now
	case began.IsZero(): // it began under an earlier leader, or is a restart
		return began
	}
	if queuedFor(before) != "" && meta.IsStatusConditionTrue(after.Conditions, berth.ConditionScheduled) {
		s.queued.Observe(now.Sub(began).Seconds())
	}
	if after.State != berth.WorkspaceRunning {
		return began
	}
	if before.State != "" { // one that is adopted has not started
		s.ready.Observe(now.Sub(began).Seconds())
	}
	return time.Time{}
}
