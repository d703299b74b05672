package state

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// AnnotationRefusalsSeen holds, on the StatefulSet, the resource version of its newest FailedCreate event
// when the agent last changed it or found that it had made a pod. Events up to that one are history.
// Timestamps cannot draw this line: they are whole seconds, from another machine's clock.
const AnnotationRefusalsSeen = "berth.dev/refusals-seen"

// MaxCause limits, in bytes, the text that a message quotes from elsewhere, so that the fix after it fits.
const MaxCause = 3072

// The reasons of the Warning events that say what no object's status does.
const (
	failedCreate  = "FailedCreate"
	failedAttach  = "FailedAttachVolume"
	failedMount   = "FailedMount"
	failedMap     = "FailedMapVolume"
	failedSandbox = "FailedCreatePodSandBox"
	noNetwork     = "NetworkNotReady"
)

// Informative reports whether a Warning event can bear on a workspace's state.
func Informative(event *corev1.Event) bool {
	switch event.InvolvedObject.Kind {
	case "StatefulSet":
		return event.Reason == failedCreate
	case "Pod":
		return slices.Contains([]string{failedAttach, failedMount, failedMap, failedSandbox, noNetwork}, event.Reason)
	default:
		return false
	}
}

// Refusal returns the newest of a StatefulSet's FailedCreate events, or nil if all are history.
func Refusal(set *appsv1.StatefulSet, warnings []corev1.Event) *corev1.Event {
	if set == nil {
		return nil
	}
	var newest *corev1.Event
	floor := set.Annotations[AnnotationRefusalsSeen]
	for i := range warnings {
		event := &warnings[i]
		if event.Reason != failedCreate || event.InvolvedObject.UID != set.UID {
			continue
		}
		if order, err := resourceversion.CompareResourceVersion(event.ResourceVersion, floor); err != nil || order > 0 {
			newest, floor = event, event.ResourceVersion
		}
	}
	return newest
}

// setupFailed reports what keeps the kubelet from giving the pod its volumes and sandbox. It retries
// by itself, so the state is Pending.
func setupFailed(f *Facts) *Summary {
	if isTrue(f.Pod, corev1.PodReadyToStartContainers) || slices.ContainsFunc(containers(f.Pod), func(c *container) bool { return hasRun(c.status) }) {
		return nil
	}
	// The sandbox comes after the volumes, so its failure shows that they have been mounted since.
	if event := latest(f, failedSandbox); event != nil {
		return sandboxFailed(f, event)
	}
	if event := latest(f, failedAttach, failedMount, failedMap); event != nil {
		return say(berth.WorkspacePending, berth.ReasonVolumeNotAvailable,
			"node %q cannot mount a volume yet%s; if this lasts, check the volume on the member", f.Pod.Spec.NodeName, colon(event.Message))
	}
	if event := latest(f, noNetwork); event != nil {
		return sandboxFailed(f, event)
	}
	return nil
}

func sandboxFailed(f *Facts, event *corev1.Event) *Summary {
	return say(berth.WorkspacePending, berth.ReasonContainerFailed,
		"node %q cannot set up the pod's sandbox yet%s; if this lasts, ask the member's admin", f.Pod.Spec.NodeName, colon(event.Message))
}

// latest goes by each event's first occurrence, so that two that recur by turns give one message.
func latest(f *Facts, reasons ...string) *corev1.Event {
	var found *corev1.Event
	for i := range f.Warnings {
		event := &f.Warnings[i]
		if event.InvolvedObject.UID != f.Pod.UID || !slices.Contains(reasons, event.Reason) {
			continue
		}
		if found == nil || cmp.Or(event.CreationTimestamp.Compare(found.CreationTimestamp.Time), cmp.Compare(event.Name, found.Name)) > 0 {
			found = event
		}
	}
	return found
}

// volatile matches what differs between two attempts that fail alike: the recorder's note on merged
// events, a sandbox's id, and the local end of a connection.
var volatile = regexp.MustCompile(`\(combined from similar events\): | "[0-9a-f]{64}"|[0-9a-f.:\[\]]+:[0-9]+->`)

// tidy makes text from elsewhere fit for a message: stable, bounded, on one line and safe in a terminal.
func tidy(text string) string {
	words := strings.FieldsFunc(volatile.ReplaceAllString(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return operator.Truncate(strings.TrimSuffix(strings.Join(words, " "), "."), MaxCause)
}

// colon returns a cause ready to follow a clause, or nothing if there is none.
func colon(cause string) string {
	if cause = tidy(cause); cause == "" {
		return ""
	}
	return ": " + cause
}
