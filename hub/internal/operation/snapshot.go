package operation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
)

// transferFailure is why snapshots or restores fail in a way that trying again will not mend, if they do.
func transferFailure(ws *berth.Workspace) string {
	if saved := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionSaved); saved != nil && saved.Reason == berth.ReasonTransferFailed {
		return saved.Message
	}
	return ""
}

// snapshotProgress notes the snapshot in the operation's status once it is stored.
func snapshotProgress(op *berth.WorkspaceOperation, ws *berth.Workspace) progress {
	switch answer := ws.Status.Snapshots.Requested; {
	case answer.Operation == op.UID:
		op.Status.Snapshot = answer.ID
		return report(berth.OperationSucceeded, "Workspace %q is saved as snapshot %s.", ws.Name, answer.ID.Short())
	case transferFailure(ws) != "":
		return report(berth.OperationFailed, "Workspace %q cannot be saved: %s", ws.Name, transferFailure(ws))
	case ws.Status.State == berth.WorkspaceError, ws.Status.State == berth.WorkspacePaused && ws.Status.Snapshots.Head == nil:
		return report(berth.OperationFailed, "Workspace %q is not running, so it cannot be saved now%s", ws.Name, detailOf(&ws.Status))
	default:
		return report(berth.OperationRunning, "Waiting for a snapshot of workspace %q%s", ws.Name, detailOf(&ws.Status))
	}
}

// restoreProgress follows a Restore whose snapshot has been chosen.
func restoreProgress(op *berth.WorkspaceOperation, ws *berth.Workspace) progress {
	active, id := move.Of(&ws.Status).With(berth.PlacementActive), op.Status.Snapshot.Short()
	begun := active != nil && active.Restore == op.UID
	switch stale := outdated(op, ws); {
	case begun && !active.Arriving:
		return report(berth.OperationSucceeded, "Workspace %q is restored from snapshot %s. What it held before is among its snapshots.", ws.Name, id)
	case !begun && stale != (progress{}):
		return stale
	case transferFailure(ws) != "" && (begun || !ws.Spec.Storage.OnClaim()):
		return report(berth.OperationFailed, "Workspace %q is not restored, and keeps its files: %s", ws.Name, transferFailure(ws))
	default:
		return report(berth.OperationRunning, "Restoring workspace %q from snapshot %s%s", ws.Name, id, detailOf(&ws.Status))
	}
}

// choose notes in the operation's status the one snapshot whose id starts so. Until a restore has begun,
// retention may still discard it.
func (r *reconciler) choose(ctx context.Context, op *berth.WorkspaceOperation, ws *berth.Workspace, start berth.SnapshotID) (progress, error) {
	if active := move.Of(&ws.Status).With(berth.PlacementActive); active != nil && active.Restore == op.UID {
		return progress{}, nil
	}
	start = cmp.Or(op.Status.Snapshot, start)
	var ids []berth.SnapshotID
	for _, s := range ws.Status.Snapshots.Items {
		ids = append(ids, s.ID)
	}
	if ws.Spec.Storage.InHubStore() { // status may leave the oldest out
		record, err := r.homes.Of(ctx, ws)
		if err != nil {
			return progress{}, err
		}
		for i := 0; record != nil && i < len(record.Snapshots); i++ {
			ids = append(ids, berth.SnapshotID(record.Snapshots[i].ID))
		}
	}
	ids = slices.DeleteFunc(ids, func(id berth.SnapshotID) bool { return !strings.HasPrefix(string(id), string(start)) })
	slices.Sort(ids)
	switch ids = slices.Compact(ids); len(ids) {
	case 0:
		return report(berth.OperationFailed, "Workspace %q has no snapshot %s; see `berth snapshots %s`.", ws.Name, start, ws.Name), nil
	case 1:
		op.Status.Snapshot = ids[0]
		return progress{}, nil
	default:
		return report(berth.OperationFailed, "The ids of %d snapshots start with %s; give more of the id.", len(ids), start), nil
	}
}
