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

func TestANodeTakesNothingFromTheReportBeforeIt(t *testing.T) {
	ledger := NewLedger()
	observe := func(name, body string) *node {
		key := link.Key{Kind: link.KindNode, Name: name}
		ledger.observe("east", key, &link.Report{Key: key, Body: []byte(body)})
		return ledger.account("east").nodes[name]
	}
	const full = `{"usable":true,"labels":{"zone":"a"},"taints":[{"key":"first"}],"allocatable":{"cpu":"4"},"others":{"cpu":"1"}}`
	first, bare := observe("first", full), observe("bare", `{}`)
	if bare.usable || len(bare.labels)+len(bare.taints)+len(bare.allocatable)+len(bare.others) > 0 {
		t.Errorf("a bare node is %+v", bare)
	}
	observe("again", full)
	observe("last", `{"labels":{"zone":"b"},"taints":[{"key":"last"}],"allocatable":{"cpu":"8"}}`)
	if !first.hasLabels(map[string]string{"zone": "a"}) || first.taints[0].Key != "first" || first.free.of(corev1.ResourceCPU) != 3000 {
		t.Errorf("the first node has become %+v", first)
	}
}
