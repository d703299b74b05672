package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// world is a small fleet under random use, in which passes, rounds and members' reports come in any order.
type world struct {
	*hub
	*rand.Rand

	seed    uint64
	created int
}

var namespaces = []string{"a", "b", "c"}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{hub: newHub(t), Rand: rand.New(rand.NewPCG(seed, 0)), seed: seed}
	w.addNode("east", "large", ready("cpu", "8", "x.io/gpu", "4", "pods", "8"))
	for i := range 1 + w.IntN(4) {
		w.addNode([]string{"west", "east"}[i%2], fmt.Sprint("n", i), ready("cpu", fmt.Sprint(1+w.IntN(8)), "x.io/gpu", fmt.Sprint(w.IntN(2)), "pods", "4"))
	}
	w.limit("a", list("cpu", "10", "workspaces", "6", "storage", "12Gi"), nil)
	w.limit("b", list("x.io/gpu", "4"), list("cpu", "8", "workspaces", "3"))
	return w
}

func (w *world) arrive(mostCPU int) *workspace {
	w.created++
	ws := w.add(namespaces[w.IntN(3)], fmt.Sprint("ws", w.created), "cpu", fmt.Sprint(1+w.IntN(mostCPU)), "x.io/gpu", fmt.Sprint(w.IntN(5)/4), "pods", "1")
	ws.Spec.Owner = fmt.Sprint(w.IntN(2))
	return ws
}

func (w *world) anyOne() *workspace {
	if names := w.names(); len(names) > 0 {
		return w.all[names[w.IntN(len(names))]]
	}
	return nil
}

// move takes one step of a move: it reserves the target, or leaves the source.
func (w *world) move(ws *workspace) {
	status := &ws.Status
	if len(status.Placements) == 2 {
		w.Release(status.Placements[0].Cluster, status.ID)
		status.Placements = status.Placements[1:]
		w.wake(ws.Name)
	} else if ws.holdsRoom() && !ws.Spec.Paused {
		d := ws.demand()
		d.Except, d.Class, d.Shape = []string{status.Placements[0].Cluster}, "", ""
		if decision := w.Place(ws.asker(), d); decision.Cluster != "" {
			status.Placements = append(status.Placements, placed(decision))
		}
	}
}

// work is one step of the hub or of a member.
func (w *world) work() {
	switch ws := w.anyOne(); {
	case w.IntN(3) == 0:
		w.round()
	case len(w.woken) > 0 && w.IntN(4) > 0:
		w.passOne(w.IntN(len(w.woken)))
	case ws != nil:
		w.runPods(ws)
	}
}

// taken is what the stored placements and the pods hold, worked out without the Ledger.
func (w *world) taken() (onNode map[[2]string]amounts, inScope map[scope]amounts) {
	onNode, inScope = map[[2]string]amounts{}, map[scope]amounts{}
	for _, ws := range w.all {
		held := map[string]berth.Placement{}
		for _, p := range ws.Status.Placements {
			held[p.Cluster] = p
		}
		maps.Copy(held, ws.pods)
		usage := single(corev1.ResourceStorage, ws.asker().Storage)
		for memberName, p := range held {
			if at := [2]string{memberName, p.Node}; len(p.Reserved) > 0 {
				onNode[at] = onNode[at].plus(amountsOf(p.Reserved))
				usage = usage.atLeast(amountsOf(p.Reserved)).atLeast(single(berth.ResourceWorkspaces, 1))
			}
		}
		for _, s := range scopesOf(ws.Namespace, ws.Spec.Owner) {
			inScope[s] = inScope[s].plus(usage)
		}
	}
	return onNode, inScope
}

