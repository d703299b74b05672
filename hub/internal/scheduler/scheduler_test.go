package scheduler

import (
	"fmt"
	"math/rand/v2"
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

func candidate(name string) Candidate {
	return Candidate{Cluster: &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}, Connected: true}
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
				w.account.setNode("other", ready("memory", "1Gi"))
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
			w := world{demand("cpu", "4", "pods", "1"), candidate("east"), ready("cpu", "4", "pods", "1"), ledger.account("east")}
			w.node.Labels = map[string]string{"zone": "a"}
			tc.change(&w)
			w.account.setNode("node", w.node)
			decision := ledger.Place("id", w.Demand, []Candidate{w.Candidate})
			if got := decision.Rejections["east"]; got != tc.want || (decision.Cluster == "east") != (tc.want == Rejection{}) {
				t.Errorf("got %+v, want the rejection %+v", decision, tc.want)
			}
		})
	}
}

func TestSpreadsAndAvoidsReluctantMembers(t *testing.T) {
	ledger := NewLedger()
	candidates := []Candidate{candidate("west"), candidate("reluctant"), candidate("east")}
	candidates[1].Cluster.Spec.Taints = []berth.MemberTaint{{Key: "dear", Effect: corev1.TaintEffectPreferNoSchedule}}
	for _, c := range candidates {
		ledger.account(c.Cluster.Name).setNode("node", ready("cpu", "2"))
	}
	var got []string
	for i := range 7 {
		got = append(got, ledger.Place(fmt.Sprint(i), demand("cpu", "1"), candidates).Cluster)
	}
	if diff := cmp.Diff([]string{"east", "west", "east", "west", "reluctant", "reluctant", ""}, got); diff != "" {
		t.Errorf("members (-want +got):\n%s", diff)
	}
}

func TestAWorkspaceCountsOnceWhereItsPodIs(t *testing.T) {
	ledger := NewLedger()
	a := ledger.account("east")
	a.setNode("one", ready("cpu", "4"))
	a.setNode("two", ready("cpu", "4"))
	expect := func(when string, one, two int64) {
		t.Helper()
		if got := [2]int64{a.free(a.nodes["one"], "cpu"), a.free(a.nodes["two"], "cpu")}; got != [2]int64{one, two} {
			t.Errorf("%s, free is %v, want [%d %d]", when, got, one, two)
		}
	}
	key := link.Key{Kind: link.KindWorkspace, ID: "id"}
	report, err := link.WithBody(&link.Report{Key: key}, link.WorkspaceFacts{
		Status: member.AssignedWorkspaceStatus{Pod: berth.PodDetails{NodeName: "two"}, Requests: list("cpu", "3100m")},
	})
	if err != nil {
		t.Fatal(err)
	}
	ledger.Place("id", demand("cpu", "3"), []Candidate{candidate("east")})
	expect("reserved", 1000, 4000)
	a.observe(key, report)
	expect("running on the other node with a sidecar", 4000, 900)
	if _, rejection := ledger.Refit("id", berth.Placement{Cluster: "east"}, demand("cpu", "5")); rejection.Cause != NoRoom {
		t.Errorf("growing past a node got %+v", rejection)
	}
	ledger.Release("east", "id")
	expect("paused but still stopping", 4000, 900)
	a.observe(key, nil)
	expect("stopped", 4000, 4000)
}

func TestNeverOverCommits(t *testing.T) {
	for seed := range uint64(50) {
		random, ledger, candidates := rand.New(rand.NewPCG(seed, 0)), NewLedger(), []Candidate{candidate("east"), candidate("west")}
		for i := range 6 {
			ledger.account(candidates[i%2].Cluster.Name).setNode(fmt.Sprint(i), ready("cpu", fmt.Sprint(1+random.IntN(8)), "pods", "3"))
		}
		placed := map[string]string{}
		for range 200 {
			id, need := fmt.Sprint(random.IntN(20)), demand("cpu", fmt.Sprint(1+random.IntN(6)), "pods", "1")
			switch on := placed[id]; {
			case on == "":
				placed[id] = ledger.Place(id, need, candidates).Cluster
			case random.IntN(2) == 0:
				ledger.Refit(id, berth.Placement{Cluster: on}, need)
			default:
				ledger.Release(on, id)
				delete(placed, id)
			}
			for _, a := range ledger.accounts {
				taken := map[string]amounts{}
				for name := range a.nodes {
					taken[name] = amounts{}
				}
				for _, tenant := range a.tenants {
					taken[tenant.reserved.node].add(tenant.reserved.amounts, +1)
				}
				for name, n := range a.nodes {
					if !n.allocatable.covers(taken[name]) || a.free(n, "cpu") != n.allocatable["cpu"]-taken[name]["cpu"] {
						t.Fatalf("seed %d: node %s has %v, holds %v and is charged %v", seed, name, n.allocatable, taken[name], a.charged[name])
					}
				}
			}
		}
	}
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
		if diff := cmp.Diff(amounts{"cpu": tc.cpu, "x.io/gpu": 1, "pods": 1}, amountsOf(Requests(&tc.template, nil))); diff != "" {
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
