package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// Verdict is what is to become of a workspace's pod.
type Verdict int

// The verdicts on a pod.
const (
	// Keep leaves the pod alone: it is as wanted, or already on its way out.
	Keep Verdict = iota
	// Restamp records the new intent on a pod that satisfies it already. Otherwise the next change to
	// the kind would look like the owner's.
	Restamp
	// Outdated keeps a pod that differs from a new one, until its owner restarts it.
	Outdated
	// Replace is what the owner, or an operation, has asked for.
	Replace
	// ReplaceStuck replaces an outdated pod in which nobody can be working.
	ReplaceStuck
)

// Replaces reports whether the pod is to make way for a new one.
func (v Verdict) Replaces() bool { return v == Replace || v == ReplaceStuck }

// Judge decides on a pod, which may be nil, given the fingerprint that a new one would have.
func Judge(spec *member.AssignedWorkspaceSpec, fingerprint string, pod *corev1.Pod) Verdict {
	if pod == nil || pod.DeletionTimestamp != nil || spec.Paused {
		return Keep
	}
	madeFrom, marked := pod.Annotations[render.AnnotationFingerprint]
	sameIntent := pod.Annotations[render.AnnotationIntent] == spec.Intent
	switch {
	case slices.Contains(spec.ReplacePods, pod.UID):
		return Replace
	case !marked:
		return Outdated // a webhook that strips annotations would strip those of every successor too
	case madeFrom == fingerprint && sameIntent:
		return Keep
	case madeFrom == fingerprint:
		return Restamp
	case !sameIntent:
		return Replace
	case NeverRan(pod) || waitingReason(mainStatus(pod)) == crashLoopBackOff:
		return ReplaceStuck
	default:
		return Outdated
	}
}

// NeverRan reports whether the pod's main container is yet to start for the first time.
func NeverRan(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodRunning && !hasRun(mainStatus(pod))
}

func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Running != nil || c.State.Terminated != nil || c.LastTerminationState.Terminated != nil || c.RestartCount > 0
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	return statusOf(pod.Status.ContainerStatuses, render.MainContainer)
}

func statusOf(statuses []corev1.ContainerStatus, name string) corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(c corev1.ContainerStatus) bool { return c.Name == name }); i >= 0 {
		return statuses[i]
	}
	return corev1.ContainerStatus{Name: name}
}

func waitingReason(c corev1.ContainerStatus) string {
	if c.State.Waiting == nil {
		return ""
	}
	return c.State.Waiting.Reason
}
