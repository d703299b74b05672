package workspace

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-project/berth/agent/internal/workspace/state"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func obstacle(is berth.WorkspaceState, reason, message string) *state.ObstacleError {
	return &state.ObstacleError{Summary: state.Summary{State: is, Reason: reason, Message: message}}
}

func nextPodObstacle(is berth.WorkspaceState, reason, message string) *state.ObstacleError {
	o := obstacle(is, reason, message)
	o.NextPodOnly = true
	return o
}

func nameTaken(kind, name string) error {
	return obstacle(berth.WorkspaceError, berth.ReasonNameTaken, fmt.Sprintf(
		"%s %q exists on the member but is not this workspace's; remove it there, or give the workspace another name", kind, name))
}

// isRace reports whether a write failed only because the cache was behind.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// isRefusal reports whether the same request would fail again.
func isRefusal(err error) bool {
	return !isRace(err) &&
		(apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err))
}

func refusalMessage(err error) string {
	return fmt.Sprintf("refused by the member: %v; change the workspace or its kind, or ask the member's admin", err)
}

// explain puts a failure in words for the status. It also returns the failure if it was unexpected.
func explain(err error) (*state.ObstacleError, error) {
	if known, ok := errors.AsType[*state.ObstacleError](err); ok || err == nil {
		return known, nil
	}
	if known := homeObstacle(err); known != nil {
		return known, nil
	}
	if isRefusal(err) {
		return obstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, refusalMessage(err)), nil
	}
	return nextPodObstacle(berth.WorkspacePending, berth.ReasonStarting,
		fmt.Sprintf("a request to the member's API server failed and is being retried: %v", err)), err
}
