package scheduler

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/pkg/link"
)

func TestANodeHasExactlyItsReportedLabels(t *testing.T) {
	n := &node{name: "a"}
	for _, labels := range []map[string]string{{corev1.LabelHostname: "a", "zone": "a"}, {corev1.LabelHostname: "b"}, {"zone": "a"}} {
		n.describe(&link.NodeFacts{Labels: labels})
		shown := n.show(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}).Labels
		byName := n.hasLabels(map[string]string{corev1.LabelHostname: "a"})
		if !maps.Equal(shown, labels) || !n.hasLabels(labels) || byName != (labels[corev1.LabelHostname] == "a") {
			t.Errorf("with %v it shows %v, and matching the hostname a is %t", labels, shown, byName)
		}
	}
}
