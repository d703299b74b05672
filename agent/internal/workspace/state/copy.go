package state

import (
	"cmp"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Stopped reports whether the workspace is to have no pod.
func (f *Facts) Stopped() bool {
	spec := &f.Workspace.Spec
	switch home := spec.Copy; {
	case home == nil || spec.Paused:
		return spec.Paused
	case home.Role == berth.PlacementIncoming:
		return !spec.Storage.Persistent() // with files, the pod waits in its first container
	case home.Role != berth.PlacementActive || home.Stop:
		return true
	default:
		// A source that serves nobody is copied at rest, since its pod may never get a sidecar running.
		return home.LeavingFor != 0 && spec.Storage.Persistent() &&
			(f.Pod == nil || NeverRan(f.Pod) || f.Pod.DeletionTimestamp != nil || f.Set != nil && *f.Set.Spec.Replicas == 0)
	}
}

// Held reports whether the StatefulSet can make no further pod.
func (f *Facts) Held() bool { return f.Set == nil || *f.Set.Spec.Replicas == 0 && Observed(f.Set) }

// ForOtherEpoch reports whether the pod's files were not restored for the copy's epoch, as they must be.
func (f *Facts) ForOtherEpoch(want map[string]string) bool {
	epoch := want[render.AnnotationEpoch]
	if epoch == "" || f.Pod == nil || f.Pod.DeletionTimestamp != nil {
		return false
	}
	_, marked := f.Pod.Annotations[render.AnnotationFingerprint]
	return marked && f.Pod.Annotations[render.AnnotationEpoch] != epoch
}

// atRest describes a copy that has no pod, and is to have none.
func atRest(f *Facts) *Summary {
	switch spec := &f.Workspace.Spec; {
	case f.Copy.Settled && spec.Paused:
		return say(berth.WorkspacePaused, berth.ReasonPaused, "the workspace is paused")
	case f.Copy.Settled:
		return say(berth.WorkspacePaused, berth.ReasonPaused, "this copy has stopped, and the store has all its files")
	case f.Obstacle != nil:
		return obstructed(f)
	case spec.Copy.Role == berth.PlacementIncoming, spec.Copy.Role == berth.PlacementActive && render.Restores(spec) && !f.Copy.InPlace:
		return restoreSummary(f)
	default:
		return say(berth.WorkspaceTerminating, berth.ReasonSaving, "waiting for pod %q to store the home's last changes%s",
			render.KeeperName(f.Workspace), colon(cmp.Or(f.Copy.Problem, f.Copy.Progress)))
	}
}

func restoring(f *Facts) *Summary {
	if f.Workspace.Spec.Copy == nil || statusOf(f.Pod.Status.InitContainerStatuses, render.RestoreContainer).State.Running == nil {
		return nil
	}
	return restoreSummary(f)
}

func restoreSummary(f *Facts) *Summary {
	switch files := &f.Copy; {
	case files.Stuck:
		return say(berth.WorkspaceError, berth.ReasonRestoring, "the home cannot be restored%s", colon(files.Problem))
	case f.Workspace.Spec.Copy.Role == berth.PlacementIncoming && files.Problem+files.Progress == "":
		return say(berth.WorkspacePending, berth.ReasonRestoring, "waiting for the workspace to move here")
	default:
		return say(berth.WorkspacePending, berth.ReasonRestoring, "restoring the home from the snapshot store%s", colon(cmp.Or(files.Problem, files.Progress)))
	}
}
