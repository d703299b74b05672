package home

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

// tree stands for a home: the numbers of the writes that it holds.
type tree []int

func (t tree) has(write int) bool { return slices.Contains(t, write) }

type order struct {
	sequence int
	copy     *member.HomeCopy
	erase    bool
}

type report struct {
	sequence, order int
	absent          bool
	status          member.AssignedWorkspaceStatus
}

// site is a member that follows the rules of the marker, and the link to it.
type site struct {
	name string
	// down and up hold every message that was ever sent. Any can arrive at any time, and again.
	down []order
	up   []report
	// held is the newest order that has arrived, and heard the newest report.
	held   order
	heard  report
	silent bool

	files, base tree
	holds       berth.SnapshotID
	epoch       int64
	running     bool
}

// world is a hub, its store and its members, with one workspace.
type world struct {
	*rapid.T

	ws        berth.Workspace
	record    *store.Record
	snapshots map[store.SnapshotID]tree
	sites     []*site
	rescued   tree
	// writes lists the member and epoch of each write, and failedOver the epochs that were given up.
	writes     []store.Holder
	failedOver []int64
}

func (w *world) role(s *site) store.Role {
	if w.record == nil {
		return store.RoleNone
	}
	return w.record.Role(store.Holder{Member: s.name, Epoch: s.held.copy.Epoch})
}

// work takes one step towards the order that the member holds, and reports.
func (w *world) work(s *site) {
	var status member.AssignedWorkspaceStatus
	switch c := s.held.copy; {
	case s.held.sequence == 0 || s.held.erase:
		s.files, s.base, s.holds, s.epoch, s.running = nil, nil, "", 0, false
	case c == nil:
		w.start(s, 0)
	case c.Role == berth.PlacementRetired:
		s.running = false
		status.Copy.Settled = w.rescue(s)
	case c.Role == berth.PlacementIncoming:
		s.running = false
		if w.role(s) != store.RoleNone && w.rescue(s) {
			w.restore(s)
		}
	default:
		status.Copy = w.serve(s, c)
	}
	status.Copy.Holds = s.holds
	if s.running {
		status.State = berth.WorkspaceRunning
	}
	s.up = append(s.up, report{len(s.up) + 1, s.held.sequence, s.held.sequence == 0 || s.held.erase, status})
}

func (w *world) serve(s *site, c *member.HomeCopy) member.HomeCopyStatus {
	if c.LeavingFor != 0 && !w.ws.Spec.Storage.Async() {
		s.epoch = c.Epoch
	}
	if s.epoch != c.Epoch {
		s.running = false
		if w.role(s) != store.RoleActive || !w.rescue(s) {
			return member.HomeCopyStatus{}
		}
		w.restore(s)
		s.epoch = c.Epoch
	}
	if c.Stop {
		s.running = false
	} else {
		w.start(s, c.Epoch)
	}
	saved := w.commit(s)
	return member.HomeCopyStatus{InPlace: true, Settled: c.Stop && saved}
}

// start checks invariant 4 for a copy that the store and the hub both hold to be the active one.
func (w *world) start(s *site, epoch int64) {
	if active := w.active(); !s.running && active.Cluster == s.name && (epoch == 0 || epoch == active.Epoch) {
		for write, by := range w.writes {
			if !s.files.has(write) && !w.excused(by) {
				w.Fatalf("%s starts without write %d, which %+v made", s.name, write, by)
			}
		}
	}
	s.running = true
}

// excused is true for writes of a copy that the hub had given up, which must be rescued instead.
func (w *world) excused(by store.Holder) bool { return slices.Contains(w.failedOver, by.Epoch) }

func (w *world) commit(s *site) bool {
	if w.role(s) != store.RoleActive {
		return false
	}
	if r := w.record; r.Head == "" || !slices.Equal(w.snapshots[r.Head], s.files) {
		r.Head = store.SnapshotID(fmt.Sprint(len(w.snapshots) + 1))
		w.snapshots[r.Head], r.Snapshots = slices.Clone(s.files), append(r.Snapshots, store.Snapshot{ID: r.Head})
	}
	if r := w.record; r.Request != "" {
		r.Answer, r.Request = store.Answer{Request: r.Request, Snapshot: r.Head}, ""
	}
	s.base, s.holds = slices.Clone(s.files), berth.SnapshotID(w.record.Head)
	return true
}

func (w *world) rescue(s *site) bool {
	if !slices.Equal(s.files, s.base) && w.role(s) != store.RoleNone {
		w.rescued, s.base = append(w.rescued, s.files...), slices.Clone(s.files)
	}
	return slices.Equal(s.files, s.base)
}

func (w *world) restore(s *site) {
	head := w.snapshots[w.record.Head]
	s.files, s.base, s.holds = slices.Clone(head), slices.Clone(head), berth.SnapshotID(w.record.Head)
}

func (w *world) write(s *site) {
	if s.running {
		s.files, w.writes = append(s.files, len(w.writes)), append(w.writes, store.Holder{Member: s.name, Epoch: s.epoch})
	}
}

// receive and hear drop what is older than what has arrived, as the link does.
func (s *site) receive(o order) {
	if o.sequence > s.held.sequence {
		s.held = o
	}
}

func (s *site) hear(r report) {
	if r.sequence > s.heard.sequence {
		s.heard = r
	}
}

// reconnect is the link's resync: a member counts as connected only once it has said what it holds.
func (s *site) reconnect() {
	s.silent = false
	s.hear(s.up[len(s.up)-1])
}
