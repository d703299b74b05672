package scheduler

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// list reads pairs of name and quantity.
func list(pairs ...string) corev1.ResourceList {
	result := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		result[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return result
}

func demand(pairs ...string) *Demand {
	return &Demand{Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}, Requests: list(pairs...)}
}

func ready(pairs ...string) link.NodeFacts {
	return link.NodeFacts{Usable: true, Allocatable: list(pairs...)}
}

func inZone(zone string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}},
	}}}
}

func TestRejections(t *testing.T) {
	type world struct {
		*Demand
		Candidate

		node    link.NodeFacts
		account *account
	}
	gpuTaint := []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoExecute}}
	for name, tc := range map[string]struct {
		change func(*world)
		want   Rejection
	}{
		"an exact fit passes":   {change: func(*world) {}},
		"one thousandth short":  {func(w *world) { w.node.Others = list("cpu", "1m") }, Rejection{NoRoom, "no node has 4 cpu free"}},
		"no place for a pod":    {func(w *world) { w.node.Others = list("pods", "1") }, Rejection{NoRoom, "no node has a place for a pod free"}},
		"an extended resource":  {func(w *world) { w.Requests = list("x.io/gpu", "1") }, Rejection{NoRoom, "no node has 1 x.io/gpu free"}},
		"an absurd request":     {func(w *world) { w.Requests = list("memory", "1e30") }, Rejection{NoRoom, "no node has 8Pi memory free"}},
		"a cordoned node":       {func(w *world) { w.node.Usable = false }, Rejection{NoNodes, "it has no node that is ready and not cordoned"}},
		"a node's taint":        {func(w *world) { w.node.Taints = gpuTaint }, Rejection{NodesTainted, "the size does not tolerate its nodes' taint gpu:NoExecute"}},
		"a tolerated taint":     {change: func(w *world) { w.node.Taints, w.Size.Tolerations = gpuTaint, []corev1.Toleration{{Key: "gpu"}} }},
		"a volume in this zone": {change: func(w *world) { w.Ties = []Tie{{"home", map[string]*corev1.NodeSelector{"east": inZone("a")}}} }},
		"each resource on a different node": {
			func(w *world) {
				w.Requests = list("cpu", "4", "memory", "1Gi")
				w.account.setNode("other", new(ready("memory", "1Gi")))
			},
			Rejection{NoRoom, "no one node has all of 4 cpu and 1Gi memory free"},
		},
		"required node affinity": {
			func(w *world) {
				w.Size.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: inZone("b")}}
			},
			Rejection{NodesNotSelected, "no ready node matches the size's node selector and affinity"},
		},
		"a volume in another zone": {
			func(w *world) { w.Ties = []Tie{{"home", map[string]*corev1.NodeSelector{"east": inZone("b")}}} },
			Rejection{VolumeElsewhere, "no ready node that the size allows can mount all of the claims"},
		},
		"a claim on another member": {
			func(w *world) { w.Ties = []Tie{{"home", map[string]*corev1.NodeSelector{"west": nil}}} },
			Rejection{ClaimElsewhere, `claim "home" is on west`},
		},
		"a bucket that other members reach": {change: func(w *world) { w.Bucket = Bucket{Name: "data", On: []string{"west"}} }},
		"a bucket that only its member reaches": {
			func(w *world) { w.Bucket = Bucket{Name: "data", On: []string{"west"}, OnlyThere: true} },
			Rejection{BucketElsewhere, `bucket "data" is on west, and its S3 gateway has no spec.service for other members`},
		},
		"a kind's limit": {
			func(w *world) { w.KindClusters = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}} },
			Rejection{KindNotOffered, "its labels do not match the kind's scheduling.clusterSelector"},
		},
		"a size's limit": {
			func(w *world) { w.SizeClusters = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}} },
			Rejection{SizeNotOffered, "its labels do not match the size's clusterSelector"},
		},
		"a silent member":  {func(w *world) { w.Connected = false }, Rejection{NotReady, "its agent is not connected (see `berth clusters`)"}},
		"a leaving member": {func(w *world) { w.Cluster.DeletionTimestamp = new(metav1.Now()) }, Rejection{Leaving, "it is leaving the fleet"}},
		"a malformed selector matches nothing": {
			func(w *world) {
				w.Policy.ClusterSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}}
			},
			Rejection{NotSelected, "its labels do not match spec.placement.clusterSelector"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := NewLedger()
			w := world{demand("cpu", "4", "pods", "1"), NewCandidate(&berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}}, true), ready("cpu", "4", "pods", "1"), ledger.account("east")}
			w.node.Labels = map[string]string{"zone": "a"}
			tc.change(&w)
			w.account.setNode("node", &w.node)
			ledger.SetFleet([]Candidate{w.Candidate})
			decision := ledger.Place(Workspace{ID: "id"}, w.Demand)
			if got := decision.Rejections["east"]; got != tc.want || (decision.Cluster == "east") != (tc.want == Rejection{}) {
				t.Errorf("got %+v, want the rejection %+v", decision, tc.want)
			}
		})
	}
}

