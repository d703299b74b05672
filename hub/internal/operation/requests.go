package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Requests are the unfinished operations on one workspace, oldest first. They are read-only.
type Requests []berth.WorkspaceOperation

// RequestsOn must read from the cache of the manager that was given to [Setup].
func RequestsOn(ctx context.Context, c client.Reader, ws client.Object) (Requests, error) {
	var list berth.WorkspaceOperationList
	err := c.List(ctx, &list, client.InNamespace(ws.GetNamespace()),
		client.MatchingFields{unfinishedByWorkspace: ws.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the operations on workspace %s: %w", client.ObjectKeyFromObject(ws), err)
	}
	slices.SortFunc(list.Items, func(a, b berth.WorkspaceOperation) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, nil
}

// PodsToReplace returns the UID of the workspace's present pod if a Restart names it, and otherwise nothing.
func (r Requests) PodsToReplace(ws *berth.Workspace) []types.UID {
	pod := ws.Status.PodTemplatePod.UID
	if pod != "" && r.first(func(op *berth.WorkspaceOperation) bool {
		return op.Spec.Type == berth.OperationRestart && op.Spec.PodUID == pod
	}) != nil {
		return []types.UID{pod}
	}
	return nil
}

// Has reports whether the operation is yet to end, and has not been deleted.
func (r Requests) Has(uid types.UID) bool {
	return r.first(func(op *berth.WorkspaceOperation) bool { return op.UID == uid }) != nil
}

// Next returns the operation on the home whose turn it is, or nil: the one that the status shows to
// have begun, or else the oldest, except that a move does not wait for a snapshot.
func (r Requests) Next(status *berth.WorkspaceStatus) *berth.WorkspaceOperation {
	begun := r.first(func(op *berth.WorkspaceOperation) bool {
		return (status.Move != nil && status.Move.Operation == op.UID) || (status.Snapshots.Requested.Operation == op.UID && needsTurn(op)) ||
			slices.ContainsFunc(status.Placements, func(p berth.Placement) bool { return p.Restore == op.UID })
	})
	// A snapshot may be waiting for the very move that would mend the workspace.
	change := r.first(func(op *berth.WorkspaceOperation) bool {
		return op.Spec.Type == berth.OperationMove || op.Spec.Type == berth.OperationRestore
	})
	if begun == nil && change != nil && change.Spec.Type == berth.OperationMove {
		return change
	}
	return cmp.Or(begun, r.first(needsTurn))
}

func needsTurn(op *berth.WorkspaceOperation) bool {
	switch op.Spec.Type {
	case berth.OperationMove, berth.OperationSnapshot, berth.OperationRestore:
		return true
	case berth.OperationClone:
		return op.Spec.Clone.Snapshot == "" && op.Status.Snapshot == ""
	default:
		return false
	}
}

func (r Requests) first(matches func(*berth.WorkspaceOperation) bool) *berth.WorkspaceOperation {
	for i := range r {
		if matches(&r[i]) {
			return &r[i]
		}
	}
	return nil
}
