package standin_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/e2e/fleet/standin"
)

func TestInstantPodsRunWhereTheyPrefer(t *testing.T) {
	w := newWorld(t, standin.InstantPods{})
	w.addNode("a", nil)
	preferred := w.addNode("b", nil)
	set, pod := w.statefulSet("quick", appsv1.OnDeleteStatefulSetStrategyType), w.pod("quick-0")
	set.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{preferred}}},
		}}},
	}}
	w.create(set)
	w.awaitState(pod, "Running")
	if pod.Spec.NodeName != preferred || !metav1.IsControlledBy(pod, set) {
		t.Errorf("the pod is on %q with the owners %v; want it on %q and the set's", pod.Spec.NodeName, pod.OwnerReferences, preferred)
	}
}
