package scheduler

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// placeAll returns where each of several like workspaces goes.
func (h *hub) placeAll(count int, d *Demand) (places []string) {
	for range count {
		decision := h.Place(Workspace{ID: fmt.Sprint(len(h.workspaces))}, d)
		places = append(places, decision.Cluster+"/"+decision.Node+decision.NodePool)
	}
	return places
}

func TestScores(t *testing.T) {
	withImage := ready("cpu", "2")
	withImage.Images = []link.ImageHash{link.HashImage("mirror.example/cache/scipy:2")}
	for name, tc := range map[string]struct {
		change func(*hub, *Demand)
		want   []string
	}{
		"spread": {func(*hub, *Demand) {}, []string{"east/a", "west/a", "east/b", "west/b"}},
		"pack":   {func(_ *hub, d *Demand) { d.Policy.Strategy = berth.StrategyPack }, []string{"east/a", "east/a", "east/b", "east/b", "west/a"}},
		"a weight outweighs as much load": {
			func(_ *hub, d *Demand) {
				d.Policy.PreferredClusters = []berth.PreferredCluster{{Cluster: "west", Weight: 30}}
			},
			[]string{"west/a", "west/b", "east/a"},
		},
		"a weight by label": {
			func(h *hub, d *Demand) {
				h.cluster("west").Labels = map[string]string{"cheap": "yes"}
				d.Policy.PreferredClusters = []berth.PreferredCluster{{Selector: &metav1.LabelSelector{MatchLabels: h.cluster("west").Labels}, Weight: 100}}
			},
			[]string{"west/a", "west/b", "west/a", "west/b", "east/a"},
		},
		"where the files are": {func(_ *hub, d *Demand) { d.FilesOn = []string{"west"} }, []string{"west/a", "west/b"}},
		"where the bucket is": {func(_ *hub, d *Demand) { d.Bucket.On = []string{"west"} }, []string{"west/a", "west/b"}},
		"where the image is": {
			func(h *hub, d *Demand) { h.addNode("west", "b", withImage); d.Image = "quay.example/jupyter/scipy:2" },
			[]string{"west/b", "east/a"},
		},
		"GPU nodes last": {
			func(h *hub, _ *Demand) {
				h.addNode("east", "a", ready("cpu", "64", "nvidia.com/gpu", "1"))
				h.addNode("west", "a", ready("cpu", "1", "vpc.example/pod-eni", "9"))
				h.addNode("west", "b", ready())
			},
			[]string{"east/b", "west/a", "east/b", "east/a"},
		},
		"a reluctant member after all others": {
			func(h *hub, _ *Demand) {
				h.cluster("east").Spec.Taints = []berth.MemberTaint{{Key: "dear", Effect: corev1.TaintEffectPreferNoSchedule}}
			},
			[]string{"west/a", "west/b", "west/a", "west/b", "east/a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, d := newHub(t), demand("cpu", "1")
			for _, at := range [][2]string{{"west", "b"}, {"west", "a"}, {"east", "b"}, {"east", "a"}} {
				h.addNode(at[0], at[1], ready("cpu", "2"))
			}
			tc.change(h, d)
			if diff := cmp.Diff(tc.want, h.placeAll(len(tc.want), d)); diff != "" {
				t.Errorf("places (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAutoscaling(t *testing.T) {
	h, inPool := newHub(t), ready("cpu", "2", "pods", "9")
	inPool.Labels = map[string]string{"pool": "p"}
	h.addNode("east", "first", inPool)
	h.addNode("west", "fixed", ready("cpu", "1", "pods", "9"))
	h.cluster("east").Spec.Autoscaling.NodePools = []berth.NodePool{{Name: "p", MaxNodes: 3, Labels: inPool.Labels, Allocatable: list("cpu", "2")}}
	for i := range 8 {
		h.create("a", fmt.Sprint(i), "cpu", "1", "pods", "1")
	}
	expect := func(when string) {
		t.Helper()
		h.settle()
		h.pass("7")
		var places []string
		for _, name := range h.names() {
			d := h.all[name].decision
			places = append(places, d.Node+d.NodePool+d.Rejections["east"].Detail)
		}
		want := []string{"first", "fixed", "first", "p", "p", "p", "p", `no node has 1 cpu free, and node pool "p" is at its maxNodes`}
		if diff := cmp.Diff(want, places); diff != "" {
			t.Errorf("%s (-want +got):\n%s", when, diff)
		}
	}
	expect("at first")
	h.restart()
	expect("after a restart")
	h.addNode("east", "second", inPool)
	expect("when a node has come, and the pods are not on it yet")

	h.remove("3")
	h.remove("4")
	if d := h.Place(Workspace{ID: "huge"}, demand("cpu", "3")); d.Cluster != "" {
		t.Errorf("one that is larger than the pool's nodes got %+v", d)
	}
}
