package workspace

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

// The scheduler remembers which members suit a class, so another spec of a kind must be another class.
func TestEachSpecOfAKindIsItsOwnClass(t *testing.T) {
	shapeOf := func(version kindVersion) string {
		p := newPlan(&berth.Workspace{})
		p.kindVersion, p.resolution = version, &kind.Resolution{}
		demand := &scheduler.Demand{Namespace: &corev1.Namespace{}}
		classify(p, demand)
		return demand.Shape
	}
	first := shapeOf(kindVersion{"first", 1})
	for name, tc := range map[string]struct {
		version kindVersion
		same    bool
	}{
		"unchanged":     {kindVersion{"first", 1}, true},
		"edited":        {kindVersion{"first", 2}, false},
		"created again": {kindVersion{"second", 1}, false},
	} {
		if same := shapeOf(tc.version) == first; same != tc.same {
			t.Errorf("%s: same class = %t, want %t", name, same, tc.same)
		}
	}
}
