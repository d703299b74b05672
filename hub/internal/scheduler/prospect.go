package scheduler

import (
	"iter"
	"math"
)

// maxOutlooks bounds the classes whose outlook is kept.
const maxOutlooks = 32

// noProspect is the bound of a member that cannot take the workspace.
var noProspect = math.Inf(-1)

// outlook is the highest score that a member could get, as of one version of its account.
type outlook struct {
	bound   float64
	version uint64
}

// bound needs no look at nodes.
func (n *need) bound(c Candidate, a *account) float64 {
	mayFit := len(c.Cluster.Spec.Autoscaling.NodePools) > 0 || a.summary().largest.covers(n.requests)
	if !mayFit || !n.considers(c.Cluster.Name) || n.screen(c, a) != "" {
		return noProspect
	}
	return n.memberScore(c.Cluster, a).Total()
}

// outlooksFor returns one for each member of the fleet. Between two workspaces of a class few members
// change, and only those are judged again.
func (l *Ledger) outlooksFor(n *need) []outlook {
	class := n.Class
	if n.Shape != "" && !l.selective && l.closers[n.Namespace.Name].Len() == 0 {
		class = n.Shape // no member tells this namespace from others
	}
	shared := class != "" && len(n.FilesOn) == 0
	all := l.outlooks[class]
	if all == nil || !shared {
		all = make([]outlook, len(l.fleet))
	}
	if shared && l.outlooks[class] == nil {
		if len(l.outlooks) == maxOutlooks {
			clear(l.outlooks)
		}
		l.outlooks[class] = all
	}
	for i, version := range l.versions {
		if all[i].version != version {
			all[i] = outlook{n.bound(l.fleet[i].Candidate, l.fleet[i].account), version}
		}
	}
	return all
}

// prospects yields the members that may have room with their bounds, the highest first and then by name.
func (l *Ledger) prospects(n *need) iter.Seq2[fleetMember, float64] {
	return func(yield func(fleetMember, float64) bool) {
		if n.Stay != nil {
			for c, a := range l.candidates(n) {
				yield(fleetMember{c, a}, 0)
			}
			return
		}
		// The search nearly always ends at the first, so choosing one at a time beats sorting.
		all, last, lastBound := l.outlooksFor(n), -1, math.Inf(1)
		for {
			next, nextBound := -1, noProspect
			for i, o := range all {
				if o.bound > nextBound && (o.bound < lastBound || o.bound == lastBound && i > last) {
					next, nextBound = i, o.bound
				}
			}
			if next < 0 || !yield(l.fleet[next], nextBound) {
				return
			}
			last, lastBound = next, nextBound
		}
	}
}
