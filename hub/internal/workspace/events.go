package workspace

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

// transition is an Event to record.
type transition struct{ severity, reason, action, note string }

// transitions returns the Events for a change of status: a placement, an arrival at Running or Paused,
// and each new cause of trouble. Ordinary steps on the way have none.
func transitions(before, after *berth.WorkspaceStatus) []transition {
	var found []transition
	if placed := meta.FindStatusCondition(after.Conditions, berth.ConditionScheduled); placed != nil && after.ID != before.ID {
		found = append(found, transition{corev1.EventTypeNormal, placed.Reason, "Place", placed.Message})
	}
	if after.Storage.NearlyFull && !before.Storage.NearlyFull {
		found = append(found, transition{corev1.EventTypeWarning, "HomeNearlyFull", "Observe", after.Storage.Message})
	}
	found = slices.Concat(found, moveTransitions(before.Move, after.Move), saveTransitions(before, after))
	was, is := meta.FindStatusCondition(before.Conditions, berth.ConditionReady), meta.FindStatusCondition(after.Conditions, berth.ConditionReady)
	if is == nil || (was != nil && was.Reason == is.Reason) {
		return found
	}
	ordinary := []string{berth.ReasonDelivering, berth.ReasonStarting, berth.ReasonStopping, berth.ReasonDeleting, berth.ReasonCleaningUp, berth.ReasonAwaitingMembers, berth.ReasonQueued,
		berth.ReasonInitializing, berth.ReasonCloning, berth.ReasonPulling, berth.ReasonMoving, berth.ReasonRestoring, berth.ReasonSaving}
	switch {
	case after.State == berth.WorkspaceRunning || after.State == berth.WorkspacePaused:
		return append(found, transition{corev1.EventTypeNormal, is.Reason, "Observe", is.Message})
	case slices.Contains(ordinary, is.Reason) || (is.Reason == berth.ReasonNotReady && before.State != berth.WorkspaceRunning):
		return found
	default:
		return append(found, transition{corev1.EventTypeWarning, is.Reason, "Observe", is.Message})
	}
}

func moveTransitions(before, after *berth.Move) []transition {
	if after == nil || (before != nil && before.Epoch == after.Epoch && before.Step == after.Step && before.Operation == after.Operation) {
		return nil
	}
	switch after.Step {
	case berth.MoveCopying:
		return []transition{{corev1.EventTypeNormal, berth.ReasonMoving, "Move", fmt.Sprintf("Moving from %s to %s", after.From, after.To)}}
	case berth.MoveFailed:
		return []transition{{corev1.EventTypeWarning, "MoveFailed", "Move", after.Message}}
	case berth.MoveSucceeded:
		if after.Cause == berth.MoveFailover {
			return []transition{{corev1.EventTypeWarning, "FailedOver", "Move", after.Message}}
		}
		if after.Cause == berth.MoveNotStarted {
			return []transition{{corev1.EventTypeWarning, "TriedElsewhere", "Move", after.Message}}
		}
		return []transition{{corev1.EventTypeNormal, "Moved", "Move", fmt.Sprintf("Moved from %s to %s", after.From, after.To)}}
	default:
		return nil
	}
}

// saveTransitions tells of snapshots that have begun to fail, and of each rescue.
func saveTransitions(before, after *berth.WorkspaceStatus) (found []transition) {
	was, is := meta.FindStatusCondition(before.Conditions, berth.ConditionSaved), meta.FindStatusCondition(after.Conditions, berth.ConditionSaved)
	if is != nil && is.Reason != berth.ReasonSaved && is.Reason != berth.ReasonNoSnapshot && (was == nil || was.Reason != is.Reason) {
		found = append(found, transition{corev1.EventTypeWarning, is.Reason, "Save", is.Message})
	}
	for _, s := range after.Snapshots.Items {
		if s.Reason == string(store.ReasonRescue) && !slices.ContainsFunc(before.Snapshots.Items, func(old berth.Snapshot) bool { return old.ID == s.ID }) {
			found = append(found, transition{corev1.EventTypeNormal, "Rescued", "Save", fmt.Sprintf("Snapshot %s holds changes that were left on %s", s.ID.Short(), s.Cluster)})
		}
	}
	return found
}
