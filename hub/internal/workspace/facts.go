package workspace

import (
	"context"
	"fmt"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/link"
)

// refusalPatience outlasts a refusal that the next delivery mends, such as a conflict on the member.
const refusalPatience = 20 * time.Second

// gather collects what the move machine needs to know about the plan's orders.
func (r *reconciler) gather(ctx context.Context, p *plan) (*move.Facts, error) {
	ws, state := p.workspace, p.state()
	f := &move.Facts{
		Now: time.Now(), HasFiles: ws.Spec.Storage.Persistent(), InHubStore: ws.Spec.Storage.InHubStore(), Paused: ws.Spec.Paused,
		Copies: make(map[string]move.Copy, len(state.Placements)), Fresh: home.Fresh(p.record, state),
	}
	if p.record != nil {
		f.Head, f.LastEpoch = berth.SnapshotID(p.record.Head), p.record.LastEpoch
	}
	for _, placement := range state.Placements {
		found, err := r.copyOn(ctx, p, placement.Cluster)
		if err != nil {
			return nil, err
		}
		f.Copies[placement.Cluster] = found
	}
	if p.move.UnderWay() {
		f.Stalled = r.commitments.stalled(ws, progressOf(p.move, f))
	}
	return f, nil
}

func (r *reconciler) copyOn(ctx context.Context, p *plan, name string) (move.Copy, error) {
	cluster, state, err := r.member(ctx, name)
	switch {
	case cluster == nil && time.Since(r.exchange.Silence(name).Since) < restoreWindow:
		p.lookAgain = restoreWindow // a hub that is being restored may have the workspace before the member
		return move.Copy{Reach: move.Silent}, err
	case cluster == nil:
		return move.Copy{Reach: move.Gone}, err
	case state == delivery.Awaited:
		return move.Copy{Reach: move.Awaited}, nil
	case state != delivery.Connected:
		return move.Copy{Reach: move.Silent}, nil
	}
	view, order := r.exchange.View(name, p.site().key), p.orders[name]
	found := move.Copy{Reach: move.Connected, Absent: view.Report == nil, Erased: view.Report == nil && view.Removed}
	if order == nil || order.Deleted {
		return found, nil
	}
	if view.Revision == order.Revision && time.Since(view.Since) >= refusalPatience {
		found.Refusal = view.Failure
	}
	if name == p.placement.Cluster {
		if p.current {
			found.Seen = &p.reported.Status
		}
	} else if view.Report != nil && view.Report.Revision == order.Revision {
		facts, err := link.Decode[link.WorkspaceFacts](view.Report.Key, view.Report.Body)
		if err == nil && !facts.Deleting && facts.Status.ObservedGeneration == facts.Generation {
			found.Seen = &facts.Status
		}
	}
	return found, nil
}

// progressOf changes whenever a move gets further. A problem that is retried is no progress.
func progressOf(m *berth.Move, f *move.Facts) string {
	marks := []string{fmt.Sprint(m.Epoch, m.Step)}
	for _, name := range []string{m.From, m.To} {
		// A transfer may wait long for its turn. One that hangs becomes a problem.
		if seen := f.Copies[name].Seen; seen != nil && seen.Copy.Problem == "" && seen.Copy.Progress != "" {
			marks = append(marks, seen.Copy.Progress)
			if m.Step == berth.MoveCopying {
				return f.Now.String()
			}
		}
	}
	return sentences(marks...)
}
