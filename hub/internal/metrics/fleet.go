// Package metrics describes the fleet to Prometheus. Only the leader does, so that a sum over replicas is right.
package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/home"
)

// maxExtendedResources bounds the labels that one member's report can mint.
const maxExtendedResources = 8

// Fleet is read from the cache at each scrape.
type Fleet struct {
	Workspaces cached.Workspaces
	Cache      client.Reader
	Elected    <-chan struct{}
	Exchange   *delivery.Exchange
	// CAExpiry returns the end of the hub's CA certificate.
	CAExpiry func() time.Time
}

type scrape chan<- prometheus.Metric

// gauge takes the labels' names and values in turn.
func (s scrape) gauge(name, help string, value float64, labels ...string) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, strings.ToValidUTF8(pair[1], "?"))
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, names, nil), prometheus.GaugeValue, value, values...)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Describe says nothing, as the series depend on whether the replica leads.
func (Fleet) Describe(chan<- *prometheus.Desc) {}

func (f Fleet) Collect(metrics chan<- prometheus.Metric) {
	out, leads := scrape(metrics), false
	select {
	case <-f.Elected:
		leads = true
	default:
	}
	out.gauge("berth_hub_leader", "1 on the replica that leads.", oneIf(leads))
	if !leads {
		return
	}
	out.gauge("berth_hub_ca_expiry_timestamp_seconds", "When the certificate of the hub's CA ends.", float64(f.CAExpiry().Unix()))
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var members berth.MemberClusterList
	if f.Cache.List(ctx, &members, client.UnsafeDisableDeepCopy) != nil {
		return
	}
	workspaces := f.Workspaces.All()
	out.states(workspaces)
	out.snapshots(workspaces, time.Now())
	for i := range members.Items {
		out.member(&members.Items[i], f.Exchange.SinceHeard(members.Items[i].Name))
	}
}

func (s scrape) states(workspaces []*berth.Workspace) {
	counts := map[berth.WorkspaceState]float64{
		berth.WorkspacePending: 0, berth.WorkspaceRunning: 0, berth.WorkspacePaused: 0, berth.WorkspaceMoving: 0,
		berth.WorkspaceTerminating: 0, berth.WorkspaceError: 0, berth.WorkspaceUnknown: 0,
	}
	queued := map[string]float64{berth.ReasonNoMemberFits: 0, berth.ReasonOverQuota: 0}
	for _, ws := range workspaces {
		status := &ws.Status
		state := cmp.Or(status.State, berth.WorkspacePending)
		if _, known := counts[state]; !known { // members report states, and must not mint labels
			state = berth.WorkspaceUnknown
		}
		counts[state]++
		if reason := queuedFor(status); reason != "" {
			queued[reason]++
		}
	}
	for state, count := range counts {
		s.gauge("berth_hub_workspaces", "Workspaces by state.", count, "state", string(state))
	}
	for reason, count := range queued {
		s.gauge("berth_hub_queued_workspaces", "Workspaces that wait for room or for quota.", count, "reason", reason)
	}
}

// queuedFor returns why the workspace is in the queue, or "".
func queuedFor(status *berth.WorkspaceStatus) string {
	if c := meta.FindStatusCondition(status.Conditions, berth.ConditionScheduled); c != nil && (c.Reason == berth.ReasonNoMemberFits || c.Reason == berth.ReasonOverQuota) {
		return c.Reason
	}
	return ""
}

// snapshots counts only homes with overdue changes: an old snapshot of one that has not changed is no worry.
func (s scrape) snapshots(workspaces []*berth.Workspace, now time.Time) {
	var overdue float64
	var oldest time.Duration
	for _, ws := range workspaces {
		if !home.Overdue(ws) {
			continue
		}
		last := ws.CreationTimestamp
		if head := ws.Status.Snapshots.Head; head != nil {
			last = head.Time
		}
		overdue, oldest = overdue+1, max(oldest, now.Sub(last.Time))
	}
	s.gauge("berth_hub_unsaved_homes", "Async homes with changes that should be in a snapshot by now.", overdue)
	s.gauge("berth_hub_snapshot_age_seconds", "The age of the oldest of those homes' last snapshots.", oldest.Seconds())
}

func (s scrape) member(m *berth.MemberCluster, silence time.Duration) {
	s.gauge("berth_hub_member_ready", "1 if the member is ready.", oneIf(meta.IsStatusConditionTrue(m.Status.Conditions, berth.ConditionReady)), "member", m.Name)
	s.gauge("berth_hub_member_orphans", "Copies on the member that the hub does not know.", float64(m.Status.OrphanCount), "member", m.Name)
	s.gauge("berth_hub_link_lag_seconds", "The time since the member's last heartbeat or report.", silence.Seconds(), "member", m.Name)
	extended := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Status.Allocatable)), func(name corev1.ResourceName) bool { return !strings.Contains(string(name), "/") })
	for _, name := range append(extended[:min(len(extended), maxExtendedResources)], corev1.ResourceCPU, corev1.ResourceMemory) {
		total, free := m.Status.Allocatable[name], m.Status.Free[name]
		s.gauge("berth_hub_member_allocatable", "What the member's nodes offer, in cores, bytes or devices.", total.AsApproximateFloat64(), "member", m.Name, "resource", string(name))
		s.gauge("berth_hub_member_free", "What is left of that.", free.AsApproximateFloat64(), "member", m.Name, "resource", string(name))
	}
}