func (w *world) checkLimits() {
	onNode, inScope := w.taken()
	for at, taken := range onNode {
		if offered := amountsOf(w.nodes[at].Allocatable); !offered.covers(taken) {
			w.Fatalf("seed %d: node %v has %v and holds %v", w.seed, at, offered, taken)
		}
	}
	for s, taken := range inScope {
		for _, m := range limitsOf(w.quotas[s.namespace]) {
			if m.perOwner == s.perOwner && taken.of(m.name) > m.value {
				w.Fatalf("seed %d: %v, and %+v takes %v", w.seed, &m, s, taken)
			}
		}
	}
}

// checkNobodyWaitsInVain is for a world at rest.
func (w *world) checkNobodyWaitsInVain() {
	for _, name := range w.names() {
		if ws := w.all[name]; !ws.Spec.Paused && !ws.holdsRoom() {
			if w.pass(name); ws.holdsRoom() || ws.decision.Queued {
				w.Fatalf("seed %d: %s was left waiting, and gets %+v when it asks", w.seed, name, ws.decision)
			}
		}
	}
}

func TestNoNodeAndNoQuotaIsEverExceeded(t *testing.T) {
	var starts int
	for seed := range uint64(60) {
		w := newWorld(t, seed)
		for range 600 {
			switch ws, roll := w.anyOne(), w.IntN(100); {
			case ws == nil || (roll < 10 && len(w.all) < 24):
				ws = w.arrive(6)
				if ws.priority = berth.Priority(w.IntN(4) / 3); w.IntN(3) == 0 {
					ws.Spec.Storage = &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace, Size: resource.NewQuantity(int64(1+w.IntN(6))<<30, resource.BinarySI)}
				}
			case roll < 15:
				w.remove(ws.Name)
			case roll < 23:
				w.setPaused(ws.Name, !ws.Spec.Paused)
			case roll < 30:
				w.move(ws)
			case roll < 31:
				w.restart()
			case roll < 34:
				w.settle()
				w.checkNobodyWaitsInVain()
			default:
				w.work()
			}
			w.checkLimits()
		}
		starts += len(w.started)
		for _, name := range w.names() {
			w.remove(name)
		}
		w.settle()
		if left := len(w.used) + len(w.promised) + len(w.workspaces) + len(w.line) + len(w.account("east").tenants) + len(w.account("west").tenants); left > 0 {
			t.Fatalf("seed %d: an empty fleet still has %d entries", seed, left)
		}
	}
	if starts < 1000 {
		t.Errorf("only %d starts were checked", starts)
	}
}

// A stream of small workspaces keeps every node, and the large one's own quota, as full as they may.
func TestNobodyStarves(t *testing.T) {
	const lifetime, patience = 20, 400
	for seed := range uint64(30) {
		w := newWorld(t, seed)
		ends := map[string]int{}
		for tick := range 2 * patience {
			for waiting := len(w.all) - len(ends); waiting < 8; waiting++ {
				if ws := w.arrive(2); w.created%40 == 20 {
					ws.requests = list("cpu", "8", "x.io/gpu", "4", "pods", "1")
				}
			}
			if w.IntN(50) == 0 {
				w.restart()
			}
			if ws := w.anyOne(); w.IntN(5) == 0 {
				w.move(ws)
			}
			for range 20 {
				w.work()
			}
			w.settle()
			w.checkLimits()
			w.age(tick, lifetime, patience, ends)
		}
	}
}

// age ends the workspaces whose time is up, and fails for one that has waited too long.
func (w *world) age(tick, lifetime, patience int, ends map[string]int) {
	for _, name := range w.names() {
		ws := w.all[name]
		switch end, running := ends[name]; {
		case running && tick >= end:
			delete(ends, name)
			w.remove(name)
		case running:
		case ws.holdsRoom():
			ends[name] = tick + 1 + w.IntN(lifetime)
		default:
			if ws.ticksWaited++; ws.ticksWaited > patience {
				w.Fatalf("seed %d: %s of %s, with %v, still waits: %+v", w.seed, name, ws.Namespace, amountsOf(ws.requests), ws.decision)
			}
		}
	}
}
