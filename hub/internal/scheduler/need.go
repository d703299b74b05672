package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-project/berth/pkg/link"
)

// need is a Demand made ready to test against many members and nodes. The Ledger's lock guards it.
type need struct {
	*Demand

	requests    amounts
	accelerated bool
	image       link.ImageHash

	ownClusters, kindClusters, sizeClusters labels.Selector
	// preferred has a selector for each of the policy's preferred clusters.
	preferred []labels.Selector
	// affinity is nil if the size has none that is required, and shown is the node that it looks at.
	affinity *nodeaffinity.LazyErrorNodeSelector
	shown    *corev1.Node
}

func newNeed(demand *Demand) *need {
	n := &need{
		Demand: demand, requests: amountsOf(demand.Requests), image: link.HashImage(demand.Image),
		ownClusters: compile(demand.Policy.ClusterSelector), kindClusters: compile(demand.KindClusters), sizeClusters: compile(demand.SizeClusters),
	}
	n.accelerated = slices.ContainsFunc(n.requests, isAccelerator)
	for _, preference := range demand.Policy.PreferredClusters {
		n.preferred = append(n.preferred, compile(preference.Selector))
	}
	if all := demand.Size.Affinity; all != nil && all.NodeAffinity != nil && all.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		n.affinity = nodeaffinity.NewLazyErrorNodeSelector(all.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return n
}

// compile matches everything without a selector, and nothing with a malformed one.
func compile(selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return labels.Everything()
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

func (n *need) show(candidate *node) *corev1.Node {
	if n.shown == nil {
		n.shown = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}
	}
	return candidate.show(n.shown)
}
