package operation

import (
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
)

func moveProgress(op *berth.WorkspaceOperation, ws *berth.Workspace) progress {
	m := ws.Status.Move
	switch {
	case m == nil || m.Operation != op.UID:
		if stale := outdated(op, ws); stale != (progress{}) {
			return stale
		}
		return report(berth.OperationRunning, "Waiting to begin: %s", ws.Status.StateMessage)
	case m.Step == berth.MoveSucceeded:
		return report(berth.OperationSucceeded, "Workspace %q has moved from %s to %s.", ws.Name, m.From, m.To)
	case m.Step == berth.MoveFailed:
		return report(berth.OperationFailed, "Workspace %q stays on %s. %s", ws.Name, ws.Status.Cluster, m.Message)
	default:
		return report(berth.OperationRunning, "%s", ws.Status.StateMessage)
	}
}

// outdated fails an operation that was meant for another placement than the present one.
func outdated(op *berth.WorkspaceOperation, ws *berth.Workspace) progress {
	switch active := move.Of(&ws.Status).With(berth.PlacementActive); {
	case active == nil || op.Spec.Epoch == 0:
		return report(berth.OperationFailed, "Workspace %q had no member when this was asked for; ask again once it has run.", ws.Name)
	case active.Epoch != op.Spec.Epoch:
		return report(berth.OperationFailed, "Workspace %q has been moved or restored since this was asked for, and is on %s; ask again.", ws.Name, active.Cluster)
	default:
		return progress{}
	}
}
