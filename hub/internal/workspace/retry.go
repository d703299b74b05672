package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	defaultStartTimeout = 10 * time.Minute
	// maxTried bounds the members that are left for one spec, since an image that does not exist fails on all.
	maxTried       = 3
	maxQuotedBytes = 1024
)

// stuck says why the member has not started the pod, if another might, and how long to bear with that.
func (p *plan) stuck() (cause string, patience time.Duration) {
	if p.workspace.Spec.Paused || p.blocked != nil || !p.current {
		return "", 0
	}
	timeout := cmp.Or(time.Duration(p.resolution.Scheduling.StartTimeoutSeconds)*time.Second, defaultStartTimeout)
	status := &p.reported.Status
	if slices.ContainsFunc(status.Pod.Containers, func(c berth.ContainerDetails) bool { return c.Restarts > 0 || c.LastTermination != nil }) {
		return "", 0
	}
	if p.workspace.Status.LastRunningTime != 0 && status.Pod.NodeName != "" { // it may be the pod that ran, with files in it
		return "", 0
	}
	switch status.Reason {
	case berth.ReasonRefusedByMember, berth.ReasonNamespaceClosed, berth.ReasonNameTaken:
		if status.Pod.UID != "" { // an earlier pod runs on
			return "", 0
		}
		return status.StateMessage, min(timeout, refusalPatience)
	case berth.ReasonUnschedulable, berth.ReasonImagePullFailed, berth.ReasonVolumeNotAvailable,
		berth.ReasonStarting, berth.ReasonInitializing, berth.ReasonPulling:
		return status.StateMessage, timeout
	default: // such as a clone, which has a longer limit of its own
		return "", 0
	}
}

// holdsNothing is true if no file of the workspace can be on its member. When in doubt it is false.
func (r *reconciler) holdsNothing(p *plan) bool {
	ws := p.workspace
	switch {
	case tiedBy(ws) != "", p.copiesFromClaim():
		return false
	case !ws.Spec.Storage.Persistent():
		return true
	case ws.Status.LastRunningTime != 0, p.homeClaim != "", p.placement.Arriving, p.reported.Status.Copy.InPlace:
		return false
	}
	home := member.HomeClaimFor(p.id, ws.Spec.Storage, p.cluster.Spec.Defaults, "")
	return !claimFacts(r.claimOn(p.placement.Cluster, ws.Namespace, home.Name)).Bound
}

// retry tries another member once this one has had its time.
func (r *reconciler) retry(ctx context.Context, p *plan) (move.State, error) {
	ws, state := p.workspace, p.state()
	cause, patience := p.stuck()
	var tried []string
	if m := p.move; m != nil && m.Cause == berth.MoveNotStarted && m.Generation == ws.Generation {
		tried = m.Tried
	}
	if cause == "" || len(tried) >= maxTried || len(p.others)+1 >= maxCopies || ws.Spec.Placement.Cluster != "" || !r.holdsNothing(p) {
		return state, nil
	}
	p.starting = true
	if left := patience - r.commitments.startingFor(ws, p.placement.Epoch); left > 0 {
		p.lookAgain = left
		return state, nil
	}
	found, err := r.findTarget(ctx, p, "", tried...)
	if err != nil || found.problem != "" {
		p.wantsRoom = true
		return state, err
	}
	why := berth.Move{Cause: berth.MoveNotStarted, Generation: ws.Generation, Tried: append(slices.Clone(tried), p.placement.Cluster)}
	note := fmt.Sprintf("It left %s, which did not start it: %s", p.placement.Cluster, operator.Truncate(cause, maxQuotedBytes))
	return state.Retry(why, found.placement, note, p.facts), nil
}
