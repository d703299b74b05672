package operation

import berth "github.com/berth-project/berth/api/v1alpha1"

// restartProgress decides how far a Restart has come. ws is nil if the workspace does not exist.
func restartProgress(request berth.WorkspaceOperationSpec, ws *berth.Workspace) progress {
	name := request.Workspace
	switch missing := absence(name, ws); {
	case missing != (progress{}):
		return missing
	case ws.Spec.Paused:
		return report(berth.OperationFailed, "Workspace %q is paused; resume it to get a new pod.", name)
	case request.PodUID == "":
		return report(berth.OperationFailed, "Workspace %q had no pod to restart; its stateMessage says why.", name)
	}
	pod, detail := ws.Status.PodTemplatePod, detailOf(&ws.Status)
	switch {
	case pod.UID == request.PodUID:
		// An Error here is the old pod's, and may be the very reason for the restart.
		return report(berth.OperationRunning, "Waiting for member %q to stop pod %q%s", ws.Status.Cluster, pod.Name, detail)
	case pod.UID == "":
		return report(berth.OperationRunning, "Waiting for a new pod of workspace %q%s", name, detail)
	case ws.Status.State == berth.WorkspaceRunning:
		return report(berth.OperationSucceeded, "Workspace %q is running in a new pod.", name)
	case ws.Status.State == berth.WorkspaceError:
		return report(berth.OperationFailed, "The new pod of workspace %q cannot run%s", name, detail)
	default:
		return report(berth.OperationRunning, "Waiting for the new pod of workspace %q to be ready%s", name, detail)
	}
}
