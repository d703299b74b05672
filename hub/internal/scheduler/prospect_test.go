package scheduler

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/pkg/link"
)

func TestAMemberThatRefusesOneNamespaceStillServesAnotherOfTheSameShape(t *testing.T) {
	for name, shutOut := range map[string]func(*hub){
		"closed": func(h *hub) {
			key := link.Key{Kind: link.KindClosedNamespace, Name: "refused"}
			h.observe("east", key, &link.Report{Key: key})
		},
		"not selected": func(h *hub) {
			h.cluster("east").Spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "served"}}
			h.announceFleet()
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			h.addNode("east", "a", link.NodeFacts{Usable: true, Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}})
			shutOut(h)
			for _, step := range []struct{ namespace, want string }{{"refused", ""}, {"served", "east"}, {"refused", ""}} {
				namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: step.namespace, Labels: map[string]string{"team": step.namespace}}}
				demand := &Demand{Namespace: namespace, Requests: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}, Class: step.namespace, Shape: "one"}
				if got := h.Place(Workspace{ID: step.namespace}, demand); got.Cluster != step.want {
					t.Errorf("in namespace %s: got %+v, want member %q", step.namespace, got, step.want)
				}
			}
		})
	}
}
