package homecopy

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Beside returns the errand of a keeper that runs beside the workspace's pod, or nil. Only the source
// of a move that has no sidecar needs one.
func Beside(f *state.Facts) *render.Errand {
	spec := &f.Workspace.Spec
	if spec.Copy == nil || !spec.Storage.Persistent() || render.Restores(spec) || f.Pod == nil || state.NeverRan(f.Pod) {
		return nil
	}
	return &render.Errand{Name: leaving(f, true), Task: mover.TaskWatch, Node: f.Pod.Spec.NodeName}
}

// After returns the errand of the keeper of a stopped copy, which may be on a claim or have no volume.
func After(f *state.Facts, onClaim bool) *render.Errand {
	switch spec := &f.Workspace.Spec; {
	case Retired(spec.Copy.Role):
		return &render.Errand{Name: "rescue/" + Witness(f), Task: mover.TaskRescue}
	case !render.Restores(spec):
		return &render.Errand{Name: leaving(f, onClaim), Task: mover.TaskSave}
	default:
		// Restoring ends at once if the files are in place, which only the volume knows for certain.
		return &render.Errand{Name: fmt.Sprintf("save/%s/%d/%t", Witness(f), spec.Copy.LeavingFor, onClaim), Task: mover.TaskSave, Restore: true}
	}
}

// leaving is the same before and after the source stops, so that the keeper which copied it takes its last
// snapshot too. It needs no witness: a source that has stopped never starts again in the same move.
func leaving(f *state.Facts, onClaim bool) string {
	home := f.Workspace.Spec.Copy
	return fmt.Sprintf("leave/%d/%d/%t", home.Epoch, home.LeavingFor, onClaim)
}

// Retired reports whether a copy with the role may do no more than rescue. A role that this release does
// not know counts as such.
func Retired(role berth.PlacementRole) bool {
	return role != berth.PlacementActive && role != berth.PlacementIncoming
}

// Ended reports whether none of the pod's containers will run again.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Pulling returns an image that the puller has yet to get, and the cause if it cannot.
func Pulling(puller *corev1.Pod) (image, failure string) {
	if Ended(puller) {
		return "", ""
	}
	for _, c := range puller.Spec.Containers {
		switch now := moverState(puller, c.Name); {
		case now.Running != nil, now.Terminated != nil:
		case now.Waiting == nil, now.Waiting.Reason == "ContainerCreating":
			image = c.Image
		case strings.Contains(now.Waiting.Reason, "Image"), now.Waiting.Reason == "RegistryUnavailable":
			return c.Image, now.Waiting.Reason + ": " + now.Waiting.Message
		}
	}
	return image, ""
}
