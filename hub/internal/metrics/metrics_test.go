package metrics

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// values returns each series by its name and labels' values. A histogram's is its sum.
func values(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			words := []string{family.GetName()}
			for _, label := range m.GetLabel() {
				words = append(words, label.GetValue())
			}
			found[strings.Join(words, " ")] = math.Round(1000*(m.GetGauge().GetValue()+m.GetCounter().GetValue()+m.GetHistogram().GetSampleSum())) / 1000
		}
	}
	return found
}

func TestAStartIsTimedFromItsResume(t *testing.T) {
	registry := prometheus.NewRegistry()
	starts, ws := NewStarts(registry), &berth.Workspace{}
	var began time.Time
	for _, step := range []struct {
		at        int64
		state     berth.WorkspaceState
		scheduled string
	}{
		{0, berth.WorkspacePaused, berth.ReasonPaused}, {1000, berth.WorkspacePending, berth.ReasonOverQuota},
		{1060, berth.WorkspacePending, berth.ReasonPlaced}, {1070, berth.WorkspaceRunning, berth.ReasonPlaced},
		{2000, berth.WorkspaceUnknown, berth.ReasonPlaced}, {3000, berth.WorkspaceRunning, berth.ReasonPlaced},
	} {
		before, condition := ws.Status, metav1.Condition{Type: berth.ConditionScheduled, Reason: step.scheduled, Status: metav1.ConditionFalse}
		if step.scheduled == berth.ReasonPlaced {
			condition.Status = metav1.ConditionTrue
		}
		ws.Spec.Paused, ws.Status = step.state == berth.WorkspacePaused, berth.WorkspaceStatus{State: step.state, Conditions: []metav1.Condition{condition}}
		began = starts.Observe(ws, &before, began, time.Unix(step.at, 0))
	}
	if diff := cmp.Diff(map[string]float64{"berth_hub_queue_wait_seconds": 60, "berth_hub_time_to_ready_seconds": 70}, values(t, registry)); diff != "" {
		t.Error(diff)
	}
}

func TestResourceHoursAddUpWithBoundedLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, usage := prometheus.NewRegistry(), map[string]corev1.ResourceList{}
		for i := range maxNamespaces + 3 {
			usage[fmt.Sprint("team-", i)] = corev1.ResourceList{"cpu": resource.MustParse("500m")}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute+time.Second)
		defer cancel()
		if err := NewMeter(registry, func() map[string]corev1.ResourceList { return usage }).Start(ctx); err != nil {
			t.Fatal(err)
		}
		if got := values(t, registry); len(got) != maxNamespaces+1 || got["berth_hub_resource_hours_total cpu _other"] != 0.15 {
			t.Errorf("there are %d series, and the rest have %v core-hours", len(got), got["berth_hub_resource_hours_total cpu _other"])
		}
	})
}

func TestOnlyHomesWithOverdueChangesCount(t *testing.T) {
	home := func(saved metav1.ConditionStatus, reason string, takenAt int64) *berth.Workspace {
		return &berth.Workspace{Status: berth.WorkspaceStatus{
			Conditions: []metav1.Condition{{Type: berth.ConditionSaved, Status: saved, Reason: reason}},
			Snapshots:  berth.SnapshotsStatus{Head: &berth.Snapshot{Time: metav1.Unix(takenAt, 0)}},
		}}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		scrape(out).snapshots([]*berth.Workspace{
			home("True", berth.ReasonSaved, 0), home("False", berth.ReasonNoSnapshot, 0),
			home("False", berth.ReasonSnapshotStale, 400), home("False", berth.ReasonTransferFailed, 900),
		}, time.Unix(1000, 0))
	}))
	if diff := cmp.Diff(map[string]float64{"berth_hub_unsaved_homes": 2, "berth_hub_snapshot_age_seconds": 600}, values(t, registry)); diff != "" {
		t.Error(diff)
	}
}
