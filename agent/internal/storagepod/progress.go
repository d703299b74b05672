package storagepod

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/seaweed"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	creationTimeout = 5 * time.Minute
	changeTimeout   = time.Hour
	maxMessage      = 2048
)

// WaitError is an expected reason why a store or a gateway is not yet as its spec says.
type WaitError struct {
	Reason, Message string
	// Refused is true if only a person can help.
	Refused bool
}

func (e *WaitError) Error() string { return e.Message }

// Waitf returns a [WaitError] that time may mend.
func Waitf(reason, format string, args ...any) error {
	return &WaitError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Refusef returns one that it will not.
func Refusef(format string, args ...any) error {
	return &WaitError{Reason: berth.ReasonInvalidSettings, Message: fmt.Sprintf(format, args...), Refused: true}
}

// Expected splits a pass's error into what status shows, and what is only tried again.
func Expected(err error) (*WaitError, error) {
	if wait, ok := errors.AsType[*WaitError](err); ok || err == nil {
		return wait, nil
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return &WaitError{Reason: berth.ReasonRefusedByMember, Message: err.Error(), Refused: true}, nil
	}
	return nil, err
}

// Gravest returns the first error that is no mere wait, or else the first.
func Gravest(errs ...error) error {
	for _, err := range errs {
		if wait, ok := errors.AsType[*WaitError](err); err != nil && (!ok || wait.Refused) {
			return err
		}
	}
	return cmp.Or(errs...)
}

// Serves is true for a pod that is ready and stays.
func Serves(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// Trouble says why a workload's pod, which may be nil, does not serve as it should. It leaves out
// counts and times, which would rewrite the status.
func Trouble(workload string, pod *corev1.Pod) error {
	if pod == nil {
		return Waitf(berth.ReasonStarting, "%s has no pod yet; if that lasts, see the Events in namespace %s on the member", workload, member.StorageNamespace)
	}
	name := pod.Namespace + "/" + pod.Name
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return Waitf(berth.ReasonStarting, "pod %s cannot be scheduled: %s", name, c.Message)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
		case c.Ready || pod.DeletionTimestamp != nil:
		case ended != nil && ended.ExitCode == seaweed.ExitRefused:
			return Refusef("on node %s, %s", pod.Spec.NodeName, ended.Message)
		case ended != nil && ended.ExitCode != 0:
			return Waitf(berth.ReasonStarting, "pod %s has failed (%s); see its log on the member", name, ended.Reason)
		case c.State.Waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, c.State.Waiting.Reason):
			return Waitf(berth.ReasonStarting, "pod %s cannot pull the image %q", name, c.Image)
		}
	}
	return Waitf(berth.ReasonStarting, "waiting for pod %s on node %q to serve", name, pod.Spec.NodeName)
}

// Outcome is what one pass has found.
type Outcome struct {
	Generation int64
	// Fingerprint stands for the pods that should run, if the pass came so far. Wait is nil if they all do.
	Fingerprint string
	Wait        *WaitError
	// Serving is the message for when they do.
	Serving  string
	Deleting bool
	// TimeoutSeconds is 0 for the defaults.
	TimeoutSeconds int32
}

// Conclude returns the next progress and state. Nothing ends at a timeout but the patience of the status.
func Conclude(before member.StorageProgress, o Outcome, now time.Time) (member.StorageProgress, berth.StorageCondition) {
	next := member.StorageProgress{ObservedGeneration: o.Generation, Settled: before.Settled}
	in := func(state berth.StorageState, reason, message string) berth.StorageCondition {
		return berth.StorageCondition{State: state, Reason: reason, StateMessage: operator.Truncate(message, maxMessage)}
	}
	switch {
	case o.Wait == nil:
		next.Settled = o.Fingerprint
		return next, in(berth.StorageCreated, berth.ReasonServing, o.Serving)
	case o.Deleting:
		return next, in(berth.StorageDeleting, berth.ReasonDeleting, o.Wait.Message)
	case o.Wait.Refused:
		return next, in(berth.StorageError, o.Wait.Reason, o.Wait.Message)
	case before.Settled != "" && before.Settled == o.Fingerprint && before.ChangingSince == nil:
		return next, in(berth.StorageError, berth.ReasonDegraded, o.Wait.Message)
	}
	if next.ChangingSince = before.ChangingSince; next.ChangingSince == nil || before.ObservedGeneration != o.Generation {
		next.ChangingSince = &metav1.Time{Time: now.Truncate(time.Second)}
	}
	state, timeout := berth.StorageUpdating, changeTimeout
	if before.Settled == "" {
		state, timeout = berth.StorageCreating, creationTimeout
	}
	if timeout = cmp.Or(time.Duration(o.TimeoutSeconds)*time.Second, timeout); now.Sub(next.ChangingSince.Time) > timeout {
		return next, in(berth.StorageError, berth.ReasonTimedOut, fmt.Sprintf("not done after %s, and still trying: %s", timeout, o.Wait.Message))
	}
	return next, in(state, o.Wait.Reason, o.Wait.Message)
}

// NextLook says how long until the pass after one that ended in this state.
func NextLook(state berth.StorageState) time.Duration {
	switch state {
	case berth.StorageCreated:
		return LookLater
	case berth.StorageError:
		return 3 * LookSoon
	default:
		return LookSoon
	}
}
