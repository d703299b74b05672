package integration

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
)

func TestRoomForOne(t *testing.T) {
	s := newScenario(t)
	big := ofKind(s.kind("big", requesting("5")))
	var creates errgroup.Group
	for _, name := range []string{"a", "b"} {
		creates.Go(func() error { return hub.Client.Create(s.ctx, s.newWorkspace(name, big, on(east))) })
	}
	s.must(creates.Wait())
	var placed, waiting string
	s.eventually("one to be placed", func() error {
		for _, names := range [][2]string{{"a", "b"}, {"b", "a"}} {
			if placed, waiting = names[0], names[1]; s.get(placed).Status.Cluster != "" {
				return nil
			}
		}
		return fmt.Errorf("a says %q", s.get("a").Status.StateMessage)
	})
	s.await(placed, berth.WorkspaceRunning)
	s.await(waiting, berth.WorkspacePending, "east", "no node has 5 cpu free")

	s.set(placed, paused(true))
	s.await(waiting, berth.WorkspaceRunning)
	s.set(placed, paused(false))
	s.await(placed, berth.WorkspacePending, "Waiting for room on its member east")
	s.delete(waiting)
	s.await(placed, berth.WorkspaceRunning)
}

// The first workspace has no pod, so nothing but its status tells a new hub that the room is taken.
func TestReservationSurvivesAHubRestart(t *testing.T) {
	s := newScenario(t)
	big := ofKind(s.kind("big", requesting("5")))
	s.create("z-first", big, on(east), withSecret("late"))
	s.await("z-first", berth.WorkspacePending, `"late"`)
	s.create("a-second", big, on(east))
	s.await("a-second", berth.WorkspacePending, "5 cpu")

	s.restartHub()
	s.run("small", on(east))
	if ws := s.await("a-second", berth.WorkspacePending, "5 cpu"); ws.Status.Cluster != "" {
		t.Errorf("placed on %s", ws.Status.Cluster)
	}
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("late")}))
	s.await("z-first", berth.WorkspaceRunning)
}

func TestFitIsPerNode(t *testing.T) {
	s := newScenario(t)
	var small []standin.Node
	for i := range 9 {
		small = append(small, standin.Node{Name: fmt.Sprint("small-", i)})
	}
	s.addNodes(east, small...)
	s.addNodes(west, standin.Node{Name: "large-0", Capacity: cpus("16")}, standin.Node{Name: "large-1", Capacity: cpus("16")})

	other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: s.namespace}, Spec: corev1.PodSpec{
		NodeName:   "large-0",
		Containers: []corev1.Container{{Name: "other", Image: "other", Resources: requesting("5").Resources}},
	}}
	s.must(west.Client.Create(s.ctx, other))
	s.awaitMember("west", "the other pod to count", func(c *berth.MemberCluster) bool { return c.Status.Free.Cpu().Value() == 8+11+16 })

	twelve := ofKind(s.kind("twelve", requesting("12")))
	if ws := s.run("a", twelve); ws.Status.PodTemplatePod.NodeName != "large-1" {
		t.Errorf("it runs on %s of %s", ws.Status.PodTemplatePod.NodeName, ws.Status.Cluster)
	}
	s.create("b", twelve)
	s.await("b", berth.WorkspacePending, "east, west: no node has 12 cpu free")
	s.must(west.Client.Delete(s.ctx, other))
	s.await("b", berth.WorkspaceRunning)
}

func TestExtendedResourcesAndNodeRules(t *testing.T) {
	s := newScenario(t)
	gpu := corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	size := berth.PodSpec{Resources: corev1.ResourceRequirements{Limits: gpu}, NodeSelector: map[string]string{"pool": "gpu"}}
	s.create("intolerant", ofKind(s.kind("intolerant", size)))
	s.await("intolerant", berth.WorkspacePending, "east, west: no ready node matches")

	s.addNodes(west, standin.Node{Name: "gpu", Capacity: gpu, Labels: size.NodeSelector, Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}})
	s.await("intolerant", berth.WorkspacePending, "west: the size does not tolerate its nodes' taint gpu:NoSchedule")
	size.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	tolerant := ofKind(s.kind("tolerant", size))
	s.run("one", tolerant)
	s.create("two", tolerant)
	s.await("two", berth.WorkspacePending, "west: no node has 1 example.com/gpu free")
}

