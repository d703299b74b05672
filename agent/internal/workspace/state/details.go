package state

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// Limits of the status's schema.
const (
	maxContainers = 64
	maxExitReason = 256
)

func details(f *Facts) berth.PodDetails {
	pod := f.Pod
	if pod == nil {
		return berth.PodDetails{ServiceAccountName: render.AccountName(f.Workspace)}
	}
	d := berth.PodDetails{Name: pod.Name, UID: pod.UID, NodeName: pod.Spec.NodeName, ServiceAccountName: pod.Spec.ServiceAccountName}
	for _, c := range containers(pod) {
		list := &d.InitContainers
		if c.role == roleRegular {
			list = &d.Containers
		}
		if len(*list) < maxContainers {
			*list = append(*list, berth.ContainerDetails{Name: c.spec.Name, Restarts: c.status.RestartCount, LastTermination: lastTermination(c)})
		}
	}
	return d
}

func lastTermination(c *container) *berth.Termination {
	exit := c.status.LastTerminationState.Terminated
	if exit == nil {
		return nil
	}
	last := &berth.Termination{Reason: operator.Truncate(exit.Reason, maxExitReason), ExitCode: exit.ExitCode, FinishedAt: exit.FinishedAt}
	if exit.Reason == oomKilled {
		last.MemoryLimit = memoryLimit(c.spec)
	}
	return last
}

func memoryLimit(spec *corev1.Container) string {
	if limit := spec.Resources.Limits.Memory(); !limit.IsZero() {
		return limit.String()
	}
	return ""
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	if pod == nil || pod.Spec.NodeName == "" || hasEnded(pod) {
		return nil
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
}
