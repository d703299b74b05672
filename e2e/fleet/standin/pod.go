package standin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// setCondition reports whether it changed the status.
func setCondition(status *corev1.PodStatus, want corev1.PodCondition) bool {
	want.LastTransitionTime = metav1.Now()
	for i, got := range status.Conditions {
		if got.Type != want.Type {
			continue
		}
		if got.Status == want.Status {
			want.LastTransitionTime = got.LastTransitionTime
		}
		status.Conditions[i] = want
		return got.Status != want.Status || got.Reason != want.Reason || got.Message != want.Message
	}
	status.Conditions = append(status.Conditions, want)
	return true
}

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil {
			names = append(names, source.ClaimName)
		}
	}
	return names
}
