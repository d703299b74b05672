package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// maxPasses is how many later arrivals may take what a workspace waits for, before it is kept from them.
	// Without that a large one would starve; with none, one large workspace would idle a node at once.
	maxPasses = 5
	// maxEarmarks bounds the nodes that stand part empty, and apart from those the quota that each namespace keeps.
	maxEarmarks = 16
)

// earmark is room or quota that is kept for a ticket as it comes free. Others may have only what is
// free beyond it.
type earmark struct {
	holder *ticket
	// node is nil while the holder is over quota: the fleet's room is not held for a team's own limit.
	node  *node
	room  amounts
	quota amounts
	// ownerOnly is true if the quota is kept only from the holder's owner's other workspaces.
	ownerOnly bool
}

type earmarks []earmark

// keptFrom returns the earmarks that bind a ticket. All their holders come before it in line.
func (l *Ledger) keptFrom(t *ticket) (kept earmarks) {
	for _, e := range l.earmarks {
		switch holder := e.holder; {
		case holder == t || holder.served || holder.Priority < t.Priority:
		case holder.Priority > t.Priority,
			holder.standing.Overtaken && (!t.standing.Overtaken || holder.before(t) < 0):
			kept = append(kept, e)
		}
	}
	return kept
}

func (all earmarks) on(n *node) (kept amounts) {
	for i := range all {
		if all[i].node == n {
			kept = kept.plus(all[i].room)
		}
	}
	return kept
}

// leave reports whether the requests fit in what is free beyond the earmarks.
func (all earmarks) leave(n *node, free, requests amounts) bool {
	kept := all.on(n)
	return kept == nil || free.minus(kept).covers(requests)
}

func (all earmarks) ofQuota(s scope, name corev1.ResourceName) (kept int64) {
	for _, e := range all {
		if scopes := scopesOf(e.holder.Key.Namespace, e.holder.Owner); slices.Contains(scopes[:], s) && (s.perOwner || !e.ownerOnly) {
			kept += e.quota.of(name)
		}
	}
	return kept
}

// earmark keeps for a head the node that is closest to fitting it. Nothing is kept for one that no node
// could hold, or if there is nobody to keep it from.
func (r *round) earmark(t *ticket, increase amounts, over *limit) {
	e := earmark{holder: t, quota: increase}
	switch {
	case !t.standing.Overtaken && t.Priority <= r.lowest:
		return
	case over != nil:
		if !r.mayKeepQuota(t.Key.Namespace) || !r.couldBeHeld(t) {
			return
		}
		if e.ownerOnly = over.perOwner; over.name == corev1.ResourceStorage { // only a deletion frees that, so it holds up no resume
			e.quota = single(over.name, increase.of(over.name))
		}
	case !r.mayKeepRoom():
		return
	default:
		if e.node, e.room = r.closest(t); e.node == nil {
			return
		}
	}
	r.earmarks = append(r.earmarks, e)
}

func (all earmarks) count(matches func(*earmark) bool) (count int) {
	for i := range all {
		if matches(&all[i]) {
			count++
		}
	}
	return count
}

func (r *round) mayKeepRoom() bool {
	return r.earmarks.count(func(e *earmark) bool { return e.node != nil }) < maxEarmarks
}

func (r *round) mayKeepQuota(namespace string) bool {
	return r.earmarks.count(func(e *earmark) bool { return e.node == nil && e.holder.Key.Namespace == namespace }) < maxEarmarks
}

// couldBeHeld reports whether some node would fit the ticket if every workspace left it.
func (r *round) couldBeHeld(t *ticket) bool {
	for _, n := range t.needs {
		for s := range r.sites(n) {
			for candidate := range s.nodes(s.account.forecast(s.cluster.Spec.Autoscaling.NodePools)) {
				if candidate.couldHold(s.requests) && s.allows(candidate) {
					return true
				}
			}
		}
	}
	return false
}

// closest returns the node on which the least is missing. What is missing on an earmarked node never
// grows, so choosing anew in each round only brings the ticket nearer.
func (r *round) closest(t *ticket) (best *node, room amounts) {
	var least float64
	for _, n := range t.needs {
		for s := range r.sites(n) {
			own := s.account.tenants[t.ID].charge()
			for candidate := range s.nodes(s.account.forecast(s.cluster.Spec.Autoscaling.NodePools)) {
				if !candidate.couldHold(s.requests) {
					continue
				}
				wanted := s.requests
				if own.exists() && own.node == candidate.name {
					wanted = wanted.beyond(own.amounts)
				}
				kept, missing := r.earmarks.on(candidate), 0.0
				for _, x := range wanted {
					missing += float64(max(0, x.value+kept.of(x.name)-candidate.free.of(x.name))) / float64(x.value)
				}
				if (best == nil || missing < least || (missing == least && candidate.name < best.name)) && s.allows(candidate) {
					best, room, least = candidate, wanted, missing
				}
			}
		}
	}
	return best, room
}
