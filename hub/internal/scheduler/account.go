package scheduler

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// account is the room on one member.
type account struct {
	nodes map[string]*node
	// tenants are workspaces by id, and charged is what they take by node.
	tenants map[string]tenant
	charged map[string]amounts
	closed  sets.Set[string]
	// classes are the member's LocalStorages by name, and disks the room for new local volumes by node.
	classes map[string]berth.LocalStorageClass
	disks   map[string]amounts
}

type node struct {
	// object has only what selectors and tolerations read.
	object      corev1.Node
	usable      bool
	allocatable amounts
	others      amounts
}

// tenant is a workspace's room: what the hub reserved, and what its pod is reported to take.
type tenant struct{ reserved, running share }

type share struct {
	node    string
	amounts amounts
}

// charge counts a workspace once. Where its pod is known to be overrides where it was expected, and
// while its size changes the larger of each resource counts.
func (t tenant) charge() share {
	if t.running.node == "" {
		return t.reserved
	}
	larger := amounts{}
	maps.Copy(larger, t.running.amounts)
	for name, amount := range t.reserved.amounts {
		larger[name] = max(larger[name], amount)
	}
	return share{t.running.node, larger}
}

func newAccount() *account {
	return &account{
		nodes: map[string]*node{}, tenants: map[string]tenant{}, charged: map[string]amounts{}, closed: sets.New[string](),
		classes: map[string]berth.LocalStorageClass{}, disks: map[string]amounts{},
	}
}

func (a *account) setNode(name string, facts link.NodeFacts) {
	a.nodes[name] = &node{
		object:      corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: facts.Labels}, Spec: corev1.NodeSpec{Taints: facts.Taints}},
		usable:      facts.Usable,
		allocatable: amountsOf(facts.Allocatable),
		others:      amountsOf(facts.Others),
	}
}

// edit changes a tenant, and says what that did to the member's room.
func (a *account) edit(id string, change func(*tenant)) Change {
	t := a.tenants[id]
	before := t.charge()
	change(&t)
	after := t.charge()
	if a.tenants[id] = t; after.node == "" {
		delete(a.tenants, id)
	}
	if before.node == after.node && maps.Equal(before.amounts, after.amounts) {
		return unchanged
	}
	a.book(before, -1)
	a.book(after, +1)
	if before.node == "" {
		return RoomTaken
	}
	return RoomMayBeFree
}

func (a *account) book(s share, sign int64) {
	if s.node == "" {
		return
	}
	if a.charged[s.node] == nil {
		a.charged[s.node] = amounts{}
	}
	if a.charged[s.node].add(s.amounts, sign); len(a.charged[s.node]) == 0 {
		delete(a.charged, s.node)
	}
}

func (a *account) offered(n *node, name corev1.ResourceName) int64 {
	return n.allocatable[name] + a.disks[n.object.Name][name]
}

func (a *account) free(n *node, name corev1.ResourceName) int64 {
	return a.offered(n, name) - n.others[name] - a.charged[n.object.Name][name]
}

// Capacity sums up a member's usable nodes for people.
type Capacity struct {
	Nodes             int32
	Allocatable, Free corev1.ResourceList
}

func (a *account) capacity() Capacity {
	var result Capacity
	allocatable, free := amounts{}, amounts{}
	for _, n := range a.nodes {
		if !n.usable {
			continue
		}
		result.Nodes++
		for name, amount := range n.allocatable {
			allocatable[name] += amount
			free[name] += max(0, a.free(n, name))
		}
	}
	result.Allocatable, result.Free = readable(allocatable), readable(free)
	return result
}

// readable rounds bytes down to mebibytes.
func readable(a amounts) corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, amount := range a {
		if inBytes(name) {
			amount &^= 1<<20 - 1
		}
		list[name] = quantityOf(name, amount)
	}
	return list
}
