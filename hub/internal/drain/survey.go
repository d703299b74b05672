// Package drain empties the members that have spec.drain, by asking for a few moves at a time. All its
// progress is in the workspaces and their operations.
package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// labelGeneration tells a drain's moves from those of an earlier one, whose failures are tried again.
const labelGeneration = "berth.dev/drain-generation"

// Progress is how far a member's drain has come. Each list is sorted, and its workspaces are read-only.
type Progress struct {
	// Moved counts the moves that succeeded in the last hour.
	Moved int
	// Waiting have yet to be asked. Moving includes moves that others began, to or from the member.
	Waiting, Moving []*berth.Workspace
	Stuck           []Stuck
	// Leaving run elsewhere or are deleted, and the member has yet to remove their old copies.
	Leaving []*berth.Workspace
}

// Stuck is a workspace whose move failed.
type Stuck struct {
	Workspace *berth.Workspace
	Why       string
}

// Left counts the moves that have yet to end.
func (p *Progress) Left() int { return len(p.Waiting) + len(p.Moving) }

// Ended counts the moves that have succeeded or failed.
func (p *Progress) Ended() int { return p.Moved + len(p.Stuck) }

// Total counts all the drain's moves.
func (p *Progress) Total() int { return p.Ended() + p.Left() }

// Operations selects the moves of a member's drains.
func Operations(member string) client.ListOption {
	return client.MatchingLabels{berth.LabelDrain: member}
}

// Survey takes any workspaces, and the operations that [Operations] selects.
func Survey(member *berth.MemberCluster, workspaces []berth.Workspace, operations []berth.WorkspaceOperation) (p Progress) {
	moves := map[types.NamespacedName]*berth.WorkspaceOperation{}
	for i := range operations {
		op := &operations[i]
		key := types.NamespacedName{Namespace: op.Namespace, Name: string(op.Spec.Workspace)}
		switch current := op.Labels[labelGeneration] == generationOf(member); {
		case op.Status.CompletionTime == nil, current && moves[key] == nil:
			moves[key] = op
		}
	}
	for i := range workspaces {
		ws := &workspaces[i]
		if !slices.ContainsFunc(ws.Status.Placements, func(at berth.Placement) bool { return at.Cluster == member.Name }) {
			continue
		}
		key := client.ObjectKeyFromObject(ws)
		switch op := moves[key]; {
		case !ws.DeletionTimestamp.IsZero(), ws.Status.Cluster != member.Name && !ws.Status.Move.UnderWay():
			p.Leaving = append(p.Leaving, ws)
			continue
		case ws.Status.Move.UnderWay(), op != nil && op.Status.State != berth.OperationFailed:
			p.Moving = append(p.Moving, ws)
		case op != nil:
			p.Stuck = append(p.Stuck, Stuck{ws, op.Status.StateMessage})
		default:
			p.Waiting = append(p.Waiting, ws)
		}
		delete(moves, key)
	}
	for _, op := range moves {
		if op.Status.State != berth.OperationFailed {
			p.Moved++
		}
	}
	for _, list := range [][]*berth.Workspace{p.Waiting, p.Moving, p.Leaving} {
		slices.SortFunc(list, byName)
	}
	slices.SortFunc(p.Stuck, func(a, b Stuck) int { return byName(a.Workspace, b.Workspace) })
	return p
}

func byName(a, b *berth.Workspace) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func generationOf(member *berth.MemberCluster) string {
	return strconv.FormatInt(member.Generation, 10)
}

// moveFor has a name that makes it safe to create twice.
func moveFor(member *berth.MemberCluster, ws *berth.Workspace) *berth.WorkspaceOperation {
	op := &berth.WorkspaceOperation{Spec: berth.WorkspaceOperationSpec{
		Workspace: berth.ObjectName(ws.Name), Type: berth.OperationMove, Move: member.Spec.Drain.MoveRequest,
	}}
	op.Namespace, op.Name = ws.Namespace, "drain-"+operator.Fingerprint(fmt.Append(nil, member.UID, member.Generation, ws.UID))
	op.Labels = map[string]string{berth.LabelDrain: member.Name, labelGeneration: generationOf(member)}
	return op
}
