package scheduler

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// defaultPods is the kubelet's default limit.
const defaultPods = 110

// forecast is a member that autoscales, as it will be once the pods that await a node have one.
type forecast struct {
	// claimed is what those pods will take on nodes that have just arrived.
	claimed map[*node]amounts
	// coming are the nodes that they will bring about, and an empty one for each pool that can grow further.
	coming []*node
	// atLimit names a pool that cannot.
	atLimit string
}

func (a *account) forecast(pools []berth.NodePool) (f forecast) {
	if len(pools) == 0 {
		return f
	}
	f.claimed = map[*node]amounts{}
	present := make([][]*node, len(pools))
	for _, n := range a.listed {
		if i := slices.IndexFunc(pools, func(pool berth.NodePool) bool { return n.hasLabels(pool.Labels) }); i >= 0 && n.reported {
			present[i] = append(present[i], n)
		}
	}
	waiting := slices.Sorted(maps.Keys(a.awaiting))
	for i := range pools {
		var pods []amounts
		for _, id := range waiting {
			if s := a.awaiting[id]; s.pool == pools[i].Name {
				pods = append(pods, s.amounts)
			}
		}
		f.grow(&pools[i], present[i], pods)
	}
	return f
}

// grow packs the pods onto the pool's present nodes, and then onto new ones.
func (f *forecast) grow(pool *berth.NodePool, present []*node, pods []amounts) {
	if len(pods) > 0 {
		slices.SortFunc(present, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	}
	blank := blankNode(pool)
	var coming []*node
	for _, pod := range pods {
		if i := slices.IndexFunc(present, func(n *node) bool { return n.usable && n.free.minus(f.claimed[n]).covers(pod) }); i >= 0 {
			f.claimed[present[i]] = f.claimed[present[i]].plus(pod)
			continue
		}
		i := slices.IndexFunc(coming, func(n *node) bool { return n.free.covers(pod) })
		if i < 0 {
			i, coming = len(coming), append(coming, new(blank))
		}
		coming[i].charged = coming[i].charged.plus(pod)
		coming[i].balance()
	}
	room := max(0, int(pool.MaxNodes)-len(present))
	if len(coming) >= room {
		f.atLimit = pool.Name
	}
	f.coming = append(f.coming, append(coming, &blank)[:min(len(coming)+1, room)]...)
}

func blankNode(pool *berth.NodePool) node {
	blank := node{pool: pool.Name}
	blank.describe(&link.NodeFacts{Usable: true, Labels: pool.Labels, Taints: pool.Taints, Allocatable: pool.Allocatable})
	if _, limited := pool.Allocatable[corev1.ResourcePods]; !limited {
		blank.allocatable = blank.allocatable.plus(single(corev1.ResourcePods, defaultPods))
	}
	blank.balance()
	return blank
}
