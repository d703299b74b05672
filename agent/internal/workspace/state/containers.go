package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// The kubelet's words.
const (
	crashLoopBackOff = "CrashLoopBackOff"
	oomKilled        = "OOMKilled"
)

type role string

const (
	roleInit    role = "init container"
	roleSidecar role = "sidecar"
	roleRegular role = "container"
)

type container struct {
	role   role
	spec   *corev1.Container
	status corev1.ContainerStatus
}

func (c *container) String() string { return fmt.Sprintf("%s %q", c.role, c.spec.Name) }

// containers lists a pod's containers in the order in which they start.
func containers(pod *corev1.Pod) []*container {
	all := make([]*container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	for i := range pod.Spec.InitContainers {
		spec, is := &pod.Spec.InitContainers[i], roleInit
		if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			is = roleSidecar
		}
		all = append(all, &container{is, spec, statusOf(pod.Status.InitContainerStatuses, spec.Name)})
	}
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		all = append(all, &container{roleRegular, spec, statusOf(pod.Status.ContainerStatuses, spec.Name)})
	}
	return all
}

func mainSpec(pod *corev1.Pod) *corev1.Container {
	for i := range pod.Spec.Containers {
		if pod.Spec.Containers[i].Name == render.MainContainer {
			return &pod.Spec.Containers[i]
		}
	}
	return &corev1.Container{}
}

// optional is true of the containers that measure and save the home, which a workspace that has started can do without.
func optional(pod *corev1.Pod, c *container) bool {
	return c.spec.Name == render.UsageContainer || c.spec.Name == render.SaveContainer && !NeverRan(pod)
}

func needed(pod *corev1.Pod) []*container {
	return slices.DeleteFunc(containers(pod), func(c *container) bool { return optional(pod, c) })
}

// readyButForOwn reports whether nothing but those containers keeps the pod from being ready.
func readyButForOwn(pod *corev1.Pod) bool {
	return slices.ContainsFunc(containers(pod), func(c *container) bool { return optional(pod, c) && !c.status.Ready }) &&
		!slices.ContainsFunc(needed(pod), func(c *container) bool { return c.role != roleInit && !c.status.Ready }) &&
		!slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool { return !isTrue(pod, gate.ConditionType) })
}

func containerStuck(f *Facts) *Summary {
	for _, c := range needed(f.Pod) {
		switch reason := waitingReason(c.status); reason {
		case "", "ContainerCreating", "PodInitializing", "ContainerStatusUnknown":
			if crashedAgain(c) {
				return crashing(f, c)
			}
		case crashLoopBackOff:
			return crashing(f, c)
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
			"RegistryUnavailable", "SignatureValidationFailed":
			return pullFailed(f, c)
		default:
			return say(berth.WorkspaceError, berth.ReasonContainerFailed, "%s cannot start (%s)%s; correct the workspace or its kind",
				c, reason, colon(c.status.State.Waiting.Message))
		}
	}
	return nil
}

// crashedAgain covers the part of a crash loop in which the kubelet shows the exit and not the back-off.
func crashedAgain(c *container) bool {
	exit := c.status.State.Terminated
	return exit != nil && c.status.RestartCount > 0 && (c.role != roleInit || exit.ExitCode != 0)
}

func crashing(f *Facts, c *container) *Summary {
	how, fix := "failed", fmt.Sprintf("on the member, see: kubectl logs -n %s %s -c %s --previous", f.Pod.Namespace, f.Pod.Name, c.spec.Name)
	if exit := cmp.Or(c.status.State.Terminated, c.status.LastTerminationState.Terminated); exit != nil {
		how = howEnded(exit, c.spec) + colon(exit.Message)
		if exit.Reason == oomKilled {
			fix = "give it more memory"
		}
	}
	return say(berth.WorkspaceError, berth.ReasonContainerFailed, "%s keeps stopping: it %s; %s", c, how, fix)
}

func howEnded(exit *corev1.ContainerStateTerminated, spec *corev1.Container) string {
	if exit.Reason != oomKilled {
		return fmt.Sprintf("exited with code %d", exit.ExitCode)
	}
	if limit := memoryLimit(spec); limit != "" {
		return "was killed at its memory limit of " + limit
	}
	return "was killed because its node ran out of memory"
}

// pullFailed says the same during a pull's failure and the back-off after it.
func pullFailed(f *Facts, c *container) *Summary {
	headline := fmt.Sprintf("%s cannot pull image %q", c, c.spec.Image)
	cause := strings.TrimPrefix(c.status.State.Waiting.Message, fmt.Sprintf("Back-off pulling image %q", c.spec.Image))
	cause = strings.TrimPrefix(strings.TrimPrefix(cause, ": "), "ErrImagePull: ")
	// Older kubelets give no cause during the back-off.
	if before := f.Workspace.Status.StateMessage; cause == "" && strings.HasPrefix(before, headline) {
		return say(berth.WorkspaceError, berth.ReasonImagePullFailed, "%s", before)
	}
	return say(berth.WorkspaceError, berth.ReasonImagePullFailed, "%s%s; check the image's name and the pull Secrets", headline, colon(cause))
}

func initializing(f *Facts) *Summary {
	for _, c := range containers(f.Pod) {
		switch {
		case c.role != roleInit || c.status.State.Running == nil:
		case c.spec.Name == render.GitContainer:
			return say(berth.WorkspacePending, berth.ReasonCloning, "cloning the git repository into the home")
		default:
			return say(berth.WorkspacePending, berth.ReasonInitializing, "waiting for %s to finish", c)
		}
	}
	return nil
}

// stepBetweenContainers is the reason for a pod in which nothing runs yet, or nothing but sidecars.
func stepBetweenContainers(pod *corev1.Pod) string {
	steps := slices.DeleteFunc(containers(pod), func(c *container) bool { return c.role != roleInit })
	switch next := slices.IndexFunc(steps, func(c *container) bool { return c.status.State.Terminated == nil }); next {
	case -1:
		return berth.ReasonPulling
	case 0:
		return berth.ReasonStarting
	default:
		return berth.ReasonInitializing
	}
}

func notReady(f *Facts) *Summary {
	for _, c := range needed(f.Pod) {
		switch {
		case c.role == roleInit || c.status.Ready:
		case c.status.State.Running != nil:
			return say(berth.WorkspacePending, berth.ReasonNotReady, "%s is running but %s", c, unmetProbe(c))
		case c.status.State.Terminated != nil:
			return say(berth.WorkspacePending, berth.ReasonNotReady, "%s %s and is being restarted", c, howEnded(c.status.State.Terminated, c.spec))
		}
	}
	if f.Pod.Status.Phase != corev1.PodRunning {
		return nil
	}
	// What is left is a readiness gate, which the condition names.
	return say(berth.WorkspacePending, berth.ReasonNotReady, "pod %q is running but not ready%s", f.Pod.Name, colon(condition(f.Pod, corev1.PodReady).Message))
}

func unmetProbe(c *container) string {
	probe, name := c.spec.ReadinessProbe, "readiness"
	if started := c.status.Started; c.spec.StartupProbe != nil && (started == nil || !*started) {
		probe, name = c.spec.StartupProbe, "startup"
	}
	switch {
	case probe == nil:
		return "not ready"
	case probe.TCPSocket != nil:
		return fmt.Sprintf("does not accept connections on port %s; if this lasts, check that it listens there on all addresses", &probe.TCPSocket.Port)
	default:
		return fmt.Sprintf("does not pass its %s probe; if this lasts, check its log and the kind's probes", name)
	}
}
