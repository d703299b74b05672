package storagecluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func wishFor(nodes ...string) wish {
	w := wish{nodes: map[string]berth.StorageDisks{}, lost: sets.New[string]()}
	for _, node := range nodes {
		w.nodes[node] = berth.StorageDisks{Directories: []berth.HostPath{"/data"}}
	}
	return w
}

// allServe is the progress of pods that all serve, on servers that each hold so many volumes.
func allServe(l *layout, volumes int) progress {
	p := progress{serving: map[string][]string{}, volumes: map[string]int{}, steady: true, handedOver: true}
	for _, s := range l.Servers {
		p.volumes[s.name()] = volumes
		for _, directory := range s.Disks.Directories {
			p.serving[s.name()] = append(p.serving[s.name()], string(directory))
		}
	}
	for _, k := range l.Keepers {
		p.serving[k.Name] = nil
	}
	return p
}

func running(t *testing.T, masters, copies int32, nodes ...string) *layout {
	l := newLayout(&berth.StorageClusterSettings{Masters: masters, Copies: copies})
	for _, p := range []func() progress{func() progress { return progress{} }, func() progress { return allServe(l, 1) }} {
		if err := l.advance(wishFor(nodes...), p()); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func (l *layout) String() string {
	var words []string
	for _, k := range l.Keepers {
		words = append(words, strings.TrimSuffix(k.Name+"@"+k.Node+">"+k.MovingTo, ">"))
	}
	for _, s := range l.Servers {
		words = append(words, s.Node+map[bool]string{true: "-"}[s.Leaving])
	}
	return strings.Join(words, " ")
}

func TestANodeLeavesOnlyOnceItIsEmpty(t *testing.T) {
	l := running(t, 3, 1, "a", "b")
	for i, step := range []struct {
		volumes    int
		handedOver bool
		want       string
	}{
		{1, false, "master-0@a>b master-1@b master-2@a filer@a a b"},
		{1, false, "master-0@a>b master-1@b master-2@a filer@a a b"},
		{1, true, "master-0@b master-1@b master-2@a filer@a a b"},
		{1, true, "master-0@b master-1@b master-2@a>b filer@a a b"},
		{1, true, "master-0@b master-1@b master-2@b filer@a a b"},
		{1, true, "master-0@b master-1@b master-2@b filer@a>b a b"},
		{1, true, "master-0@b master-1@b master-2@b filer@b a b"},
		{0, true, "master-0@b master-1@b master-2@b filer@b a- b"}, // it could have been given data until now
		{1, true, "master-0@b master-1@b master-2@b filer@b a- b"},
		{0, true, "master-0@b master-1@b master-2@b filer@b b"},
	} {
		p := allServe(l, step.volumes)
		p.handedOver = step.handedOver
		if err := l.advance(wishFor("b"), p); err != nil || l.String() != step.want {
			t.Fatalf("step %d gave %q, %v; want %q", i, l, err, step.want)
		}
	}
}

func TestWhatWouldLoseDataIsRefused(t *testing.T) {
	losing := func(node string, w wish) wish { w.lost.Insert(node); return w }
	for name, tc := range map[string]struct {
		copies        int32
		wish          wish
		want, refusal string
	}{
		"too few nodes for the copies": {2, wishFor("b"), "master-0@a filer@a a b", "keeps 2 copies"},
		"no nodes":                     {1, wishFor(), "master-0@a filer@a a b", "has 0 nodes"},
		"the filer's node is lost":     {1, losing("a", wishFor("b")), "master-0@a filer@a a b", "names of all files"},
		"another is lost":              {1, losing("b", wishFor("a")), "master-0@a filer@a a", ""},
	} {
		l := running(t, 1, tc.copies, "a", "b")
		if err := l.advance(tc.wish, allServe(l, 1)); l.String() != tc.want || (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
			t.Errorf("%s gave %q, %v; want %q and a refusal with %q", name, l, err, tc.want, tc.refusal)
		}
	}
}

func TestOnlyADiskThatWasNeverUsedCanBeDropped(t *testing.T) {
	l, w := running(t, 1, 1, "a"), wishFor("a")
	for _, step := range [][2][]berth.HostPath{{{"/slip"}, {"/data", "/slip"}}, {{"/more"}, {"/data", "/more"}}} {
		w.nodes["a"] = berth.StorageDisks{Directories: step[0]}
		if err := l.advance(w, progress{}); err != nil || !slices.Equal(l.Servers[0].Disks.Directories, step[1]) {
			t.Errorf("asking for %v gave %v, %v; want %v", step[0], l.Servers[0].Disks.Directories, err, step[1])
		}
	}
}

func TestFilesWithoutALayoutKeepANewFilerFromStartingEmpty(t *testing.T) {
	l := newLayout(&berth.StorageClusterSettings{Masters: 1, Copies: 1})
	for volumes, want := range []bool{false, true} {
		if err := l.advance(wishFor("a"), progress{volumes: map[string]int{(&server{Node: "a"}).name(): volumes}}); err != nil || l.filer().Used != want {
			t.Errorf("with %d volumes the filer's state must exist: %t, %v", volumes, l.filer().Used, err)
		}
	}
}

func TestNoOrderOfWishesDropsAServerOrAKeeperWithData(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), running(t, 3, 2, "a", "b", "c")
		w := wishFor("a", "b", "c")
		for range 100 {
			if random.IntN(8) == 0 {
				w = wishFor(slices.DeleteFunc([]string{"a", "b", "c", "d"}, func(string) bool { return random.IntN(3) == 0 })...)
			}
			p, servers, keepers := allServe(l, random.IntN(2)), slices.Clone(l.Servers), slices.Clone(l.Keepers)
			p.handedOver, p.steady = random.IntN(2) == 0, random.IntN(2) == 0
			_ = l.advance(w, p)
			has := func(node string) bool {
				return slices.ContainsFunc(l.Servers, func(s server) bool { return s.Node == node })
			}
			for _, s := range servers {
				if !has(s.Node) && (!s.Leaving || p.volumes[s.name()] > 0) {
					t.Fatalf("seed %d: %s has gone with its data: %s", seed, s.Node, l)
				}
			}
			for i, k := range l.Keepers {
				if !has(k.Node) || k.Node != keepers[i].Node && (k.Node != keepers[i].MovingTo || !p.handedOver) {
					t.Fatalf("seed %d: %+v has become %+v: %s", seed, keepers[i], k, l)
				}
			}
			if len(l.Servers) < 2 || strings.Count(l.String(), "- ")+strings.Count(l.String(), ">") > 2 {
				t.Fatalf("seed %d: %s", seed, l)
			}
		}
	}
}

