package scheduler

import (
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// account is the room on one member.
type account struct {
	// version counts from 1, and rises with each change to the nodes or the closed namespaces. For a
	// member of the fleet it points into the Ledger's versions.
	version *uint64

	nodes map[string]*node
	// listed has the same nodes, for a quick walk.
	listed []*node
	// tenants are workspaces by id, and awaiting are the shares of those whose node is yet to be added.
	tenants  map[string]tenant
	awaiting map[string]share
	closed   sets.Set[string]
	// classes are the member's LocalStorages by name.
	classes map[string]berth.LocalStorageClass
	// fleetClasses is shared by all accounts.
	fleetClasses membersByName
	// images counts the usable nodes that have each.
	images map[link.ImageHash]int32
	// sums is nil after a change.
	sums *summary
}

// summary sums up a member's usable nodes, so that most members are judged without a look at each.
type summary struct {
	nodes         int32
	offered, free amounts
	// largest is the most of each resource that is free on one node.
	largest amounts
}

// tenant is a workspace's room: what the hub reserved, and what its pod is reported to take.
type tenant struct{ reserved, running share }

// share is room on a node, or else in a pool.
type share struct {
	node, pool string
	amounts    amounts
}

func (s share) exists() bool { return s.node != "" || s.pool != "" }

func (s share) equal(other share) bool {
	return s.node == other.node && s.pool == other.pool && slices.Equal(s.amounts, other.amounts)
}

// charge counts a workspace once. Where its pod is known to be overrides where it was expected, and
// while its size changes the larger of each resource counts.
func (t tenant) charge() share {
	if !t.running.exists() {
		return t.reserved
	}
	return share{node: t.running.node, amounts: t.running.amounts.atLeast(t.reserved.amounts)}
}

func newAccount(fleetClasses membersByName) *account {
	return &account{
		version: new(uint64(1)), nodes: map[string]*node{}, tenants: map[string]tenant{}, awaiting: map[string]share{}, closed: sets.New[string](),
		classes: map[string]berth.LocalStorageClass{}, images: map[link.ImageHash]int32{}, fleetClasses: fleetClasses,
	}
}

// editNode changes a node, which exists for as long as anything is known of it.
func (a *account) editNode(name string, change func(*node)) {
	n := a.nodes[name]
	if n == nil {
		n = &node{name: name}
		a.nodes[name], a.listed = n, append(a.listed, n)
	}
	*a.version++
	change(n)
	n.balance()
	if a.sums = nil; !n.reported && len(n.disks)+len(n.charged) == 0 {
		delete(a.nodes, name)
		a.listed = slices.DeleteFunc(a.listed, func(other *node) bool { return other == n })
	}
}

// prefetch touches all nodes' figures, so that the CPU waits for them side by side. In a large fleet none
// is in its cache, and to wait for each in turn would take half of a decision's time.
func (a *account) prefetch() {
	var sum int64
	for _, n := range a.listed {
		for _, figures := range [...]amounts{n.free, n.allocatable} {
			if len(figures) > 0 {
				sum += figures[0].value + figures[len(figures)-1].value
			}
		}
	}
	runtime.KeepAlive(sum)
}

// setNode takes in a report, or with nil its absence.
func (a *account) setNode(name string, facts *link.NodeFacts) {
	a.editNode(name, func(n *node) {
		a.countImages(n, -1)
		n.describe(facts)
		a.countImages(n, +1)
	})
}

func (a *account) countImages(n *node, sign int32) {
	if !n.usable {
		return
	}
	for _, image := range n.images {
		if a.images[image] += sign; a.images[image] == 0 {
			delete(a.images, image)
		}
	}
}

// set replaces a tenant, and says what that did to the member's room.
func (a *account) set(id string, next tenant) Change {
	before, after := a.tenants[id].charge(), next.charge()
	if a.tenants[id] = next; !after.exists() {
		delete(a.tenants, id)
	}
	if before.equal(after) {
		return unchanged
	}
	if delete(a.awaiting, id); after.pool != "" {
		a.awaiting[id] = after
	}
	if before.node != "" {
		a.editNode(before.node, func(n *node) { n.charged = n.charged.minus(before.amounts) })
	}
	if after.node != "" {
		a.editNode(after.node, func(n *node) { n.charged = n.charged.plus(after.amounts) })
	}
	if !before.exists() || (before.node == after.node && before.pool == after.pool && after.amounts.covers(before.amounts)) {
		return RoomTaken
	}
	return RoomMayBeFree
}

// lift takes a tenant out, for a decision in which its own room counts as free, until restore is called.
func (a *account) lift(id string) (restore func()) {
	present := a.tenants[id]
	a.set(id, tenant{})
	return func() { a.set(id, present) }
}

func (a *account) summary() *summary {
	if a.sums != nil {
		return a.sums
	}
	a.sums = &summary{}
	for _, n := range a.listed {
		if n.usable {
			a.sums.nodes++
			a.sums.offered = fold(a.sums.offered, n.offered(), func(sum, offered int64) int64 { return sum + offered })
			a.sums.free = fold(a.sums.free, n.free, func(sum, free int64) int64 { return sum + max(0, free) })
			a.sums.largest = fold(a.sums.largest, n.free, func(most, free int64) int64 { return max(most, free) })
		}
	}
	return a.sums
}

// Capacity sums up a member's usable nodes for people.
type Capacity struct {
	Nodes             int32
	Allocatable, Free corev1.ResourceList
}

func (a *account) capacity() Capacity {
	sums := a.summary()
	result := Capacity{sums.nodes, corev1.ResourceList{}, corev1.ResourceList{}}
	for _, offered := range sums.offered {
		if _, local := classOf(offered.name); !local {
			result.Allocatable[offered.name] = readable(offered).quantity()
			result.Free[offered.name] = readable(amount{offered.name, sums.free.of(offered.name)}).quantity()
		}
	}
	return result
}

// readable rounds bytes down to mebibytes.
func readable(x amount) amount {
	if inBytes(x.name) {
		x.value &^= 1<<20 - 1
	}
	return x
}
