package scheduler

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// queue is the line of workspaces that wait for quota or room. Nothing of it is stored: after a restart
// each workspace takes its place again, by the time in its status.
type queue struct {
	line map[types.NamespacedName]*ticket
	// expected were waiting before the hub started, and have yet to take their places.
	expected sets.Set[types.NamespacedName]
	issued   uint64
	// lowest is the lowest priority that has ever asked. Nothing need be kept from those below it.
	lowest berth.Priority

	// freed is true if something may have come free since the last round.
	freed bool
	due   chan struct{}

	// The rest is what the last round found. Heads are the first in line of each class that must wait.
	heads    []*ticket
	earmarks earmarks
	// wanted has the ids of the idle workspaces whose room is needed.
	wanted sets.Set[string]
}

// ticket is a workspace's place in line.
type ticket struct {
	Workspace

	number uint64
	// needs are alternatives, the better first.
	needs []*need
	// passed counts the later arrivals that have taken what it waits for.
	passed   int
	standing Standing
	// unanswered is true while the workspace waits to hear of the next round, whatever that finds.
	unanswered bool
	call       *call
	// served is true from when it gets room until it leaves.
	served bool
}

// Standing is what the last round did for a workspace that must go on waiting.
type Standing struct {
	// Overtaken is true once room is kept for it from all but higher priorities.
	Overtaken bool
	// Preempting is true while idle workspaces are being paused for it.
	Preempting bool

	overQuota bool
}

// call is room and quota that a round has set aside for a ticket, until its workspace comes for them.
type call struct {
	member, class string
	room          share
	// booked is the room less what the workspace has there already.
	booked share
	quota  amounts
}

// before orders tickets by arrival.
func (t *ticket) before(other *ticket) int {
	return cmp.Or(t.Since.Compare(other.Since), cmp.Compare(t.number, other.number))
}

// ticketFor returns the workspace's ticket, or one that it would get now.
func (l *Ledger) ticketFor(w Workspace) *ticket {
	if t := l.line[w.Key]; t != nil {
		return t
	}
	return &ticket{Workspace: w, number: l.issued + 1, standing: Standing{Overtaken: w.Overtaken}}
}

// Wait puts a workspace in line for any of the demands, which were refused just now, or keeps it there.
// Queued says that one was refused only as [Decision.Queued]. [Ledger.Round] says when to ask again.
func (l *Ledger) Wait(w Workspace, demands []*Demand, queued bool) {
	needs := make([]*need, len(demands))
	for i, demand := range demands {
		needs[i] = newNeed(demand)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.ticketFor(w)
	same := t.Priority == w.Priority && t.Owner == w.Owner && slices.EqualFunc(t.needs, needs, func(a, b *need) bool { return a.Class == b.Class })
	if l.line[w.Key] == nil {
		l.line[w.Key], l.issued = t, t.number
		l.noteUsage(w.Key.Namespace, RoomTaken)
	}
	w.Since = t.Since
	missed := l.withdrawCall(t) != nil
	t.Workspace, t.needs, t.unanswered, t.served = w, needs, queued, false
	l.lower(w.Priority)
	if l.arrive(w.Key); missed {
		l.loosen()
	} else if queued || !same {
		l.remind()
	}
}

// Leave takes a workspace out of the line, if it is there.
func (l *Ledger) Leave(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrive(key)
	t := l.line[key]
	if t == nil {
		return
	}
	delete(l.line, key)
	l.noteUsage(key.Namespace, RoomTaken)
	if l.withdrawCall(t) != nil || slices.Contains(l.heads, t) {
		l.loosen() // what was kept for it is free, and another may need its own kept
	}
}

// Recall is for a workspace whose decision could not be recorded. It keeps its place, and holds up nobody.
func (l *Ledger) Recall(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrive(key)
	if t := l.line[key]; t != nil {
		t.served = false
	}
}

// StandingOf returns the zero Standing for a workspace that is not in line, unless its status said more.
func (l *Ledger) StandingOf(w Workspace) Standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ticketFor(w).standing
}

// Due has a value when [Ledger.Round] has something to do.
func (l *Ledger) Due() <-chan struct{} { return l.due }

func (l *Ledger) arrive(key types.NamespacedName) {
	if l.expected.Has(key) && l.expected.Delete(key).Len() == 0 {
		l.loosen()
	}
}

func (l *Ledger) lower(priority berth.Priority) {
	if priority < l.lowest {
		l.lowest = priority
		l.loosen()
	}
}

// loosen notes that something may have come free, which those in line are to be offered first.
func (l *Ledger) loosen() {
	clear(l.reasons)
	if len(l.line)+len(l.heads)+len(l.expected) > 0 {
		l.freed = true
		l.remind()
	}
}

func (l *Ledger) remind() {
	select {
	case l.due <- struct{}{}:
	default:
	}
}

// othersFirst is true if room that the ticket has found may be due to someone else.
func (l *Ledger) othersFirst(t *ticket) bool {
	others := len(l.line)
	if l.line[t.Key] != nil {
		others--
	}
	return (l.freed && others > 0) || len(l.expected) > 1 || (len(l.expected) == 1 && !l.expected.Has(t.Key))
}

// makeCall books a call, which may be nil, under a name that no workspace's id can have.
func (l *Ledger) makeCall(t *ticket, c *call) {
	if t.call = c; c != nil {
		l.account(c.member).set(t.Key.String(), tenant{reserved: c.booked})
		l.promised.add(&t.Workspace, c.quota)
	}
}

func (l *Ledger) withdrawCall(t *ticket) *call {
	c := t.call
	if t.call = nil; c != nil {
		l.account(c.member).set(t.Key.String(), tenant{})
		l.promised.subtract(&t.Workspace, c.quota)
	}
	return c
}
