package render

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestPolicyCoversWorkspacesAndTheirHelpersOnly(t *testing.T) {
	ws := workspace()
	set, err := StatefulSet(ws, &Storage{})
	if err != nil {
		t.Fatal(err)
	}
	store, err := StoreObjects(ws, &Storage{}, "key")
	if err != nil {
		t.Fatal(err)
	}
	selector, err := metav1.LabelSelectorAsSelector(&NetworkPolicy(ws.Spec.Namespace, nil).Spec.PodSelector)
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		pod     labels.Set
		covered bool
	}{
		"the workspace's pod":   {set.Spec.Template.Labels, true},
		"a helper":              {helperLabels(ws), true},
		"the namespace's store": {store.Set.Spec.Template.Labels, false},
		"a stranger's pod":      {labels.Set{"app": "other"}, false},
	} {
		if got := selector.Matches(tc.pod); got != tc.covered {
			t.Errorf("%s: covered = %t, want %t", name, got, tc.covered)
		}
	}
}
