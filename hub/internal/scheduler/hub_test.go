package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// hub drives a Ledger as the workspace controller and the members do. Only what it keeps outside the
// Ledger survives a restart.
type hub struct {
	testing.TB
	*Ledger

	clusters []*berth.MemberCluster
	nodes    map[[2]string]link.NodeFacts
	quotas   map[string][]berth.WorkspaceQuota
	all      map[string]*workspace
	clock    time.Time
	// woken are due a pass, and started lists the names in the order in which they got room.
	woken   []string
	started []string
}

type workspace struct {
	berth.Workspace

	requests corev1.ResourceList
	priority berth.Priority
	// pods has, by member, what is reported to run.
	pods        map[string]berth.Placement
	decision    Decision
	ticksWaited int
}

func newHub(t testing.TB) *hub {
	return &hub{
		TB: t, Ledger: NewLedger(), nodes: map[[2]string]link.NodeFacts{}, quotas: map[string][]berth.WorkspaceQuota{},
		all: map[string]*workspace{}, clock: time.Unix(0, 0),
	}
}

func (h *hub) cluster(name string) *berth.MemberCluster {
	if i := slices.IndexFunc(h.clusters, func(c *berth.MemberCluster) bool { return c.Name == name }); i >= 0 {
		return h.clusters[i]
	}
	h.clusters = append(h.clusters, &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	h.announceFleet()
	return h.cluster(name)
}

func (h *hub) announceFleet() {
	candidates := make([]Candidate, len(h.clusters))
	for i, c := range h.clusters {
		candidates[i] = NewCandidate(c, true)
	}
	h.SetFleet(candidates)
}

func report[Body link.ReportBody](h *hub, memberName string, key link.Key, body Body) {
	encoded, err := link.WithBody(&link.Report{Key: key}, body)
	if err != nil {
		h.Fatal(err)
	}
	h.observe(memberName, key, encoded)
}

func (h *hub) addNode(memberName, name string, facts link.NodeFacts) {
	h.cluster(memberName)
	h.nodes[[2]string{memberName, name}] = facts
	report(h, memberName, link.Key{Kind: link.KindNode, Name: name}, facts)
}

func (h *hub) limit(namespace string, total, perOwner corev1.ResourceList) {
	h.quotas[namespace] = []berth.WorkspaceQuota{{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Spec: berth.WorkspaceQuotaSpec{Total: total, PerOwner: perOwner}}}
	h.SetQuotas(namespace, h.quotas[namespace])
}

func (h *hub) now() metav1.Time {
	h.clock = h.clock.Add(time.Second)
	return metav1.NewTime(h.clock)
}

// add creates a workspace, and gives it no pass yet.
func (h *hub) add(namespace, name string, requests ...string) *workspace {
	ws := &workspace{requests: list(requests...), pods: map[string]berth.Placement{}}
	ws.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: h.now()}
	h.all[name] = ws
	h.wake(name)
	return ws
}

func (h *hub) create(namespace, name string, requests ...string) *workspace {
	defer h.settle()
	return h.add(namespace, name, requests...)
}

func (h *hub) wake(name string) {
	if !slices.Contains(h.woken, name) {
		h.woken = append(h.woken, name)
	}
}

func (h *hub) setPaused(name string, paused bool) {
	h.all[name].Spec.Paused = paused
	h.wake(name)
}

func (h *hub) remove(name string) {
	ws := h.all[name]
	delete(h.all, name)
	for _, placement := range ws.Status.Placements {
		h.Release(placement.Cluster, ws.Status.ID)
	}
	ws.Status.Placements = nil
	h.runPods(ws)
	h.Forget(ws.Status.ID)
	h.Leave(types.NamespacedName{Namespace: ws.Namespace, Name: name})
}

// runPods has the members catch up with the placements.
func (h *hub) runPods(ws *workspace) {
	key := link.Key{Kind: link.KindWorkspace, ID: ws.Status.ID}
	for memberName := range ws.pods {
		if !slices.ContainsFunc(ws.Status.Placements, func(p berth.Placement) bool { return p.Cluster == memberName && p.Node != "" }) {
			delete(ws.pods, memberName)
			h.observe(memberName, key, nil)
		}
	}
	for _, p := range ws.Status.Placements {
		if _, runs := ws.pods[p.Cluster]; !runs && p.Node != "" {
			ws.pods[p.Cluster] = p
		}
	}
	for memberName, p := range ws.pods {
		report(h, memberName, key, link.WorkspaceFacts{Status: member.AssignedWorkspaceStatus{Pod: berth.PodDetails{NodeName: p.Node}, Requests: p.Reserved}})
	}
}

