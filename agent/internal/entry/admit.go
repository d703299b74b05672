package entry

import (
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/assignment"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/tunnel"
)

// facts are the member's objects under a target's id and that workspace's names. Each may be nil.
type facts struct {
	workspace *member.AssignedWorkspace
	set       *appsv1.StatefulSet
	pod       *corev1.Pod
}

// admit returns nil if the pod is the target's, and fit for its service.
func (f facts) admit(target tunnel.Target) error {
	if why := f.objection(target); why != "" {
		return tunnel.Refuse(tunnel.NotRunning, "workspace %.63s/%.253s %s", target.Namespace, target.Name, why)
	}
	return nil
}

func (f facts) objection(target tunnel.Target) string {
	ws := f.workspace
	if ws == nil || ws.Spec.Namespace != target.Namespace || ws.Spec.Name != target.Name {
		return "is not on this member"
	}
	switch epoch, delivered := assignment.Epoch(ws); {
	case !delivered || epoch != target.Epoch:
		return "has another epoch on this member than on the hub"
	case ws.DeletionTimestamp != nil:
		return "is being deleted"
	case !f.ownsPod():
		return "has no pod"
	case target.Service == tunnel.ServiceLogs:
		return "" // a log is wanted most when the pod does not run
	case ws.Spec.Copy != nil && ws.Spec.Copy.Role != berth.PlacementActive:
		return "is not active on this member"
	case f.pod.DeletionTimestamp != nil:
		return "is stopping"
	case !runsMain(f.pod):
		return "is not running its main container"
	default:
		return ""
	}
}

// ownsPod does not go by the pod's name and labels alone, which a stranger's pod can have.
func (f facts) ownsPod() bool {
	return f.pod != nil && f.set != nil && render.BelongsTo(f.set, f.workspace) && render.BelongsTo(f.pod, f.workspace) &&
		metav1.IsControlledBy(f.pod, f.set)
}

// runsMain is false for a pod that has ended, whose address may be another's by now.
func runsMain(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == member.MainContainer && c.State.Running != nil
	})
}

// port returns the number of the port with that id, if the pod has an address of its own to dial it at.
func (f facts) port(id string) (int32, error) {
	spec := &f.workspace.Spec
	ports := spec.Template.Image.Ports
	i := slices.IndexFunc(ports, func(port berth.ImagePort) bool { return string(port.ID) == id })
	switch _, err := netip.ParseAddr(f.pod.Status.PodIP); {
	case i < 0:
		return 0, tunnel.Refuse(tunnel.Undeclared, "the image of workspace %s/%s has no port %.63q", spec.Namespace, spec.Name, id)
	case f.pod.Spec.HostNetwork:
		return 0, tunnel.Refuse(tunnel.Undeclared, "pod %s/%s is on its node's network, which the agent does not dial", f.pod.Namespace, f.pod.Name)
	case err != nil:
		return 0, tunnel.Refuse(tunnel.NotRunning, "pod %s/%s has no address yet", f.pod.Namespace, f.pod.Name)
	default:
		return ports[i].Port, nil
	}
}