// Invariant 10: each wait names its cause, and ends when that is mended.
func TestMemberRules(t *testing.T) {
	s := newScenario(t)
	s.setMember(east, func(c *berth.MemberCluster) { c.Spec.Unschedulable = true })
	s.setMember(west, func(c *berth.MemberCluster) {
		c.Spec.Taints = []berth.MemberTaint{{Key: "team", Value: "ml", Effect: corev1.TaintEffectNoSchedule}}
	})
	s.create("plain")
	s.await("plain", berth.WorkspacePending, "east: it is cordoned", "west: spec.placement.tolerations does not tolerate its taint team=ml:NoSchedule")
	s.run("tolerant", func(spec *berth.WorkspaceSpec) {
		spec.Placement.Tolerations = []corev1.Toleration{{Key: "team", Value: "ml"}}
	})

	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	s.setMember(east, func(c *berth.MemberCluster) { c.Spec = berth.MemberClusterSpec{NamespaceSelector: selector} })
	s.await("plain", berth.WorkspacePending, "east: its namespaceSelector leaves out")
	edit(s, hub.Client, client.ObjectKey{Name: s.namespace}, func(ns *corev1.Namespace) { ns.Labels["region"] = "eu" })
	s.await("plain", berth.WorkspaceRunning)

	s.create("european", func(spec *berth.WorkspaceSpec) { spec.Placement.ClusterSelector = selector })
	s.await("european", berth.WorkspacePending, "east, west: its labels do not match")
	s.setMember(east, func(c *berth.MemberCluster) { c.Labels = selector.MatchLabels })
	s.await("european", berth.WorkspaceRunning)

	s.create("lost", func(spec *berth.WorkspaceSpec) { spec.Placement.Cluster = "north" })
	s.await("lost", berth.WorkspacePending, `"north"`, "no such member")
}

func TestAgentKeepsOutOfOthersNamespaces(t *testing.T) {
	s := newScenario(t)
	reports := s.metric(&hub.Program, "berth_hub_link_reports_total")
	s.must(east.Client.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}))
	s.eventually("the namespace to be reported", func() error {
		if s.metric(&hub.Program, "berth_hub_link_reports_total") == reports {
			return fmt.Errorf("still %v reports", reports)
		}
		return nil
	})
	s.create("guest", on(east))
	s.await("guest", berth.WorkspacePending, "kubectl label namespace "+s.namespace+" berth.dev/managed=true")
	edit(s, east.Client, client.ObjectKey{Name: s.namespace}, func(ns *corev1.Namespace) { ns.Labels[berth.LabelManaged] = "true" })
	s.await("guest", berth.WorkspaceRunning)
}

func TestResizeWaitsForRoomAndKeepsThePod(t *testing.T) {
	s := newScenario(t)
	ws := s.run("growing", on(east))
	s.run("hog", on(east), ofKind(s.kind("hog", requesting("7950m"))))
	s.set("growing", func(spec *berth.WorkspaceSpec) { spec.PodTemplate.Options.PodConfig = "medium" })
	s.await("growing", berth.WorkspacePending, "100m cpu", "runs on unchanged")
	s.must(s.untouched(ws))
	s.delete("hog")
	if got := s.pod(s.awaitNewPod(ws)).Spec.Containers[0].Resources.Requests.Cpu().String(); got != "100m" {
		t.Errorf("the new pod requests %s", got)
	}
}

// Only the owner's own change of size gives up the files of a workspace that has no home.
func TestAKindThatOutgrowsAMemberCostsNoFiles(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("growing", requesting("50m"))
	ws := s.run("scratch", on(east), ofKind(kind))
	s.run("hog", on(east), ofKind(s.kind("hog", requesting("7950m"))))
	s.setKind(kind, func(t *berth.KindPodTemplate) {
		t.Sidecars = []corev1.Container{{Name: "added", Image: "added", Resources: requesting("50m").Resources}}
	})
	s.await("scratch", berth.WorkspaceRunning, "100m cpu")
	s.set("scratch", on(west))
	s.await("scratch", berth.WorkspaceRunning, "a move loses its files")
	s.must(s.untouched(ws))
}
