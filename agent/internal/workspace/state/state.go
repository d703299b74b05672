// Package state decides what becomes of a workspace's pod, and what its status says. Its functions are
// pure.
package state

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const maxMessage = 4096

// Facts are what one pass has found out about a workspace.
type Facts struct {
	// Workspace still has the status of the pass before.
	Workspace *member.AssignedWorkspace
	// Set and Pod are the workspace's own, or nil.
	Set *appsv1.StatefulSet
	Pod *corev1.Pod
	// SetGeneration is the StatefulSet's generation after the agent last wrote it.
	SetGeneration int64
	// NodeLost is true if the pod's node is gone or not ready.
	NodeLost bool
	// Warnings are the Warning events of the pod or, without one, of the StatefulSet.
	Warnings []corev1.Event
	Verdict  Verdict
	// Copy describes the files, if the workspace has a copy.
	Copy member.HomeCopyStatus
	// Obstacle is what kept the agent from finishing its work, or nil.
	Obstacle *ObstacleError
}

// Summary is a state with its cause.
type Summary struct {
	State   berth.WorkspaceState
	Reason  string
	Message string
}

// ObstacleError is something that keeps the agent from making a workspace's objects as they should be.
type ObstacleError struct {
	Summary

	// NextPodOnly is true if a pod that has started, and is to stay, is none the worse for it.
	NextPodOnly bool
}

func (o *ObstacleError) Error() string { return o.Message }

// Status returns the workspace's whole status.
func Status(f *Facts) member.AssignedWorkspaceStatus {
	summary := summarize(f)
	return member.AssignedWorkspaceStatus{
		ObservedGeneration:    f.Workspace.Generation,
		State:                 summary.State,
		Reason:                summary.Reason,
		StateMessage:          operator.Truncate(summary.Message, maxMessage),
		PendingRestart:        f.Verdict == Outdated || f.Verdict.Replaces() && f.Obstacle != nil,
		Pod:                   details(f),
		Requests:              requests(f.Pod),
		Copy:                  f.Copy,
		Git:                   gitStatus(f.Pod),
		StatefulSetGeneration: f.SetGeneration,
	}
}

// summarize takes the first rule that applies. Those after noPod can count on a pod.
func summarize(f *Facts) *Summary {
	for _, rule := range []func(*Facts) *Summary{
		deleting, nodeLost, paused, obstructed, noPod,
		stopping, ended, running, unscheduled, containerStuck, setupFailed, restoring, initializing, notReady,
	} {
		if summary := rule(f); summary != nil {
			return summary
		}
	}
	return say(berth.WorkspacePending, stepBetweenContainers(f.Pod),
		"node %q is mounting the volumes and pulling the images of pod %q", f.Pod.Spec.NodeName, f.Pod.Name)
}

