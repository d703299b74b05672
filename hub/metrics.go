package hub

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// fleetCollector counts workspaces and members from the cache at each scrape. Only the leader does, so
// that a sum over replicas is right.
type fleetCollector struct {
	cache               client.Reader
	elected             <-chan struct{}
	workspaces, members *prometheus.Desc
}

func newFleetCollector(mgr manager.Manager) *fleetCollector {
	return &fleetCollector{
		cache:      mgr.GetCache(),
		elected:    mgr.Elected(),
		workspaces: prometheus.NewDesc("berth_hub_workspaces", "Workspaces by state.", []string{"state"}, nil),
		members:    prometheus.NewDesc("berth_hub_member_ready", "1 if the member is ready.", []string{"member"}, nil),
	}
}

func (c *fleetCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.workspaces
	descriptions <- c.members
}

func (c *fleetCollector) Collect(metrics chan<- prometheus.Metric) {
	select {
	case <-c.elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var workspaces berth.WorkspaceList
	var members berth.MemberClusterList
	if c.cache.List(ctx, &workspaces, client.UnsafeDisableDeepCopy) != nil || c.cache.List(ctx, &members, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	counts := map[berth.WorkspaceState]float64{
		berth.WorkspacePending: 0, berth.WorkspaceRunning: 0, berth.WorkspacePaused: 0, berth.WorkspaceMoving: 0,
		berth.WorkspaceTerminating: 0, berth.WorkspaceError: 0, berth.WorkspaceUnknown: 0,
	}
	for i := range workspaces.Items {
		state := cmp.Or(workspaces.Items[i].Status.State, berth.WorkspacePending)
		if _, known := counts[state]; !known { // members report states, and must not mint labels
			state = berth.WorkspaceUnknown
		}
		counts[state]++
	}
	for state, count := range counts {
		metrics <- prometheus.MustNewConstMetric(c.workspaces, prometheus.GaugeValue, count, string(state))
	}
	for i := range members.Items {
		var ready float64
		if meta.IsStatusConditionTrue(members.Items[i].Status.Conditions, berth.ConditionReady) {
			ready = 1
		}
		metrics <- prometheus.MustNewConstMetric(c.members, prometheus.GaugeValue, ready, members.Items[i].Name)
	}
}
