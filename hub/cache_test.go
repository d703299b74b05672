package hub

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestCompactingChangesNothingThatAWorkspaceSays(t *testing.T) {
	var c compactor
	for i := range 256 {
		ws := &berth.Workspace{
			ObjectMeta: metav1.ObjectMeta{Namespace: "research", Name: fmt.Sprint("w", i), Finalizers: []string{berth.FinalizerWorkspace}},
			Status: berth.WorkspaceStatus{
				Conditions: []metav1.Condition{{Type: berth.ConditionReady, Reason: berth.ReasonRunning, Message: fmt.Sprint(i)}},
				Placements: []berth.Placement{
					{Cluster: "east", Reserved: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(i / 2))}},
					{Cluster: "west"},
				},
			},
		}
		want := ws.DeepCopy()
		if _, err := c.compact(ws); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, ws); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	}
}
