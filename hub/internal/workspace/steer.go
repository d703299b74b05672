package workspace

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

// stallCheck is how often a move that reports nothing is looked at.
const stallCheck = 30 * time.Second

// steer returns the workspace's copies and move after at most one step: of the move under way, or
// else the first of a new one.
func (r *reconciler) steer(ctx context.Context, p *plan) (move.State, error) {
	state, f := p.state(), p.facts
	if p.move.UnderWay() {
		var err error
		p.lookAgain = stallCheck
		f.Objection, err = r.objection(ctx, p)
		return p.state().Advance(f), err
	}
	if next := state.Advance(f); !equality.Semantic.DeepEqual(next, state) {
		return next, nil
	}
	if p.note = leftBehind(p); p.storeFailure != "" || p.recordLost || p.unconfirmed {
		return state, nil
	}
	op, reach := p.operation, f.Copies[p.placement.Cluster].Reach
	due := op != nil && op.Spec.Epoch == p.placement.Epoch && (p.move == nil || p.move.Operation != op.UID)
	switch {
	case reach == move.Awaited, p.awaitsTurn():
		return state, nil
	case due && op.Spec.Type == berth.OperationMove:
		return r.requestedMove(ctx, p)
	case due && op.Spec.Type == berth.OperationRestore && reach == move.Connected && p.lists(op.Status.Snapshot) && p.asked().Snapshot == "":
		return state.Renew(op.UID, f), nil
	case p.isSaved() && !f.Paused && (reach != move.Connected || p.lacksRoom()):
		return r.resumeElsewhere(ctx, p)
	case reach != move.Connected:
		return r.failOver(ctx, p)
	case op == nil || p.asked().Snapshot != "":
		return r.leaveIfUnfit(ctx, p)
	default:
		return state, nil
	}
}

// cannotArrive is true for an Async home that could not be restored, and so holds nothing to copy.
func (p *plan) cannotArrive() bool {
	return p.placement.Arriving && p.record != nil && p.record.Head != "" && p.workspace.Spec.Storage.Async() &&
		p.placement.Restore == "" && p.current && p.reported.Status.Copy.Stuck && !p.reported.Status.Copy.InPlace
}

// objection says why the move under way should end. It also keeps the target's room at what is needed.
func (r *reconciler) objection(ctx context.Context, p *plan) (string, error) {
	ws := p.workspace
	if p.move.Operation != "" && !p.requests.Has(p.move.Operation) {
		return "It was cancelled", nil
	}
	if p.recordLost {
		return p.blocked.message, nil
	}
	target := p.state().With(berth.PlacementIncoming)
	if target == nil {
		return "", nil
	}
	if failure := r.commitments.storeFailure(ws); failure != "" {
		return "The hub's store failed: " + failure, nil
	}
	if p.blocked != nil && !p.lacksRoom() && !p.awaitsTurn() {
		return p.blocked.message, nil
	}
	if tie := tiedBy(ws); tie != "" {
		return tie, nil
	}
	cluster, _, err := r.member(ctx, target.Cluster)
	if cluster == nil {
		return "", err
	}
	demand, _, err := r.demand(ctx, p)
	if err != nil {
		return blockedMessage(err)
	}
	rejection := scheduler.Permits(ws.Spec.Placement, demand.Namespace, cluster)
	if rejection == (scheduler.Rejection{}) && !ws.Spec.Paused {
		demand.Stay = cluster
		decision := r.ledger.Refit(p.asker(), *target, demand)
		if rejection = decision.Rejections[cluster.Name]; decision.Cluster != "" {
			target.Node, target.NodePool, target.Reserved = decision.Node, decision.NodePool, decision.Reserved
			p.become(p.state().Put(*target))
		}
	}
	if rejection != (scheduler.Rejection{}) {
		return fmt.Sprintf("Member %s can no longer take it: %s", cluster.Name, rejection.Detail), nil
	}
	return "", nil
}

func (r *reconciler) requestedMove(ctx context.Context, p *plan) (move.State, error) {
	state, request := p.state(), p.operation.Spec.Move
	why := berth.Move{Cause: berth.MoveRequested, Operation: p.operation.UID, Generation: p.workspace.Generation, To: request.Cluster}
	if !p.connected() && !p.isSaved() {
		return state.Refuse(why, fmt.Sprintf("Member %s, which has its latest files, cannot be reached; "+
			"for an Async home, set spec.placement.failoverAfter to restart from the last snapshot", p.placement.Cluster), p.facts), nil
	}
	if obstacle := p.immovable(request.DiscardFiles); obstacle != "" {
		return state.Refuse(why, obstacle, p.facts), nil
	}
	switch found, err := r.findTarget(ctx, p, request.Cluster); {
	case err != nil:
		return state, err
	case found.soon:
		p.note, p.wantsRoom = found.problem, true
		return state, nil
	case found.problem != "":
		return state.Refuse(why, found.problem, p.facts), nil
	case !p.connected(), p.cannotArrive():
		return state.Replace(why, found.placement, "", p.facts), nil
	default:
		return state.Begin(why, found.placement, p.facts), nil
	}
}

// resumeElsewhere loses nothing, as the store has all of a saved home.
func (r *reconciler) resumeElsewhere(ctx context.Context, p *plan) (move.State, error) {
	return r.leave(ctx, p, "It cannot resume elsewhere", func(target berth.Placement) move.State {
		return p.state().Replace(berth.Move{Cause: berth.MoveResumed, Generation: p.workspace.Generation}, target, "", p.facts)
	})
}

// leaveIfUnfit moves a workspace whose owner has asked for what its member cannot give.
func (r *reconciler) leaveIfUnfit(ctx context.Context, p *plan) (move.State, error) {
	ws, state := p.workspace, p.state()
	unfit := p.lacksRoom() && len(p.placement.Reserved) > 0 && !p.sameIntent
	if policy := policyOf(ws); p.placement.Policy != policy {
		namespace, err := r.namespaceOf(ctx, ws)
		if err != nil {
			return state, err
		}
		if scheduler.Permits(ws.Spec.Placement, namespace, p.cluster) == (scheduler.Rejection{}) {
			met := *p.placement
			met.Policy = policy
			return state.Put(met), nil
		}
		unfit = true
	}
	if !unfit {
		return r.retry(ctx, p)
	}
	if tried := p.move != nil && p.move.Cause == berth.MoveUnfit && p.move.Generation == ws.Generation; tried {
		return state, nil
	}
	return r.leave(ctx, p, "It cannot move to another member", func(target berth.Placement) move.State {
		return state.Begin(berth.Move{Cause: berth.MoveUnfit, Generation: ws.Generation}, target, p.facts)
	})
}

// leave takes the step if some member can have the workspace, and otherwise notes why none can.
func (r *reconciler) leave(ctx context.Context, p *plan, refusal string, step func(berth.Placement) move.State) (move.State, error) {
	// The owner's change of size replaces the pod wherever it runs, so a move then discards nothing more.
	found := target{problem: p.immovable(p.lacksRoom() && !p.sameIntent)}
	if found.problem == "" {
		var err error
		if found, err = r.findTarget(ctx, p, ""); err != nil {
			return p.state(), err
		}
	}
	if found.problem != "" {
		p.note, p.wantsRoom = sentences(refusal, found.problem), true
		return p.state(), nil
	}
	return step(found.placement), nil
}
