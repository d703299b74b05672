package home

import (
	"flag"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/store"
)

func (w *world) state() move.State { return move.Of(&w.ws.Status) }

func (w *world) active() *berth.Placement { return w.state().With(berth.PlacementActive) }

func (w *world) wanted(s *site) (order, bool) {
	placement := w.state().On(s.name)
	switch {
	case placement == nil:
		return order{}, false
	case placement.Role == berth.PlacementErasing:
		return order{erase: true}, true
	default:
		return order{copy: w.state().CopyFor(placement, w.ws.Spec.Storage.Async())}, true
	}
}

// sent returns the sequence of the last order, if it is the one that the state implies.
func (w *world) sent(s *site) int {
	if wanted, placed := w.wanted(s); placed && len(s.down) > 0 {
		if wanted.sequence = len(s.down); reflect.DeepEqual(wanted, s.down[len(s.down)-1]) {
			return wanted.sequence
		}
	}
	return -1
}

func (w *world) facts() *move.Facts {
	f := &move.Facts{HasFiles: true, InHubStore: w.ws.Spec.Storage.Async(), Copies: map[string]move.Copy{}, Fresh: Fresh(w.record, w.state())}
	if w.record != nil {
		f.Head, f.LastEpoch = berth.SnapshotID(w.record.Head), w.record.LastEpoch
	}
	for _, s := range w.sites {
		c := move.Copy{Reach: move.Silent}
		if current := s.heard.order == w.sent(s); !s.silent {
			c = move.Copy{Reach: move.Connected, Absent: s.heard.absent, Erased: s.heard.absent && current}
			if current && !s.heard.absent {
				c.Seen = &s.heard.status
			}
		}
		f.Copies[s.name] = c
	}
	return f
}

// decide records a state, and checks invariant 5: one active copy, whose epoch only rises.
func (w *world) decide(next move.State) {
	before := w.active()
	w.ws.Status.Placements, w.ws.Status.Move = next.Placements, next.Move
	after := w.active()
	if next.Without(after.Cluster).With(berth.PlacementActive) != nil || after.Epoch < before.Epoch || (after.Epoch == before.Epoch && after.Cluster != before.Cluster) {
		w.Fatalf("from %+v to %+v", before, next.Placements)
	}
}

// carryOut is the half of a pass that comes after the status is written. A hub may die before it.
func (w *world) carryOut() {
	if Ahead(w.record, w.state()) {
		w.Fatalf("the record %+v is ahead of %+v", w.record, w.state())
	}
	if !Needed(&w.ws) {
		w.record = nil
	} else {
		if w.record == nil {
			w.record = &store.Record{}
		}
		follow(w.record, &w.ws, Asked{})
		w.record.LastEpoch = max(w.record.LastEpoch, w.record.Active.Epoch, w.record.Incoming.Epoch)
	}
	for _, s := range w.sites {
		if wanted, placed := w.wanted(s); placed && w.sent(s) < 0 {
			wanted.sequence = len(s.down) + 1
			s.down = append(s.down, wanted)
		}
	}
}

func (w *world) leaveFor(s *site) {
	f, target := w.facts(), berth.Placement{Cluster: s.name}
	switch state, from := w.state(), w.active(); {
	case state.Move.UnderWay() || s.silent || slices.Contains(state.Occupied(f), s.name) || (from.Arriving && !f.InHubStore):
	case f.Copies[from.Cluster].Reach == move.Connected:
		w.decide(state.Begin(berth.Move{}, target, f))
	case f.InHubStore && f.Head != "":
		w.failedOver = append(w.failedOver, from.Epoch)
		w.decide(state.Replace(berth.Move{}, target, "", f))
	}
}

func (w *world) step(objection string) {
	f := w.facts()
	f.Objection = objection
	before := w.state()
	w.decide(before.Advance(f))
	if before.At(berth.MoveStarting) && w.active().Cluster == before.Move.From { // the target may have begun to run
		w.failedOver = append(w.failedOver, before.Move.Epoch)
	}
}

// round delivers the newest messages, so that moves get far enough to be disturbed at each step.
func (w *world) round() {
	w.carryOut()
	for _, s := range w.sites {
		if !s.silent {
			if len(s.down) > 0 {
				s.receive(s.down[len(s.down)-1])
			}
			w.work(s)
			s.hear(s.up[len(s.up)-1])
		}
	}
	w.step("")
}

func (w *world) disturb() {
	s := rapid.SampledFrom(w.sites).Draw(w.T, "site")
	switch rapid.SampledFrom([]string{"round", "round", "write", "write", "work", "down", "up", "step", "carry out", "leave", "cancel", "silence"}).Draw(w.T, "event") {
	case "round":
		w.round()
	case "write":
		for _, s := range w.sites {
			w.write(s)
		}
	case "work":
		w.work(s)
	case "down":
		if len(s.down) > 0 {
			s.receive(rapid.SampledFrom(s.down).Draw(w.T, "order"))
		}
	case "up":
		s.hear(rapid.SampledFrom(s.up).Draw(w.T, "report"))
	case "step":
		w.step("")
	case "carry out":
		w.carryOut()
	case "leave":
		w.leaveFor(s)
	case "cancel":
		w.step("cancelled")
	case "silence":
		if s.silent {
			s.reconnect()
		} else {
			s.silent = true
		}
	}
}

// Invariants 4 and 5, with messages that are reordered, repeated and lost, and a hub that dies at any point.
func TestMovesLoseNoWrite(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	moved := 0
	rapid.Check(t, func(t *rapid.T) {
		w := &world{T: t, snapshots: map[store.SnapshotID]tree{}, sites: []*site{{name: "east"}, {name: "west"}, {name: "north"}}}
		w.ws.Spec.Storage = &berth.WorkspaceStorage{Type: rapid.SampledFrom([]berth.StorageType{berth.StorageAsync, berth.StoragePerWorkspace}).Draw(t, "type")}
		w.ws.Status = berth.WorkspaceStatus{ID: "id", Placements: []berth.Placement{{Cluster: "east", Epoch: 1, Role: berth.PlacementActive}}}
		w.round()
		for range 120 {
			w.disturb()
		}
		for _, s := range w.sites {
			s.reconnect()
		}
		for range 12 {
			w.round()
		}
		w.checkAtRest()
		if w.active().Epoch > 1 {
			moved++
		}
	})
	if moved < 1000 {
		t.Errorf("only %d runs changed the active copy, so the others showed little", moved)
	}
}

func (w *world) checkAtRest() {
	if state := w.state(); len(state.Placements) != 1 || state.Move.UnderWay() || w.active().Arriving {
		w.Fatalf("it has not come to rest: %+v, %+v", state.Placements, state.Move)
	}
	for _, s := range w.sites {
		if s.running != (s.name == w.active().Cluster) {
			w.Fatalf("the active copy is on %s, but on %s running is %t", w.active().Cluster, s.name, s.running)
		}
		for write, by := range w.writes {
			if s.running && !s.files.has(write) && (!w.excused(by) || !w.rescued.has(write)) {
				w.Fatalf("write %d, which %+v made, is lost", write, by)
			}
		}
	}
}
