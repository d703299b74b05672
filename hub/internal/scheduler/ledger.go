package scheduler

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Change is what happened to a member's room.
type Change int

// The changes that subscribers hear of.
const (
	unchanged Change = iota
	// RoomTaken cannot help a workspace that is waiting.
	RoomTaken
	// RoomMayBeFree might.
	RoomMayBeFree
)

// Ledger keeps every member's account. A decision and its reservation are one step, so two workspaces
// never get the same room. It is safe for concurrent use.
type Ledger struct {
	mu          sync.Mutex
	accounts    map[string]*account
	subscribers []func(member string, change Change)

	restoring sync.Mutex
	restored  bool
}

// NewLedger returns an empty Ledger. See [Ledger.Follow] and [Ledger.Restore] to fill it.
func NewLedger() *Ledger { return &Ledger{accounts: map[string]*account{}} }

// Subscribe calls wake when a member's room changes. Wake must neither block nor call the Ledger.
func (l *Ledger) Subscribe(wake func(member string, change Change)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers = append(l.subscribers, wake)
}

// Place picks a member for the workspace with this id, and reserves room there.
func (l *Ledger) Place(id string, demand *Demand, candidates []Candidate) Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	decision := place(demand, candidates, l.account)
	if decision.Cluster != "" {
		decision.Reserved = l.account(decision.Cluster).requests(demand, decision.Cluster)
		l.reserve(decision.Cluster, id, decision.Node, decision.Reserved)
	}
	return decision
}

// Refit makes a placement's reservation what the workspace needs now, as when it resumes, changes size
// or gets its volume. Its own present room counts as free. On a rejection, that stays reserved.
func (l *Ledger) Refit(id string, placement berth.Placement, demand *Demand) (berth.Placement, Rejection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(placement.Cluster)
	requests := a.requests(demand, placement.Cluster)
	if equality.Semantic.DeepEqual(requests, placement.Reserved) {
		return placement, Rejection{}
	}
	present := a.tenants[id]
	a.book(present.charge(), -1)
	found, rejection := fitNodes(newNeed(demand), placement.Cluster, a)
	a.book(present.charge(), +1)

	// What it has already, it may keep, even on a node that is now full or cordoned.
	switch needed := amountsOf(requests); {
	case present.running.amounts.covers(needed):
		found.node = present.running.node
	case rejection == (Rejection{}):
	case present.reserved.amounts.covers(needed):
		found.node = present.reserved.node
	default:
		return placement, rejection
	}
	placement.Node, placement.Reserved = found.node, requests
	l.reserve(placement.Cluster, id, placement.Node, requests)
	return placement, Rejection{}
}

// Hold makes the workspace's reservation what its placement records, whether or not there is room.
func (l *Ledger) Hold(id string, placement berth.Placement) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserve(placement.Cluster, id, placement.Node, placement.Reserved)
}

// Release ends a reservation. A pod that is still reported keeps its room until it is gone.
func (l *Ledger) Release(member, id string) { l.Hold(id, berth.Placement{Cluster: member}) }

// Capacity sums up the member's room.
func (l *Ledger) Capacity(member string) Capacity {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.account(member).capacity()
}

func (l *Ledger) reserve(member, id, node string, requests corev1.ResourceList) {
	var reserved share
	if len(requests) > 0 {
		reserved = share{node, amountsOf(requests)}
	}
	l.announce(member, l.account(member).edit(id, func(t *tenant) { t.reserved = reserved }))
}

func (l *Ledger) announce(member string, change Change) {
	if change == unchanged {
		return
	}
	for _, wake := range l.subscribers {
		wake(member, change)
	}
}

func (l *Ledger) account(member string) *account {
	if l.accounts[member] == nil {
		l.accounts[member] = newAccount()
	}
	return l.accounts[member]
}
