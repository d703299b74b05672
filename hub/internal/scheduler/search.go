package scheduler

import (
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// spot is room for a need.
type spot struct {
	site

	node  *node
	score Score
}

func (s spot) share() share { return share{s.node.name, s.node.pool, s.requests} }

// query is one workspace's need, beside what is kept from it.
type query struct {
	*need

	workspace *Workspace
	kept      earmarks
}

// candidates yields the members that the need asks about.
func (l *Ledger) candidates(n *need) iter.Seq2[Candidate, *account] {
	return func(yield func(Candidate, *account) bool) {
		if n.Stay != nil {
			yield(Candidate{Cluster: n.Stay, Connected: true}, l.account(n.Stay.Name))
			return
		}
		for _, c := range l.fleet {
			if n.considers(c.Cluster.Name) && !yield(c.Candidate, c.account) {
				return
			}
		}
	}
}

// sites yields the members on which only room stands in the way.
func (l *Ledger) sites(n *need) iter.Seq[site] {
	return func(yield func(site) bool) {
		for c, a := range l.candidates(n) {
			if n.screen(c, a) != "" {
				continue
			}
			if s, rejection := n.at(c.Cluster, a); rejection == (Rejection{}) && !yield(s) {
				return
			}
		}
	}
}

// search finds the best spot. It looks at the nodes of a member only while that could still win, which
// in a fleet with room is usually one member.
func (l *Ledger) search(q query) (best spot, found bool) {
	if q.Stay != nil {
		defer l.account(q.Stay.Name).lift(q.workspace.ID)()
	}
	for p, bound := range l.prospects(q.need) {
		if found && best.score.Total() >= bound {
			break
		}
		if q.screen(p.Candidate, p.account) != "" { // who may go where never rests on a remembered bound
			continue
		}
		if s, _ := l.try(q, p.Candidate, p.account); s.node != nil && (!found || s.score.Total() > best.score.Total()) {
			best, found = s, true
		}
	}
	return best, found
}

// try is for a member that has passed the screen. If only room is lacking, it returns neither a node nor a rejection.
func (l *Ledger) try(q query, c Candidate, a *account) (spot, Rejection) {
	s, rejection := q.at(c.Cluster, a)
	if rejection != (Rejection{}) {
		return spot{}, rejection
	}
	if q.NewHome != nil && q.NewHome.Size == nil {
		home := single(corev1.ResourceStorage, HomeSize(q.NewHome, c.Cluster.Spec.Defaults))
		if over := l.exceeded(q.workspace, home.beyond(q.workspace.home()), q.kept); over != nil {
			return spot{}, Rejection{HomeOverQuota, fmt.Sprintf("homes there have %s, and WorkspaceQuota %q has less left (set spec.storage.size)", home, over.quota)}
		}
	}
	found := spot{site: s, node: s.bestNode(q.kept)}
	if found.node != nil {
		found.score = q.on(q.memberScore(c.Cluster, a), found.node)
	}
	return found, Rejection{}
}

// Verdict is what one member could do for a workspace.
type Verdict struct {
	Member string
	// Rejection is zero if it could take it, on the Node or in the NodePool, with the Score.
	Rejection
	Node, NodePool string
	Score          Score
}

// survey judges every member, in the order of their names.
func (l *Ledger) survey(q query) (verdicts []Verdict) {
	for c, a := range l.candidates(q.need) {
		verdict := Verdict{Member: c.Cluster.Name, Rejection: q.word(q.screen(c, a), c.Cluster)}
		if verdict.Cause == "" {
			restore := a.lift(q.workspace.ID)
			var s spot
			if s, verdict.Rejection = l.try(q, c, a); s.node != nil {
				verdict.Node, verdict.NodePool, verdict.Score = s.node.name, s.node.pool, s.score
			} else if verdict.Cause == "" {
				verdict.Rejection = s.whyNot()
			}
			restore()
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

// question is what the reasons for a refusal depend on, while nothing is freed.
type question struct {
	class string
	kept  int
}

// rejections is for a query that search found nothing for.
func (l *Ledger) rejections(q query) map[string]Rejection {
	asked := question{q.Class, len(q.kept)}
	if known, found := l.reasons[asked]; found {
		return known
	}
	rejections := map[string]Rejection{}
	for _, verdict := range l.survey(q) {
		if verdict.Cause != "" {
			rejections[verdict.Member] = verdict.Rejection
		}
	}
	if q.Class != "" && len(l.reasons) < maxRememberedReasons {
		l.reasons[asked] = rejections
	}
	return rejections
}

const maxRememberedReasons = 64
