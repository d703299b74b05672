package workspace

import (
	"context"
	"fmt"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/home"
)

// planDeletion orders every copy removed. The home's credentials end first.
func (r *reconciler) planDeletion(ctx context.Context, p *plan) error {
	if p.record != nil {
		p.storeFailure = textOf(r.homes.Delete(ctx, p.record))
	}
	if p.storeFailure != "" && (p.workspace.Spec.Storage.InHubStore() || home.Needed(p.workspace)) {
		p.blocked = storeUnavailable(p.storeFailure)
	}
	for _, placement := range p.state().Placements {
		cluster, state, err := r.member(ctx, placement.Cluster)
		if err != nil {
			return err
		}
		if cluster == nil {
			continue
		}
		if p.orders[placement.Cluster], err = p.orderToDelete(&placement); err != nil {
			return err
		}
		view := r.exchange.View(placement.Cluster, p.site().key)
		if p.remaining == "" && (!view.Removed || view.Report != nil) {
			p.remaining, p.remainingLink, p.failure = placement.Cluster, state, view.Failure
		}
	}
	p.finished = p.remaining == "" && p.blocked == nil
	return nil
}

// judgeDeletion shows the step that the member is on, once it has begun.
func judgeDeletion(p *plan) verdict {
	if p.connected() && p.failure == "" && p.reported != nil && p.reported.Deleting && p.reported.Status.ObservedGeneration == p.reported.Generation {
		step := judgeReport(p)
		if step.state != berth.WorkspaceError {
			step.state = berth.WorkspaceTerminating
		}
		return step
	}
	return verdict{berth.WorkspaceTerminating, berth.ReasonDeleting, deletionMessage(p)}
}

func deletionMessage(p *plan) string {
	switch {
	case p.blocked != nil:
		return p.blocked.message
	case p.failure != "":
		return fmt.Sprintf("Its member %s could not remove it: %s", p.remaining, p.failure)
	case p.remainingLink == delivery.Silent || p.remainingLink == delivery.NotJoined:
		return fmt.Sprintf("Waiting for its member %s, which is silent, to remove it; if that cluster is gone for good, run `berth leave %[1]s --abandon`", p.remaining)
	default:
		return fmt.Sprintf("Waiting for its member %s to stop and remove it", p.remaining)
	}
}
