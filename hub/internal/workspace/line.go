package workspace

import (
	"context"
	"math"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
)

// roundRest is how many times as long as a round took the next one waits, so that a long line leaves the
// ledger to others most of the time.
const roundRest = 4

// want notes a demand that was refused, so that the workspace waits in line for it.
func (p *plan) want(demand *scheduler.Demand, decision scheduler.Decision) {
	if !demand.Paused {
		p.wants, p.queued = append(p.wants, demand), p.queued || decision.Queued
	}
}

func (p *plan) waitInLine(demand *scheduler.Demand, decision scheduler.Decision, noRoom string) *blockedError {
	switch p.want(demand, decision); {
	case decision.Queued:
		return waitFor(berth.ReasonQueued, "Waiting for its turn")
	case decision.OverQuota != "":
		return waitFor(berth.ReasonOverQuota, "Waiting for quota: "+decision.OverQuota)
	default:
		return waitFor(berth.ReasonNoMemberFits, noRoom)
	}
}

func (p *plan) blockedBy(reason string) bool { return p.blocked != nil && p.blocked.reason == reason }

func (p *plan) lacksRoom() bool { return p.blockedBy(berth.ReasonNoMemberFits) }

// awaitsTurn lasts only until the next round, so status does not show it.
func (p *plan) awaitsTurn() bool { return p.blockedBy(berth.ReasonQueued) }

func (p *plan) inLine() bool { return len(p.wants) > 0 && !p.move.UnderWay() }

func standingNote(standing scheduler.Standing) string {
	switch {
	case standing.Preempting:
		return "Idle workspaces of a lower priority are being paused for it"
	case standing.Overtaken:
		return "Others have passed it, so what comes free is now kept for it"
	default:
		return ""
	}
}

// takePlace puts a workspace whose plan has been recorded in the line or the waiting room, or takes it out.
func (r *reconciler) takePlace(p *plan) {
	key := client.ObjectKeyFromObject(p.workspace)
	if p.inLine() {
		asker := p.asker()
		if p.outgrown() { // it runs, and needs the room only for some later pod
			asker.Priority = math.MinInt32
		}
		r.ledger.Wait(asker, p.wants, p.queued)
		r.lined.enter(key)
	} else if !p.blockedBy(berth.ReasonAwaitingMembers) && (p.cluster == nil || p.link != delivery.Awaited) {
		r.ledger.Leave(key)
		r.lined.leave(key)
	}
	// The line wakes only for room. A workspace in it may also be waiting for another way out.
	if !p.waits() || (p.inLine() && !p.wantsRoom) {
		r.waiting.leave(key)
	}
}

func (r *reconciler) stopWaiting(key client.ObjectKey) {
	r.ledger.Leave(key)
	r.lined.leave(key)
	r.waiting.leave(key)
}

// serveLine runs the ledger's rounds, and wakes those whom each concerns.
func (r *reconciler) serveLine(ctx context.Context, queue wake.Queue[reconcile.Request]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.ledger.Due():
		case <-r.fleetChanged:
			if r.lined.size() == 0 {
				continue
			}
		}
		began := time.Now()
		if _, err := r.roster.current(ctx); err != nil {
			continue // the cache fails only at shutdown
		}
		outcome := r.ledger.Round()
		for _, key := range outcome.Waiting {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
		for _, key := range outcome.Idle {
			r.idle.Wake(key)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(roundRest*time.Since(began), time.Second)):
		}
	}
}