func TestWhichNodesAreWished(t *testing.T) {
	node := func(name, disks string, taints ...corev1.Taint) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", "disks": disks}}, Spec: corev1.NodeSpec{Taints: taints}}
	}
	cordoned := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	nodes := []corev1.Node{node("new", "yes"), node("other", "no"), node("tainted", "yes", cordoned), node("old", "yes", cordoned)}
	for name, tc := range map[string]struct {
		listed        []berth.StorageNode
		want, refusal string
	}{
		"all":              {want: "[new old]"},
		"one that is away": {listed: []berth.StorageNode{{Name: "away"}}, want: "[away]"},
		"an unknown one":   {listed: []berth.StorageNode{{Name: "new"}, {Name: "slip"}}, want: "[new]", refusal: `no node "slip"`},
		"a tainted one":    {listed: []berth.StorageNode{{Name: "tainted"}}, want: "[]", refusal: "taint"},
	} {
		w, err := wishOf(&berth.StorageClusterSettings{
			AllNodes: tc.listed == nil, Nodes: tc.listed, Disks: &berth.StorageDisks{}, Placement: berth.StoragePlacement{NodeSelector: map[string]string{"disks": "yes"}},
		}, nodes, []server{{Node: "old"}, {Node: "away"}})
		if got := fmt.Sprint(sets.List(sets.KeySet(w.nodes))); got != tc.want || (err == nil) != (tc.refusal == "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
			t.Errorf("%s gave %s, %v; want %s and a refusal with %q", name, got, err, tc.want, tc.refusal)
		}
	}
}

func TestAClaimThatNeverServedCanBeTakenOut(t *testing.T) {
	l, w := running(t, 1, 1, "a"), wishFor("a")
	w.nodes["a"] = berth.StorageDisks{Claim: &berth.StorageClaim{StorageClassName: "slip"}}
	l.admit(w)
	if l.admit(wishFor("a")); l.Servers[0].Disks.Claim != nil {
		t.Error("the claim stays")
	}
	l.admit(w)
	l.Servers[0].Used = append(l.Servers[0].Used, claimDisk)
	if l.admit(wishFor("a")); l.Servers[0].Disks.Claim == nil {
		t.Error("a claim that has served goes")
	}
}