func say(state berth.WorkspaceState, reason, format string, args ...any) *Summary {
	return &Summary{State: state, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Blocked reports whether the obstacle stands between the workspace and what its owner asked for.
func (f *Facts) Blocked() bool {
	return f.Obstacle != nil && (!f.Obstacle.NextPodOnly || f.Pod == nil || NeverRan(f.Pod) || f.Verdict.Replaces())
}

func deleting(f *Facts) *Summary {
	switch {
	case f.Workspace.DeletionTimestamp == nil:
		return nil
	case f.Obstacle != nil && f.Obstacle.Reason == berth.ReasonCleanUpFailed:
		return say(berth.WorkspaceError, f.Obstacle.Reason, "%s", tidy(f.Obstacle.Message))
	case f.Obstacle != nil:
		return say(berth.WorkspaceTerminating, f.Obstacle.Reason, "%s", tidy(f.Obstacle.Message))
	case f.NodeLost:
		return say(berth.WorkspaceTerminating, berth.ReasonNodeLost, "%s", nodeLost(f).Message)
	default:
		return awaitStop(f)
	}
}

func nodeLost(f *Facts) *Summary {
	if !f.NodeLost {
		return nil
	}
	return say(berth.WorkspaceUnknown, berth.ReasonNodeLost,
		"node %q is gone or not ready, and pod %q may still be running there; bring the node back or, once it is surely off, delete the Node",
		f.Pod.Spec.NodeName, f.Pod.Name)
}

func paused(f *Facts) *Summary {
	switch {
	case !f.Stopped():
		return nil
	case f.Set != nil && *f.Set.Spec.Replicas > 0 && f.Obstacle != nil:
		return say(f.Obstacle.State, f.Obstacle.Reason, "cannot pause: %s", tidy(f.Obstacle.Message))
	case f.Pod != nil, !f.Held():
		// Until the StatefulSet controller has seen the pause, it may yet make a pod.
		return awaitStop(f)
	case f.Obstacle != nil && f.Obstacle.Reason == berth.ReasonHomeLost:
		return obstructed(f)
	case f.Workspace.Spec.Copy != nil:
		return atRest(f)
	default:
		return say(berth.WorkspacePaused, berth.ReasonPaused, "the workspace is paused")
	}
}

// Observed reports whether the StatefulSet controller has seen the set's present spec.
func Observed(set *appsv1.StatefulSet) bool { return set.Status.ObservedGeneration >= set.Generation }

func awaitStop(f *Facts) *Summary {
	summary := say(berth.WorkspaceTerminating, berth.ReasonStopping, "waiting for pod %q to stop", render.PodName(f.Workspace))
	if f.Pod != nil && len(f.Pod.Finalizers) > 0 {
		summary.Message += " and for its finalizers to be removed: " + strings.Join(f.Pod.Finalizers, ", ")
	}
	return summary
}

func obstructed(f *Facts) *Summary {
	if !f.Blocked() {
		return nil
	}
	summary := say(f.Obstacle.State, f.Obstacle.Reason, "%s", tidy(f.Obstacle.Message))
	if f.Pod != nil && f.Pod.DeletionTimestamp == nil && isTrue(f.Pod, corev1.PodReady) {
		summary.Message += "; the present pod keeps running"
	}
	return summary
}

func noPod(f *Facts) *Summary {
	if f.Pod != nil {
		return nil
	}
	if refusal := Refusal(f.Set, f.Warnings); refusal != nil {
		_, cause, _ := strings.Cut(refusal.Message, " failed error: ")
		return say(berth.WorkspaceError, berth.ReasonRefusedByMember,
			"the member refuses the pod: %s; change the workspace or its kind, or ask the member's admin", tidy(cmp.Or(cause, refusal.Message)))
	}
	return say(berth.WorkspacePending, berth.ReasonStarting, "waiting for StatefulSet %q to make the pod", render.Name(f.Workspace))
}

func stopping(f *Facts) *Summary {
	if f.Pod.DeletionTimestamp == nil && !f.Verdict.Replaces() {
		return nil
	}
	summary := awaitStop(f)
	// Evictions, preemptions and drains set this condition.
	if c := condition(f.Pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		summary.Message += fmt.Sprintf(" (%s)", tidy(cmp.Or(c.Message, c.Reason)))
	}
	summary.Message += "; a new pod follows"
	return summary
}

func ended(f *Facts) *Summary {
	if !hasEnded(f.Pod) {
		return nil
	}
	status := &f.Pod.Status
	return say(berth.WorkspacePending, berth.ReasonContainerFailed, "pod %q has ended (%s)%s; a new pod follows",
		f.Pod.Name, cmp.Or(status.Reason, string(status.Phase)), colon(status.Message))
}

func running(f *Facts) *Summary {
	if (f.Pod.Status.Phase != corev1.PodRunning || !isTrue(f.Pod, corev1.PodReady)) && !readyButForOwn(f.Pod) {
		return nil
	}
	summary := say(berth.WorkspaceRunning, berth.ReasonRunning, "the pod is ready")
	if last := mainStatus(f.Pod).LastTerminationState.Terminated; last != nil && last.Reason == oomKilled {
		summary.Message += fmt.Sprintf("; container %q was restarted after it %s", render.MainContainer, howEnded(last, mainSpec(f.Pod)))
	}
	if git := gitStatus(f.Pod); git != nil && !git.Cloned {
		summary.Message += ", but " + git.Message
	}
	if f.Obstacle != nil {
		summary.Message += "; before the next restart: " + tidy(f.Obstacle.Message)
	}
	return summary
}

// unscheduled is never an Error: an autoscaler or a queue may be about to make room.
func unscheduled(f *Facts) *Summary {
	if f.Pod.Spec.NodeName != "" {
		return nil
	}
	if gates := f.Pod.Spec.SchedulingGates; len(gates) > 0 {
		names := make([]string, len(gates))
		for i, gate := range gates {
			names[i] = gate.Name
		}
		return say(berth.WorkspacePending, berth.ReasonUnschedulable,
			"pod %q waits for its scheduling gates to be lifted: %s", f.Pod.Name, strings.Join(names, ", "))
	}
	if c := condition(f.Pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
		cause, _, _ := strings.Cut(c.Message, " preemption: ")
		return say(berth.WorkspacePending, berth.ReasonUnschedulable,
			"no node can take pod %q yet%s; wait, or pick another size", f.Pod.Name, colon(cause))
	}
	return say(berth.WorkspacePending, berth.ReasonStarting,
		"waiting for the member's scheduler to place pod %q and bind its claims", f.Pod.Name)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

func isTrue(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return condition(pod, kind).Status == corev1.ConditionTrue
}
