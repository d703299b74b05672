package standin

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestPickNode(t *testing.T) {
	const gpu = "example.com/gpu"
	oneGPU := corev1.ResourceList{gpu: resource.MustParse("1")}
	cordoned := Node{Name: "cordoned"}.object()
	cordoned.Spec.Unschedulable = true
	nodes := []*corev1.Node{
		Node{Name: "b", Labels: map[string]string{"disk": "ssd"}}.object(),
		Node{Name: "a"}.object(),
		Node{Name: "gpu", Capacity: oneGPU, Taints: []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}}.object(),
		cordoned,
	}
	ssd := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "disk", Operator: corev1.NodeSelectorOpExists}}}
	needsGPU := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: oneGPU}}}
	tolerant := []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	busyB := map[string]amounts{"b": {corev1.ResourcePods: 1000}}

	for name, tc := range map[string]struct {
		spec corev1.PodSpec
		used map[string]amounts
		want string
	}{
		"a tie goes by name":       {want: "a"},
		"the emptier node is next": {used: map[string]amounts{"a": {corev1.ResourcePods: 1000}}, want: "b"},
		"a selector decides":       {spec: corev1.PodSpec{NodeSelector: map[string]string{"disk": "ssd"}}, used: busyB, want: "b"},
		"required affinity decides": {used: busyB, want: "b", spec: corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{ssd}},
		}}}},
		"a preference outweighs load": {used: busyB, want: "b", spec: corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: ssd}},
		}}}},
		"an exact fit passes": {spec: corev1.PodSpec{Containers: needsGPU, Tolerations: tolerant}, want: "gpu"},
		"what is in use counts": {
			spec: corev1.PodSpec{Containers: needsGPU, Tolerations: tolerant}, used: map[string]amounts{"gpu": {gpu: 1000}},
			want: "0/4 nodes are available: 1 node(s) were unschedulable, 3 Insufficient example.com/gpu.",
		},
		"a taint repels": {
			spec: corev1.PodSpec{Containers: needsGPU},
			want: "0/4 nodes are available: 1 node(s) had untolerated taint {gpu: yes}, 1 node(s) were unschedulable, 2 Insufficient example.com/gpu.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			node, got := pickNode(&corev1.Pod{Spec: tc.spec}, nodes, tc.used, podClaims{}.reject)
			if node != nil {
				got = node.Name
			}
			if got != tc.want {
				t.Errorf("pickNode() = %q, want %q", got, tc.want)
			}
		})
	}
}