func (ws *workspace) asker() Workspace {
	w := Recorded(&ws.Workspace)
	w.ID, w.Priority = "id-"+ws.Name, ws.priority
	return w
}

func (ws *workspace) demand() *Demand {
	d := &Demand{Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ws.Namespace}}, Requests: ws.requests, Policy: ws.Spec.Placement}
	d.Shape = fmt.Sprint(amountsOf(ws.requests), ws.Spec.Placement.Cluster, ws.Status.ID)
	d.Class = ws.Namespace + d.Shape
	if ws.Spec.Storage != nil && ws.Status.ID == "" {
		d.NewHome, d.Class, d.Shape = ws.Spec.Storage, ws.Name, ws.Name
	}
	return d
}

func (ws *workspace) holdsRoom() bool {
	return len(ws.Status.Placements) > 0 && len(ws.Status.Placements[0].Reserved) > 0
}

func (h *hub) pass(name string) {
	ws := h.all[name]
	if ws == nil {
		return
	}
	w, d, status := ws.asker(), ws.demand(), &ws.Status
	if w.Since.IsZero() {
		w.Since = h.now().Time
	}
	switch held := ws.holdsRoom(); {
	case ws.Spec.Paused && len(status.Placements) > 0:
		status.Placements = slices.Clone(status.Placements)
		for i, p := range status.Placements {
			status.Placements[i] = berth.Placement{Cluster: p.Cluster}
			h.Release(p.Cluster, w.ID)
		}
	case ws.Spec.Paused:
	default:
		if status.ID == "" {
			ws.decision = h.Place(w, d)
		} else {
			d.Stay = h.cluster(status.Placements[0].Cluster)
			ws.decision = h.Refit(w, status.Placements[0], d)
		}
		if ws.decision.Cluster == "" {
			h.wait(ws, w, d)
			return
		}
		if status.ID == "" {
			status.ID, status.Placements, status.ReservedStorage = w.ID, make([]berth.Placement, 1), resource.NewQuantity(ws.decision.Storage, resource.BinarySI)
		}
		if status.Placements[0] = placed(ws.decision); !held {
			h.started = append(h.started, name)
		}
	}
	if status.Conditions, status.Overtaken = nil, false; status.ID != "" {
		h.Enrol(ws.asker())
	}
	h.Leave(w.Key)
}

func placed(d Decision) berth.Placement {
	return berth.Placement{Cluster: d.Cluster, Node: d.Node, NodePool: d.NodePool, Reserved: d.Reserved}
}

func (h *hub) wait(ws *workspace, w Workspace, d *Demand) {
	if !ws.decision.Queued {
		ws.Status.Overtaken = h.StandingOf(w).Overtaken
		ws.Status.Conditions = []metav1.Condition{{Type: berth.ConditionScheduled, Reason: berth.ReasonNoMemberFits, LastTransitionTime: metav1.NewTime(w.Since)}}
	}
	h.Wait(w, []*Demand{d}, ws.decision.Queued)
}

// round runs one if it is due.
func (h *hub) round() (ran bool) {
	select {
	case <-h.Due():
		for _, key := range h.Round().Waiting {
			h.wake(key.Name)
		}
		return true
	default:
		return false
	}
}

func (h *hub) passOne(i int) {
	name := h.woken[i]
	h.woken = slices.Delete(h.woken, i, i+1)
	h.pass(name)
}

func (h *hub) settle() {
	for steps := 0; h.round() || len(h.woken) > 0; steps++ {
		if steps > 10_000 {
			h.Fatalf("the line does not come to rest: %v", h.woken)
		}
		if len(h.woken) > 0 {
			h.passOne(0)
		}
	}
}

func (h *hub) names() []string { return slices.Sorted(maps.Keys(h.all)) }

func (h *hub) restart() {
	h.Ledger = NewLedger()
	var stored []berth.Workspace
	for _, name := range h.names() {
		stored = append(stored, h.all[name].Workspace)
		h.wake(name)
	}
	h.restore(stored)
	h.announceFleet()
	for at, facts := range h.nodes {
		h.addNode(at[0], at[1], facts)
	}
	for namespace, quotas := range h.quotas {
		h.SetQuotas(namespace, quotas)
	}
	for _, ws := range h.all {
		h.runPods(ws)
	}
}

// expectStarts checks who has started since it was last called.
func (h *hub) expectStarts(want ...string) {
	h.Helper()
	if h.settle(); !slices.Equal(h.started, want) {
		h.Fatalf("started %q, want %q", h.started, want)
	}
	h.started = nil
}
