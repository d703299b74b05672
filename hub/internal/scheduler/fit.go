package scheduler

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// need is a Demand made ready to test against many nodes.
type need struct {
	*Demand

	amounts  amounts
	affinity nodeaffinity.RequiredNodeAffinity
}

func newNeed(demand *Demand) need {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: demand.Size.NodeSelector, Affinity: demand.Size.Affinity}}
	return need{demand, amountsOf(demand.Requests), nodeaffinity.GetRequiredNodeAffinity(pod)}
}

// obstacle is why a node is ruled out. The further a node gets, the more it says of the member.
type obstacle int

const (
	notUsable obstacle = iota
	notSelected
	volumeElsewhere
	tainted
	full
)

// fit is the best node of a member.
type fit struct {
	node string
	// load is the share, from 0 to 1, of the scarcest needed resource that is taken on the nodes that
	// the pod could use.
	load float64
}

// fitNodes finds the node with the most room to spare, as Kubernetes' scheduler would.
func fitNodes(n need, memberName string, a *account) (fit, Rejection) {
	var best fit
	if len(n.Volumes[memberName]) > 0 {
		n.amounts = amountsOf(a.requests(n.Demand, memberName))
	}
	bestSpare, furthest, taint := -1.0, notUsable, ""
	total, free := amounts{}, amounts{}
	// lacking is what no node has enough of, whatever else it has.
	lacking := amounts{}
	lacking.add(n.amounts, +1)
	for name, candidate := range a.nodes {
		stoppedBy, untolerated := n.obstacle(memberName, candidate)
		furthest, taint = max(furthest, stoppedBy), max(taint, untolerated)
		if stoppedBy != full {
			continue
		}
		spare := 1.0
		for resource, amount := range n.amounts {
			left := a.free(candidate, resource)
			total[resource] += a.offered(candidate, resource)
			free[resource] += max(0, left)
			if left < amount {
				spare = -1
				continue
			}
			delete(lacking, resource)
			spare = min(spare, float64(left-amount)/float64(a.offered(candidate, resource)))
		}
		if spare > bestSpare || (spare == bestSpare && name < best.node) {
			best.node, bestSpare = name, spare
		}
	}
	if best.node == "" {
		return fit{}, n.explain(furthest, taint, lacking)
	}
	for resource := range n.amounts {
		best.load = max(best.load, 1-float64(free[resource])/float64(total[resource]))
	}
	return best, Rejection{}
}

// obstacle returns full if nothing but room is left to check.
func (n need) obstacle(memberName string, candidate *node) (stoppedBy obstacle, taint string) {
	if !candidate.usable {
		return notUsable, ""
	}
	if matches, _ := n.affinity.Match(&candidate.object); !matches { // a malformed term matches nothing
		return notSelected, ""
	}
	for _, tie := range n.Ties {
		if !candidate.within(tie.Members[memberName]) {
			return volumeElsewhere, ""
		}
	}
	for _, volume := range n.Volumes[memberName] {
		if !candidate.within(volume.Nodes) {
			return volumeElsewhere, ""
		}
	}
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if untolerated, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), candidate.object.Spec.Taints, n.Size.Tolerations, repels, true); found {
		return tainted, untolerated.ToString()
	}
	return full, ""
}

// within is true for all nodes if there is no selector.
func (n *node) within(selector *corev1.NodeSelector) bool {
	if selector == nil {
		return true
	}
	matches, _ := corev1helpers.MatchNodeSelectorTerms(&n.object, selector) // a malformed term matches nothing
	return matches
}

// explain leaves out how much is free, so that a waiting workspace's status does not change with
// every pod that comes and goes.
func (n need) explain(furthest obstacle, taint string, lacking amounts) Rejection {
	switch furthest {
	case notUsable:
		return Rejection{NoNodes, "it has no node that is ready and not cordoned"}
	case notSelected:
		return Rejection{NodesNotSelected, "no ready node matches the size's node selector and affinity"}
	case volumeElsewhere:
		return Rejection{VolumeElsewhere, "no ready node that the size allows can mount all of the claims"}
	case tainted:
		return Rejection{NodesTainted, "the size does not tolerate its nodes' taint " + taint}
	default:
		if len(lacking) == 0 {
			return Rejection{NoRoom, fmt.Sprintf("no one node has all of %s free", n.amounts)}
		}
		return Rejection{NoRoom, fmt.Sprintf("no node has %s free", lacking)}
	}
}
