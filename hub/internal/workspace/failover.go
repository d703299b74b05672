package workspace

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
)

// failOver restarts the workspace of a lost member from its head snapshot, if its owner asked for that.
func (r *reconciler) failOver(ctx context.Context, p *plan) (move.State, error) {
	ws, lost := p.workspace, p.placement.Cluster
	after := ws.Spec.Placement.FailoverAfter
	if after == nil || ws.Spec.Paused || !ws.Spec.Storage.InHubStore() || p.record == nil {
		return p.state(), nil
	}
	head, stored := p.record.Snapshot(p.record.Head)
	if !stored {
		p.note = "It does not fail over, since it has no snapshot yet"
		return p.state(), nil
	}
	outage, err := r.outageOf(ctx, lost)
	if err != nil {
		return p.state(), err
	}
	outage.After = after.Duration
	if p.note, p.lookAgain = outage.Hold(); p.note != "" {
		return p.state(), nil
	}
	return r.leave(ctx, p, "It cannot fail over", func(target berth.Placement) move.State {
		note := fmt.Sprintf("It failed over from %s to snapshot %s, which was %s old; later changes are rescued as a snapshot if %[1]s returns",
			lost, head.ID.Short(), duration.HumanDuration(outage.Now.Sub(head.Time)))
		return p.state().Replace(berth.Move{Cause: berth.MoveFailover, Generation: ws.Generation}, target, note, p.facts)
	})
}

func (r *reconciler) outageOf(ctx context.Context, lost string) (move.Outage, error) {
	members, err := r.roster.current(ctx)
	silence := r.exchange.Silence(lost)
	outage := move.Outage{Now: time.Now(), Since: silence.Since, EverHeard: r.exchange.Health(lost).Known}
	if !silence.Until.IsZero() { // it has just returned
		outage.Since = outage.Now
	}
	for _, other := range members.candidates {
		if other.Cluster.Name != lost && other.Cluster.Status.ClusterID != "" {
			outage.Others = append(outage.Others, move.Silence(r.exchange.Silence(other.Cluster.Name)))
		}
	}
	return outage, err
}
