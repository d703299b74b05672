package scheduler

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// SetIdle says since when a workspace whose kind allows it to be paused for another has not been used.
// The zero time means that it is in use, or may be.
func (l *Ledger) SetIdle(id string, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.workspaces[id]; t != nil && t.idleSince.IsZero() != since.IsZero() {
		l.editTenancy(id, func(t *tenancy) { t.idleSince = since })
		if len(l.line) > 0 {
			l.remind()
		}
	}
}

// Wanted reports whether a workspace of a higher priority is waiting for this idle one's room.
func (l *Ledger) Wanted(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.wanted.Has(id)
}

// trackYielding counts a pod that is stopping among the idle, so that no other is paused in its place.
func (l *Ledger) trackYielding(t *tenancy, reserves bool) {
	if !reserves {
		t.idleSince = time.Time{}
		if l.wanted.Has(t.ID) {
			l.wanted.Delete(t.ID)
			l.remind()
		}
	}
	if t.Key.Name != "" && len(t.members) > 0 && (!reserves || !t.idleSince.IsZero()) {
		l.yielding[t.ID] = t
	} else {
		delete(l.yielding, t.ID)
	}
}

func (t *tenancy) stopping() bool { return t.idleSince.IsZero() }

// cheaper orders those who would yield: the stopping, then the lowest priority, then the longest idle.
func cheaper(a, b *tenancy) int {
	return cmp.Or(firstIf(a.stopping(), b.stopping()), cmp.Compare(a.Priority, b.Priority), a.idleSince.Compare(b.idleSince), cmp.Compare(a.ID, b.ID))
}

// preemption is the search for those whose pause would let one ticket start.
type preemption struct {
	*round

	ticket   *ticket
	increase amounts
	kept     earmarks
	// able are all who could yield, the cheapest first.
	able []*tenancy
}

// preempt asks for the fewest pauses that let the ticket start, and for none unless they do.
func (r *round) preempt(t *ticket, increase amounts, kept earmarks) bool {
	p := preemption{round: r, ticket: t, increase: increase, kept: kept}
	for id, other := range r.yielding {
		if id != t.ID && !r.spoken.Has(id) && (other.stopping() || other.Priority < t.Priority) {
			p.able = append(p.able, other)
		}
	}
	// Once its pauses are made, a ticket goes on counting on the pods that are stopping.
	matters := func(other *tenancy) bool { return !other.stopping() || t.standing.Preempting }
	if !slices.ContainsFunc(p.able, matters) {
		return false
	}
	slices.SortFunc(p.able, cheaper)
	best, victims := p.choose()
	if !slices.ContainsFunc(victims, matters) {
		return false
	}
	for _, victim := range victims {
		if r.spoken.Insert(victim.ID); !victim.stopping() {
			r.wanted.Insert(victim.ID)
		}
	}
	r.earmarks = append(r.earmarks, earmark{holder: t, node: best.node, room: best.requests, quota: increase})
	return true
}

// choose tries each node that has someone who could yield, and the best of those that have room already.
func (p *preemption) choose() (best spot, victims []*tenancy) {
	consider := func(s spot) {
		chosen, enough := p.fewest(s)
		if enough && (best.node == nil || cmp.Or(lighter(chosen, victims), cmp.Compare(s.node.name, best.node.name)) < 0) {
			best, victims = s, chosen
		}
	}
	onMember := map[string][]string{}
	for _, other := range p.able {
		for _, member := range other.members {
			if name := p.account(member).tenants[other.ID].charge().node; name != "" && !slices.Contains(onMember[member], name) {
				onMember[member] = append(onMember[member], name)
			}
		}
	}
	for _, n := range p.ticket.needs {
		if found, fits := p.search(query{n, &p.ticket.Workspace, p.kept}); fits {
			consider(found)
		}
		for s := range p.sites(n) {
			for _, name := range onMember[s.cluster.Name] {
				if candidate := s.account.nodes[name]; candidate.couldHold(s.requests) && s.allows(candidate) {
					consider(spot{site: s, node: candidate})
				}
			}
		}
	}
	return best, victims
}

// lighter prefers fewer pauses, and then a cheaper dearest one. Both lists are in the order of cheaper.
func lighter(a, b []*tenancy) int {
	pauses := func(all []*tenancy) []*tenancy { return slices.DeleteFunc(slices.Clone(all), (*tenancy).stopping) }
	if a, b = pauses(a), pauses(b); len(a) != len(b) || len(a) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	return cheaper(a[len(a)-1], b[len(b)-1])
}

// fewest starts from all who could help, and spares each that it can, the dearest first.
func (p *preemption) fewest(s spot) (chosen []*tenancy, enough bool) {
	w := &p.ticket.Workspace
	// left is the room on the node once the ticket has its own. It is negative where some is missing.
	left := s.node.free.minus(p.kept.on(s.node)).minus(s.requests).plus(p.roomOf(w.ID, s))
	limits := p.limits[w.Key.Namespace]
	headroom := make([]int64, len(limits))
	for i := range limits {
		m, in := &limits[i], limits[i].scopeFor(w)
		headroom[i] = m.value - p.increase.of(m.name) - p.used.of(in).of(m.name) - p.promised.of(in).of(m.name) - p.kept.ofQuota(in, m.name)
	}
	yield := func(other *tenancy, sign int64) {
		left = combine(left, p.roomOf(other.ID, s), func(x, y int64) int64 { return x + sign*y })
		for i := range limits {
			if m := &limits[i]; m.name != corev1.ResourceStorage && m.scopeFor(w) == m.scopeFor(&other.Workspace) {
				headroom[i] += sign * other.usage.of(m.name)
			}
		}
	}
	suffices := func() bool {
		for i := range limits {
			if headroom[i] < 0 && p.increase.of(limits[i].name) > 0 {
				return false
			}
		}
		return !slices.ContainsFunc(s.requests, func(x amount) bool { return left.of(x.name) < 0 })
	}
	for _, other := range p.able {
		if suffices() {
			break
		}
		if p.roomOf(other.ID, s) != nil || (len(limits) > 0 && other.Key.Namespace == w.Key.Namespace) {
			yield(other, +1)
			chosen = append(chosen, other)
		}
	}
	if !suffices() {
		return nil, false
	}
	for i, other := range slices.Backward(chosen) {
		if yield(other, -1); suffices() {
			chosen = slices.Delete(chosen, i, i+1)
		} else {
			yield(other, +1)
		}
	}
	return chosen, true
}

func (*preemption) roomOf(id string, s spot) amounts {
	if charge := s.account.tenants[id].charge(); charge.node != "" && charge.node == s.node.name {
		return charge.amounts
	}
	return nil
}
