package scheduler

import (
	"slices"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Place finds room for the workspace within its quotas, and reserves it.
func (l *Ledger) Place(w Workspace, demand *Demand) Decision {
	n := newNeed(demand)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.place(w, n)
}

// Refit makes a placement's reservation what the workspace needs now, as when it resumes, changes size
// or gets its volume. The demand must be to Stay. Its own present room counts as free, and on a refusal
// stays reserved.
func (l *Ledger) Refit(w Workspace, placement berth.Placement, demand *Demand) Decision {
	n := newNeed(demand)
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(placement.Cluster)
	s, _ := n.at(demand.Stay, a) // one that stays is not rejected
	present := a.tenants[w.ID]
	room := share{amounts: s.requests}
	// What it has already, it may keep, even on a node that is now full or cordoned.
	switch {
	case slices.Equal(s.requests, amountsOf(placement.Reserved)):
		return Decision{Cluster: placement.Cluster, Node: placement.Node, NodePool: placement.NodePool, Reserved: placement.Reserved}
	case present.running.amounts.covers(s.requests):
		room.node = present.running.node
	case !present.reserved.amounts.covers(s.requests):
		return l.place(w, n)
	default:
		room.node, room.pool = present.reserved.node, present.reserved.pool
		// Its volume may have been made on another node.
		if found, fits := l.search(query{n, &w, l.keptFrom(l.ticketFor(w))}); fits && (a.nodes[room.node] == nil || !s.allows(a.nodes[room.node])) {
			room = found.share()
		}
	}
	return l.reserve(w, placement.Cluster, room)
}

func (l *Ledger) place(w Workspace, n *need) Decision {
	t := l.ticketFor(w)
	l.lower(w.Priority)
	called := l.withdrawCall(t)
	q := query{n, &w, l.keptFrom(t)}
	found, decision := l.decide(q, called)
	if found.node != nil && n.NewHome != nil {
		w.Storage = max(w.Storage, HomeSize(n.NewHome, found.cluster.Spec.Defaults))
	}
	switch {
	case found.node == nil:
		l.makeCall(t, called)
		return decision
	case n.Paused:
		l.makeCall(t, called)
		return Decision{Cluster: found.cluster.Name, Node: found.node.name, NodePool: found.node.pool, Storage: w.Storage}
	case called == nil && l.othersFirst(t):
		return Decision{Queued: true}
	case called == nil:
		l.overtake(t, found)
	case called.member != found.cluster.Name || !called.room.equal(found.share()):
		l.loosen()
	}
	t.served = true
	decision = l.reserve(w, found.cluster.Name, found.share())
	decision.Storage = w.Storage
	return decision
}

// decide returns a spot with no node, and the reason, if the workspace cannot start.
func (l *Ledger) decide(q query, called *call) (spot, Decision) {
	increase := l.increase(q.workspace, q.need)
	if over := l.exceeded(q.workspace, increase, q.kept); over != nil {
		return spot{}, Decision{OverQuota: over.refusal(increase)}
	}
	if found := l.answer(q, called); found.node != nil {
		return found, Decision{}
	}
	if found, fits := l.search(q); fits {
		return found, Decision{}
	}
	return spot{}, Decision{Rejections: l.rejections(q)}
}

// answer returns the very node that the workspace was called to, if that still suits it. Any other may be
// what someone after it was counting on.
func (l *Ledger) answer(q query, called *call) spot {
	if called == nil {
		return spot{}
	}
	for c, a := range l.candidates(q.need) {
		n := a.nodes[called.room.node]
		if c.Cluster.Name != called.member || n == nil || q.screen(c, a) != "" {
			continue
		}
		if s, rejection := q.at(c.Cluster, a); rejection == (Rejection{}) && s.allows(n) && n.free.covers(s.requests) && called.class == q.Class {
			return spot{site: s, node: n}
		}
	}
	return spot{}
}

func (l *Ledger) reserve(w Workspace, member string, room share) Decision {
	l.enrol(w)
	l.editTenant(member, w.ID, func(t *tenant) { t.reserved = room })
	l.account(member).summary() // the next decision needs it, and the search has just brought its nodes into the CPU's cache
	return Decision{Cluster: member, Node: room.node, NodePool: room.pool, Reserved: room.amounts.list()}
}

// Explanation is how a workspace would fare now.
type Explanation struct {
	// OverQuota says which quota is in the way, if one is.
	OverQuota string
	Members   []Verdict
	// Position counts from 1, in a line of this Length. Both include the workspace.
	Position, Length int
	// Waiting is false if that is only where it would be.
	Waiting bool
	Standing
}

// Explain changes nothing. The workspace's own room counts as free.
func (l *Ledger) Explain(w Workspace, demand *Demand) Explanation {
	n := newNeed(demand)
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.ticketFor(w)
	defer l.makeCall(t, l.withdrawCall(t))
	q, increase := query{n, &w, l.keptFrom(t)}, l.increase(&w, n)
	e := Explanation{Members: l.survey(q), Waiting: l.line[w.Key] != nil, Standing: t.standing}
	if over := l.exceeded(&w, increase, q.kept); over != nil {
		e.OverQuota = over.refusal(increase)
	}
	if !e.Waiting {
		t.needs = []*need{n}
	}
	e.Position, e.Length = l.position(t)
	return e
}
