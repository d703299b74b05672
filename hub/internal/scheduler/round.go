package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Outcome says who should act on a round.
type Outcome struct {
	// Waiting should ask again: room is set aside for them, or their standing has changed.
	Waiting []types.NamespacedName
	// Idle have come to be [Ledger.Wanted].
	Idle []types.NamespacedName
}

// round is one walk along the line.
type round struct {
	*Ledger

	outcome Outcome
	// full has the classes that found no room. Room only shrinks during a round.
	full sets.Set[string]
	// headed has the classes that have a head, and hopeless those for which no pause would make room.
	headed, hopeless sets.Set[headKey]
	// spoken has the ids of those whose room a ticket is counting on.
	spoken sets.Set[string]
}

type headKey struct {
	class string
	// blocked is the scope whose quota is in the way, if any.
	blocked scope
}

// Round offers what is free to those in line, in their order.
func (l *Ledger) Round() Outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.expected) > 0 {
		return Outcome{}
	}
	tickets := l.unserved(nil)
	r := round{Ledger: l, full: sets.New[string](), headed: sets.New[headKey](), hopeless: sets.New[headKey](), spoken: sets.New[string]()}
	wanted := l.wanted
	clear(l.reasons)
	l.freed, l.earmarks, l.wanted = false, nil, sets.New[string]()
	var heads []*ticket
	// The heads of the last round stand meanwhile, so that this one's calls count as passing them.
	l.inOrder(tickets, func(t *ticket) amounts {
		if r.serve(t) {
			heads = append(heads, t)
		}
		if t.call == nil {
			return nil
		}
		return t.call.quota
	})
	l.heads = heads
	for id := range l.wanted.Difference(wanted) {
		r.outcome.Idle = append(r.outcome.Idle, l.workspaces[id].Key)
	}
	return r.outcome
}

// serve calls the ticket if it can, and otherwise reports whether it is the first of its class to wait.
func (r *round) serve(t *ticket) (head bool) {
	kept, increase := r.keptFrom(t), r.increase(&t.Workspace, t.needs[0])
	over := r.exceeded(&t.Workspace, increase, kept)
	if over == nil && r.offer(t, increase, kept) {
		r.outcome.Waiting = append(r.outcome.Waiting, t.Key)
		return false
	}
	key := headKey{class: t.needs[0].Class}
	if over != nil {
		key.blocked = over.scopeFor(&t.Workspace)
	}
	standing := Standing{Overtaken: t.standing.Overtaken, overQuota: over != nil}
	if over == nil || increase.of(over.name) <= over.value { // else no wait is long enough
		if !r.hopeless.Has(key) && r.mayKeepRoom() {
			if standing.Preempting = r.preempt(t, increase, kept); !standing.Preempting {
				r.hopeless.Insert(key)
			}
		}
		if head = !r.headed.Has(key) || t.standing.Overtaken; head && !standing.Preempting {
			r.earmark(t, increase, over)
		}
		r.headed.Insert(key)
	}
	if t.unanswered || standing != t.standing {
		r.outcome.Waiting = append(r.outcome.Waiting, t.Key)
	}
	t.standing, t.unanswered = standing, false
	return head || standing.Preempting
}

func (r *round) offer(t *ticket, increase amounts, kept earmarks) bool {
	for _, n := range t.needs {
		if r.full.Has(n.Class) {
			continue
		}
		found, fits := r.search(query{n, &t.Workspace, kept})
		if !fits {
			r.full.Insert(n.Class)
			continue
		}
		c := &call{member: found.cluster.Name, class: n.Class, room: found.share(), booked: found.share(), quota: increase}
		if own := found.account.tenants[t.ID].charge(); own.exists() && own.node == c.room.node && own.pool == c.room.pool {
			c.booked.amounts = c.room.amounts.beyond(own.amounts)
		}
		if n.NewHome != nil {
			c.quota = increase.atLeast(single(corev1.ResourceStorage, HomeSize(n.NewHome, found.cluster.Spec.Defaults)).beyond(t.home()))
		}
		r.overtake(t, found)
		r.makeCall(t, c)
		t.unanswered = false
		return true
	}
	return false
}

// overtake counts a start against each earlier head that waits for the same room or quota.
func (l *Ledger) overtake(t *ticket, found spot) {
	for _, head := range l.heads {
		if head == t || head.standing.Overtaken || head.served || head.call != nil || head.Priority < t.Priority || head.before(t) > 0 {
			continue
		}
		if !l.competes(head, t, found) {
			continue
		}
		if head.passed++; head.passed >= maxPasses {
			head.standing.Overtaken, head.unanswered = true, true
			l.loosen()
		}
	}
}

func (l *Ledger) competes(head, t *ticket, found spot) bool {
	takes := counted(found.requests)
	if head.standing.overQuota {
		over := l.exceeded(&head.Workspace, l.increase(&head.Workspace, head.needs[0]), nil)
		return over != nil && over.scopeFor(&head.Workspace) == over.scopeFor(&t.Workspace) &&
			(takes.of(over.name) > 0 || (over.name == corev1.ResourceStorage && found.NewHome != nil))
	}
	return slices.ContainsFunc(head.needs, func(n *need) bool {
		name := found.cluster.Name
		if !n.considers(name) || (n.Stay != nil && n.Stay.Name != name) || !found.node.couldHold(n.requests) {
			return false
		}
		short := n.requests.beyond(found.node.free.minus(found.requests))
		if !slices.ContainsFunc(short, func(x amount) bool { return found.requests.of(x.name) > 0 }) {
			return false
		}
		s, rejection := n.at(found.cluster, found.account)
		return rejection == (Rejection{}) && n.screen(NewCandidate(found.cluster, true), found.account) == "" && s.allows(found.node)
	})
}
