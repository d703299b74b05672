package scheduler

import (
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/pkg/link"
)

// node is the room on one node. A fleet may have a hundred thousand, so it is kept small.
type node struct {
	name string
	// pool is set for a node that an autoscaler has yet to add.
	pool   string
	labels []label
	taints []corev1.Taint
	images []link.ImageHash
	// reported is false while only a reservation or a disk speaks of the node.
	reported, usable, accelerated bool

	allocatable, disks amounts
	// others is what pods that are not workspaces take, and charged what workspaces do.
	others, charged amounts
	// free follows from those four. It is negative where the node is over-committed.
	free amounts
}

// label shares its key with other nodes. A value is often the node's own, and sharing that costs more than it saves.
type label struct {
	key   unique.Handle[string]
	value string
}

// describe takes in a report, or with nil its absence.
func (n *node) describe(facts *link.NodeFacts) {
	if n.reported = facts != nil; facts == nil {
		facts = &link.NodeFacts{}
	}
	n.usable, n.taints, n.images = facts.Usable, facts.Taints, slices.Clip(facts.Images)
	n.allocatable, n.others = amountsOf(facts.Allocatable), amountsOf(facts.Others)
	n.accelerated = slices.ContainsFunc(n.allocatable, isAccelerator)
	n.labels = make([]label, 0, len(facts.Labels))
	for key, value := range facts.Labels {
		n.labels = append(n.labels, label{unique.Make(key), value})
	}
	n.balance()
}

func (n *node) balance() { n.free = n.offered().minus(n.others).minus(n.charged) }

func (n *node) offered() amounts {
	if len(n.disks) == 0 {
		return n.allocatable
	}
	return n.allocatable.plus(n.disks)
}

// couldHold reports whether the requests would fit if every workspace left.
func (n *node) couldHold(requests amounts) bool {
	for _, needed := range requests {
		if n.free.of(needed.name)+n.charged.of(needed.name) < needed.value {
			return false
		}
	}
	return true
}

func (n *node) hasLabels(wanted map[string]string) bool {
	for key, value := range wanted {
		if !slices.ContainsFunc(n.labels, func(l label) bool { return l.key.Value() == key && l.value == value }) {
			return false
		}
	}
	return true
}

// show makes an object look like the node to a selector.
func (n *node) show(object *corev1.Node) *corev1.Node {
	clear(object.Labels)
	object.Name = n.name
	for _, l := range n.labels {
		object.Labels[l.key.Value()] = l.value
	}
	return object
}

// isAccelerator goes by name, since other extended resources, such as network interfaces, are on every node.
func isAccelerator(x amount) bool {
	vendor, device, extended := strings.Cut(string(x.name), "/")
	_, local := classOf(x.name)
	return extended && !local && (strings.Contains(string(x.name), "gpu") || vendor == "nvidia.com" || vendor == "habana.ai" ||
		device == "tpu" || strings.HasPrefix(device, "neuron"))
}
