package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// inOrder visits tickets by priority. Within one, those who were overtaken come first, by age; and then
// always the oldest of the namespace that has the least. A visit returns what the ticket's namespace gains.
func (l *Ledger) inOrder(tickets []*ticket, visit func(*ticket) (gained amounts)) {
	slices.SortFunc(tickets, func(a, b *ticket) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), firstIf(a.standing.Overtaken, b.standing.Overtaken), a.before(b))
	})
	var offered amounts
	for _, m := range l.fleet {
		offered = offered.plus(m.account.summary().offered)
	}
	teams := map[string]*team{}
	for _, t := range tickets {
		if s := (scope{namespace: t.Key.Namespace}); teams[s.namespace] == nil {
			teams[s.namespace] = &team{}
			teams[s.namespace].gain(l.used.of(s).plus(l.promised.of(s)), offered)
		}
	}
	for len(tickets) > 0 {
		var turns []*team
		for priority := tickets[0].Priority; len(tickets) > 0 && tickets[0].Priority == priority; tickets = tickets[1:] {
			t := tickets[0]
			own := teams[t.Key.Namespace]
			if t.standing.Overtaken {
				own.gain(visit(t), offered)
			} else if own.waiting = append(own.waiting, t); len(own.waiting) == 1 {
				turns = append(turns, own)
			}
		}
		takeTurns(turns, func(own *team, t *ticket) { own.gain(visit(t), offered) })
	}
}

// team is a namespace during a round.
type team struct {
	has amounts
	// share is its dominant share: the largest fraction that it has of any one resource of the fleet.
	share   float64
	waiting []*ticket
}

func (t *team) gain(more, offered amounts) {
	if len(more) == 0 {
		return
	}
	t.has = t.has.plus(more)
	for _, x := range t.has {
		if total := offered.of(x.name); total > 0 && x.name != corev1.ResourceStorage {
			t.share = max(t.share, float64(x.value)/float64(total))
		}
	}
}

func takeTurns(teams []*team, turn func(*team, *ticket)) {
	// The next to go is last, where it is cheap to take and, often, to put back.
	later := func(a, b *team) int { return cmp.Or(cmp.Compare(b.share, a.share), b.waiting[0].before(a.waiting[0])) }
	slices.SortFunc(teams, later)
	for len(teams) > 0 {
		next := teams[len(teams)-1]
		teams = teams[:len(teams)-1]
		turn(next, next.waiting[0])
		if next.waiting = next.waiting[1:]; len(next.waiting) > 0 {
			at, _ := slices.BinarySearchFunc(teams, next, later)
			teams = slices.Insert(teams, at, next)
		}
	}
}

// firstIf sorts true before false.
func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return +1
	}
}

// position is the ticket's place if each one ahead of it started in turn.
func (l *Ledger) position(own *ticket) (position, length int) {
	l.inOrder(append(l.unserved(own), own), func(t *ticket) amounts {
		if length++; t == own {
			position = length
		}
		return l.increase(&t.Workspace, t.needs[0])
	})
	return position, length
}

// Line returns those who wait, in the order in which they would start.
func (l *Ledger) Line() (line []Workspace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inOrder(l.unserved(nil), func(t *ticket) amounts {
		line = append(line, t.Workspace)
		return l.increase(&t.Workspace, t.needs[0])
	})
	return line
}

func (l *Ledger) unserved(except *ticket) (tickets []*ticket) {
	for _, t := range l.line {
		if t != except && !t.served && t.call == nil {
			tickets = append(tickets, t)
		}
	}
	return tickets
}
