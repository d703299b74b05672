package scheduler

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Change is what happened to a member's room, or to a namespace's use of its quotas.
type Change int

// The changes that subscribers hear of.
const (
	unchanged Change = iota
	// RoomTaken cannot help a workspace that is waiting.
	RoomTaken
	// RoomMayBeFree might.
	RoomMayBeFree
)

// Ledger keeps every member's account, every namespace's use, and the line. A decision and its
// reservation are one step, so two workspaces never get the same room. It is safe for concurrent use.
type Ledger struct {
	mu    sync.Mutex
	fleet []fleetMember
	// versions are those of the fleet's accounts, side by side: each decision reads them all.
	versions []uint64
	accounts map[string]*account
	classes  membersByName
	// closers are by namespace. selective is true if any member has a namespaceSelector.
	closers   membersByName
	selective bool
	// workspaces are by id, and yielding are those of them that are idle or stopping.
	workspaces, yielding map[string]*tenancy

	limits map[string][]limit
	// promised is the quota of those who have been called, and have yet to take their room.
	used, promised tally

	queue

	subscribers, usageSubscribers []func(name string, change Change)
	// outlooks are by class, and each lists the fleet in its order.
	outlooks map[string][]outlook
	reasons  map[question]map[string]Rejection

	restoring sync.Mutex
	restored  bool
}

type fleetMember struct {
	Candidate

	account *account
}

// NewLedger returns an empty Ledger. See [Ledger.Follow] and [Ledger.Restore] to fill it.
func NewLedger() *Ledger {
	return &Ledger{
		accounts: map[string]*account{}, classes: membersByName{}, closers: membersByName{}, workspaces: map[string]*tenancy{}, yielding: map[string]*tenancy{},
		limits: map[string][]limit{}, used: tally{}, promised: tally{}, reasons: map[question]map[string]Rejection{}, outlooks: map[string][]outlook{},
		queue: queue{
			line: map[types.NamespacedName]*ticket{}, expected: sets.New[types.NamespacedName](),
			lowest: math.MaxInt32, due: make(chan struct{}, 1),
		},
	}
}

// Subscribe calls wake when a member's room changes. Wake must neither block nor call the Ledger.
func (l *Ledger) Subscribe(wake func(member string, change Change)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers = append(l.subscribers, wake)
}

// SubscribeUsage is the same for a namespace's [Usage].
func (l *Ledger) SubscribeUsage(wake func(namespace string, change Change)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usageSubscribers = append(l.usageSubscribers, wake)
}

// SetFleet tells the Ledger of all the members.
func (l *Ledger) SetFleet(candidates []Candidate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fleet = l.fleet[:0]
	clear(l.outlooks)
	for _, c := range candidates {
		l.fleet = append(l.fleet, fleetMember{c, l.account(c.Cluster.Name)})
	}
	slices.SortFunc(l.fleet, func(a, b fleetMember) int { return cmp.Compare(a.Cluster.Name, b.Cluster.Name) })
	l.selective = slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Cluster.Spec.NamespaceSelector != nil })
	l.versions = slices.Repeat([]uint64{1}, len(l.fleet))
	for i, m := range l.fleet {
		m.account.version = &l.versions[i]
	}
	l.loosen()
}

// Hold makes the workspace's reservation what its placement records, whether or not there is room.
func (l *Ledger) Hold(id string, placement berth.Placement) {
	var reserved share
	if len(placement.Reserved) > 0 {
		reserved = share{placement.Node, placement.NodePool, amountsOf(placement.Reserved)}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.editTenant(placement.Cluster, id, func(t *tenant) { t.reserved = reserved })
}

// Release ends a reservation. A pod that is still reported keeps its room until it is gone.
func (l *Ledger) Release(member, id string) { l.Hold(id, berth.Placement{Cluster: member}) }

// Capacity sums up the member's room.
func (l *Ledger) Capacity(member string) Capacity {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.account(member).capacity()
}

func (l *Ledger) announce(member string, change Change) {
	if change == unchanged {
		return
	}
	if change == RoomMayBeFree {
		l.loosen()
	}
	for _, wake := range l.subscribers {
		wake(member, change)
	}
}

func (l *Ledger) account(member string) *account {
	if l.accounts[member] == nil {
		l.accounts[member] = newAccount(l.classes)
	}
	return l.accounts[member]
}
