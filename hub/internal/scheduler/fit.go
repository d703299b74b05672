package scheduler

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// site is a need on one member that has passed the screen.
type site struct {
	*need

	cluster *berth.MemberCluster
	account *account
	volumes []Volume
	// requests has the new local volumes added.
	requests amounts
}

// at returns a rejection if the member lacks a claim or a class that must be there.
func (n *need) at(cluster *berth.MemberCluster, a *account) (site, Rejection) {
	s := site{need: n, cluster: cluster, account: a, requests: n.requests}
	if n.Volumes == nil {
		return s, Rejection{}
	}
	s.volumes = n.Volumes(cluster)
	s.requests = a.withVolumes(n.requests, s.volumes)
	for _, v := range s.volumes {
		switch {
		case n.Stay != nil:
		case v.Missing:
			return s, Rejection{ClaimElsewhere, fmt.Sprintf("it has no claim %q to hold Common homes in namespace %q", v.Claim, n.Namespace.Name)}
		case a.fleetClasses.onlyElsewhere(v.Class, cluster.Name):
			return s, Rejection{NoStorageClass, fmt.Sprintf("it has no StorageClass %q", v.Class)}
		}
	}
	return s, Rejection{}
}

// obstacle is why a node is ruled out. The further a node gets, the more it says of the member.
type obstacle int

const (
	notUsable obstacle = iota
	notSelected
	volumeElsewhere
	tainted
	// onlyRoom means that nothing but room is left to check.
	onlyRoom
)

func (s site) obstacle(candidate *node) (obstacle, corev1.Taint) {
	switch {
	case !candidate.usable:
		return notUsable, corev1.Taint{}
	case !candidate.hasLabels(s.Size.NodeSelector) || !s.attracts(candidate):
		return notSelected, corev1.Taint{}
	case slices.ContainsFunc(s.Ties, func(tie Tie) bool { return !s.within(candidate, tie.Members[s.cluster.Name]) }),
		slices.ContainsFunc(s.volumes, func(volume Volume) bool { return !s.within(candidate, volume.Nodes) }):
		return volumeElsewhere, corev1.Taint{}
	case len(candidate.taints) == 0:
		return onlyRoom, corev1.Taint{}
	}
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), candidate.taints, s.Size.Tolerations, repels, true); found {
		return tainted, taint
	}
	return onlyRoom, corev1.Taint{}
}

func (s site) allows(candidate *node) bool {
	stoppedBy, _ := s.obstacle(candidate)
	return stoppedBy == onlyRoom
}

func (n *need) attracts(candidate *node) bool {
	if n.affinity == nil {
		return true
	}
	matches, _ := n.affinity.Match(n.show(candidate)) // a malformed term matches nothing
	return matches
}

// within is true for all nodes if there is no selector.
func (n *need) within(candidate *node, selector *corev1.NodeSelector) bool {
	if selector == nil {
		return true
	}
	matches, _ := corev1helpers.MatchNodeSelectorTerms(n.show(candidate), selector) // a malformed term matches nothing
	return matches
}

// nodes yields each of the member's nodes, present or coming, with the room that is free on it.
func (s site) nodes(f forecast) func(yield func(*node, amounts) bool) {
	return func(yield func(*node, amounts) bool) {
		s.account.prefetch()
		for _, n := range s.account.listed {
			free := n.free
			if claimed := f.claimed[n]; claimed != nil {
				free = free.minus(claimed)
			}
			if !yield(n, free) {
				return
			}
		}
		for _, n := range f.coming {
			if !yield(n, n.free) {
				return
			}
		}
	}
}

// bestNode returns nil if no node has room, beyond what is kept for others.
func (s site) bestNode(kept earmarks) (best *node) {
	var bestScore float64
	for candidate, free := range s.nodes(s.account.forecast(s.cluster.Spec.Autoscaling.NodePools)) {
		if !free.covers(s.requests) || !kept.leave(candidate, free, s.requests) {
			continue
		}
		score := s.nodeScore(candidate, free)
		if (best == nil || score > bestScore || (score == bestScore && candidate.name < best.name)) && s.allows(candidate) {
			best, bestScore = candidate, score
		}
	}
	return best
}

// whyNot is for a member with no best node. It leaves out how much is free, so that a waiting workspace's
// status does not change with every pod that comes and goes.
func (s site) whyNot() Rejection {
	f := s.account.forecast(s.cluster.Spec.Autoscaling.NodePools)
	furthest, taint := notUsable, ""
	// lacking is what no node has enough of, whatever else it has.
	lacking := slices.Clone(s.requests)
	for candidate, free := range s.nodes(f) {
		stoppedBy, untolerated := s.obstacle(candidate)
		switch furthest = max(furthest, stoppedBy); {
		case stoppedBy == tainted:
			taint = max(taint, untolerated.ToString())
		case stoppedBy != onlyRoom:
		case free.covers(s.requests):
			return Rejection{RoomKept, "the room that it has is kept for a workspace ahead in the queue"}
		default:
			lacking = slices.DeleteFunc(lacking, func(x amount) bool { return free.of(x.name) >= x.value })
		}
	}
	rejection := s.wordObstacle(furthest, taint, lacking)
	if f.atLimit != "" {
		rejection.Detail += fmt.Sprintf(", and node pool %q is at its maxNodes", f.atLimit)
	}
	return rejection
}

func (s site) wordObstacle(furthest obstacle, taint string, lacking amounts) Rejection {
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
			return Rejection{NoRoom, fmt.Sprintf("no one node has all of %s free", s.requests)}
		}
		return Rejection{NoRoom, fmt.Sprintf("no node has %s free", lacking)}
	}
}
