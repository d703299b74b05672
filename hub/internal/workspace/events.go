package workspace

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// transition is an Event to record.
type transition struct{ severity, reason, action, note string }

// note fits a message to an Event.
func note(message string) string { return operator.Truncate(message, 1024) }

// transitions returns the Events for a change of status: a placement, an arrival at Running or Paused,
// and each new cause of trouble. Ordinary steps on the way have none.
func transitions(before, after *berth.WorkspaceStatus) []transition {
	var found []transition
	if placed := meta.FindStatusCondition(after.Conditions, berth.ConditionScheduled); placed != nil && after.ID != before.ID {
		found = append(found, transition{corev1.EventTypeNormal, placed.Reason, "Place", note(placed.Message)})
	}
	if after.Storage.NearlyFull && !before.Storage.NearlyFull {
		found = append(found, transition{corev1.EventTypeWarning, "HomeNearlyFull", "Observe", note(after.Storage.Message)})
	}
	was, is := meta.FindStatusCondition(before.Conditions, berth.ConditionReady), meta.FindStatusCondition(after.Conditions, berth.ConditionReady)
	if is == nil || (was != nil && was.Reason == is.Reason) {
		return found
	}
	ordinary := []string{berth.ReasonDelivering, berth.ReasonStarting, berth.ReasonStopping, berth.ReasonDeleting, berth.ReasonCleaningUp, berth.ReasonAwaitingMembers}
	switch {
	case after.State == berth.WorkspaceRunning || after.State == berth.WorkspacePaused:
		return append(found, transition{corev1.EventTypeNormal, is.Reason, "Observe", note(is.Message)})
	case slices.Contains(ordinary, is.Reason) || (is.Reason == berth.ReasonNotReady && before.State != berth.WorkspaceRunning):
		return found
	default:
		return append(found, transition{corev1.EventTypeWarning, is.Reason, "Observe", note(is.Message)})
	}
}