func TestAWorkspaceCountsOnceWhereItsPodIs(t *testing.T) {
	ledger, ws := newHub(t), Workspace{ID: "id"}
	a := ledger.account("east")
	ledger.addNode("east", "one", ready("cpu", "4"))
	ledger.addNode("east", "two", ready("cpu", "4"))
	expect := func(when string, one, two int64) {
		t.Helper()
		if got := [2]int64{a.nodes["one"].free.of("cpu"), a.nodes["two"].free.of("cpu")}; got != [2]int64{one, two} {
			t.Errorf("%s, free is %v, want [%d %d]", when, got, one, two)
		}
	}
	key := link.Key{Kind: link.KindWorkspace, ID: "id"}
	ledger.Place(ws, demand("cpu", "3"))
	expect("reserved", 1000, 4000)
	report(ledger, "east", key, link.WorkspaceFacts{
		Status: member.AssignedWorkspaceStatus{Pod: berth.PodDetails{NodeName: "two"}, Requests: list("cpu", "3100m")},
	})
	expect("running on the other node with a sidecar", 4000, 900)
	larger := demand("cpu", "5")
	larger.Stay = ledger.cluster("east")
	if decision := ledger.Refit(ws, berth.Placement{Cluster: "east"}, larger); decision.Rejections["east"].Cause != NoRoom {
		t.Errorf("growing past a node got %+v", decision)
	}
	ledger.Release("east", "id")
	expect("paused but still stopping", 4000, 900)
	ledger.observe("east", key, nil)
	expect("stopped", 4000, 4000)
}

func TestRequests(t *testing.T) {
	container := func(cpu string) []corev1.Container {
		return []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("cpu", cpu)}}}
	}
	size := berth.PodSpec{Resources: corev1.ResourceRequirements{Requests: list("cpu", "1"), Limits: list("cpu", "8", "x.io/gpu", "1")}}
	for name, tc := range map[string]struct {
		template member.Template
		cpu      int64
	}{
		"a sidecar adds":               {member.Template{Size: size, Sidecars: container("2"), InitContainers: container("2")}, 3000},
		"a large init container rules": {member.Template{Size: size, Sidecars: container("2"), InitContainers: container("4")}, 4000},
	} {
		if diff := cmp.Diff(amounts{{"cpu", tc.cpu}, {"pods", 1}, {"x.io/gpu", 1}}, amountsOf(Requests(&tc.template, nil)), cmp.AllowUnexported(amount{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestExplanationStaysShortForALargeFleet(t *testing.T) {
	decision := Decision{Rejections: map[string]Rejection{"odd": {Cordoned, "cordoned"}}}
	for i := range 1000 {
		decision.Rejections[fmt.Sprintf("m%03d", i)] = Rejection{NoRoom, "full"}
	}
	want := "No member can take it yet; it starts as soon as one can. m000, m001, m002, m003, m004 and 995 more: full; odd: cordoned"
	if got := decision.Explain(berth.PlacementPolicy{}); got != want {
		t.Errorf("got %q", got)
	}
}
