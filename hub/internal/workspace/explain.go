package workspace

import (
	"cmp"
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

// Explainer says how the scheduler sees a workspace now, and changes nothing. The workspace is read-only,
// and need not exist. Only the leader can answer.
type Explainer func(context.Context, *berth.Workspace) (*connect.Explanation, error)

func (r *reconciler) explain(ctx context.Context, ws *berth.Workspace) (*connect.Explanation, error) {
	if err := r.ledger.Restore(ctx, r.client); err != nil {
		return nil, err
	}
	p := newPlan(ws)
	p.homeClaim = p.recordedClaim()
	e := &connect.Explanation{
		TypeMeta: metav1.TypeMeta{APIVersion: connect.GroupVersion, Kind: "Explanation"},
		State:    ws.Status.State, StateMessage: ws.Status.StateMessage, Cluster: ws.Status.Cluster,
	}
	var err error
	if e.Obstacle, err = blockedMessage(r.resolve(ctx, p)); err != nil || e.Obstacle != "" {
		return e, err
	}
	if _, err := r.roster.current(ctx); err != nil {
		return nil, err
	}
	demand, _, err := r.demand(ctx, p)
	if e.Obstacle, err = blockedMessage(err); err != nil {
		return nil, err
	}
	demand.Paused = false
	r.addCopies(p, demand)
	found := r.ledger.Explain(p.asker(), demand)
	e.Requests, e.Priority, e.Obstacle = demand.Requests, p.priority, cmp.Or(e.Obstacle, found.OverQuota)
	e.Members = memberRows(found.Members)
	if p.placement != nil && e.Obstacle == "" {
		e.Tie = tiedBy(ws)
	}
	holdsRoom := p.placement != nil && len(p.placement.Reserved) > 0
	if startsNow := e.Obstacle == "" && len(e.Members) > 0 && e.Members[0].Score != nil; found.Waiting || (!holdsRoom && !startsNow) {
		e.Queue = &connect.QueuePlace{Position: found.Position, Length: found.Length, Waiting: found.Waiting, Note: standingNote(found.Standing)}
	}
	return e, nil
}

// memberRows has the best member first, and those that are rejected last.
func memberRows(verdicts []scheduler.Verdict) []connect.MemberRow {
	rank := func(v scheduler.Verdict) float64 {
		if v.Cause != "" {
			return math.Inf(-1)
		}
		return v.Score.Total()
	}
	slices.SortStableFunc(verdicts, func(a, b scheduler.Verdict) int { return cmp.Compare(rank(b), rank(a)) })
	rows := make([]connect.MemberRow, len(verdicts))
	for i, v := range verdicts {
		rows[i] = connect.MemberRow{Name: v.Member, Node: v.Node, NodePool: v.NodePool, Reason: string(v.Cause), Message: v.Detail}
		if s := v.Score; v.Cause == "" {
			rows[i].Score = &connect.Score{
				Total: math.Round(s.Total()), Load: math.Round(s.Load), Preference: s.Preference, Files: s.Files, Bucket: s.Bucket, Image: s.Image,
				Accelerator: s.Accelerator, NewNode: s.NewNode, Reluctance: s.Reluctance,
			}
		}
	}
	return rows
}
