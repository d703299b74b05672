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
	labels []unique.Handle[label]
	taints []corev1.Taint
	images []link.ImageHash
	// reported is false while only a reservation or a disk speaks of the node.
	reported, usable, accelerated bool
	// selfNamed stands for a hostname label that repeats the name, which no other node could share.
	selfNamed bool

	allocatable, disks amounts
	// others is what pods that are not workspaces take, and charged what workspaces do.
	others, charged amounts
	// free follows from those four. It is negative where the node is over-committed.
	free amounts
}

// label is stored once, however many nodes have it.
type label struct{ key, value string }

// describe takes in a report, or with nil its absence. It keeps none of its maps, and leaves free to balance.
func (n *node) describe(facts *link.NodeFacts) {
	if n.reported = facts != nil; facts == nil {
		facts = &link.NodeFacts{}
	}
	n.usable, n.taints, n.images = facts.Usable, facts.Taints, slices.Clip(facts.Images)
	n.allocatable, n.others = amountsOf(facts.Allocatable), amountsOf(facts.Others)
	n.accelerated = slices.ContainsFunc(n.allocatable, isAccelerator)
	n.labels = make([]unique.Handle[label], 0, len(facts.Labels))
	n.selfNamed = facts.Labels[corev1.LabelHostname] == n.name
	for key, value := range facts.Labels {
		if !n.isOwnName(label{key, value}) {
			n.labels = append(n.labels, unique.Make(label{key, value}))
		}
	}
}

func (n *node) isOwnName(l label) bool {
	return n.selfNamed && l == label{corev1.LabelHostname, n.name}
}

func (n *node) balance() {
	less := func(free, taken int64) int64 { return free - taken }
	n.free = fold(fold(slices.Clone(n.offered()), n.others, less), n.charged, less)
}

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
		want := label{key, value}
		if !n.isOwnName(want) && !slices.ContainsFunc(n.labels, func(l unique.Handle[label]) bool { return l.Value() == want }) {
			return false
		}
	}
	return true
}

// show makes an object look like the node to a selector.
func (n *node) show(object *corev1.Node) *corev1.Node {
	clear(object.Labels)
	if object.Name = n.name; n.selfNamed {
		object.Labels[corev1.LabelHostname] = n.name
	}
	for _, l := range n.labels {
		object.Labels[l.Value().key] = l.Value().value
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
