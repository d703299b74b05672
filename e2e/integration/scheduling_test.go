package integration

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

func preferring(m *stack.Member) option {
	return func(spec *berth.WorkspaceSpec) {
		spec.Placement.PreferredClusters = []berth.PreferredCluster{{Cluster: m.Name, Weight: 100}}
	}
}

func (s *scenario) expectOn(m *stack.Member, ws *berth.Workspace) {
	s.Helper()
	if ws.Status.Cluster != m.Name {
		s.Errorf("%s is on %q, want %s", ws.Name, ws.Status.Cluster, m.Name)
	}
}

func TestStrategyPreferenceAndTheKindsLimitsChooseTheMember(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("one", requesting("1"))
	one := ofKind(kind)
	s.expectOn(west, s.run("preferring", one, preferring(west)))
	s.expectOn(west, s.run("packed", one, func(spec *berth.WorkspaceSpec) { spec.Placement.Strategy = berth.StrategyPack }))
	s.expectOn(east, s.run("spread", one))

	s.setMember(east, func(c *berth.MemberCluster) { c.Labels = map[string]string{"region": "eu"} })
	s.setMember(west, func(c *berth.MemberCluster) { c.Labels = map[string]string{"gpus": "yes"} })
	edit(s, hub.Client, client.ObjectKey{Name: kind}, func(k *berth.WorkspaceKind) {
		k.Spec.Scheduling.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
		k.Spec.PodTemplate.Options.PodConfig.Values[0].ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"gpus": "yes"}}
	})
	s.create("limited", one, paused(true))
	s.await("limited", berth.WorkspacePaused)
	s.set("limited", paused(false))
	s.await("limited", berth.WorkspacePending, "east: its labels do not match the size's", "west: its labels do not match the kind's")
	s.must(s.untouched(s.await("packed", berth.WorkspaceRunning)))
	s.setMember(west, func(c *berth.MemberCluster) { c.Labels["region"] = "eu" })
	s.expectOn(west, s.await("limited", berth.WorkspaceRunning))
}

func TestAMemberThatAutoscalesTakesWhatFitsNoNode(t *testing.T) {
	s := newScenario(t)
	pool := map[string]string{"pool": "large"}
	s.setMember(west, func(c *berth.MemberCluster) {
		c.Spec.Autoscaling.NodePools = []berth.NodePool{{Name: "large", MaxNodes: 1, Allocatable: largeNode(), Labels: pool}}
	})
	twelve := ofKind(s.kind("twelve", requesting("12")))
	s.create("first", twelve)
	if ws := s.await("first", berth.WorkspacePending, "Insufficient cpu"); ws.Status.Cluster != west.Name || ws.Status.Placements[0].NodePool != "large" {
		t.Fatalf("its placements are %+v", ws.Status.Placements)
	}
	s.create("beyond", twelve)
	s.await("beyond", berth.WorkspacePending, "No member can take it yet", `"large"`)

	s.addNodes(west, standin.Node{Name: "large-0", Capacity: largeNode(), Labels: pool})
	if pod := s.pod(s.await("first", berth.WorkspaceRunning)); pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "false" {
		t.Errorf("the pod's annotations are %v", pod.Annotations)
	}
	s.await("beyond", berth.WorkspacePending, "No member can take it yet")
	s.delete("first")
	s.await("beyond", berth.WorkspaceRunning)
}

func largeNode() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi")}
}

// forbidPods gives the namespace a ResourceQuota on the member, and the status that its controller would.
func (s *scenario) forbidPods(m *stack.Member) {
	none := amount(corev1.ResourcePods, "0")
	quota := &corev1.ResourceQuota{ObjectMeta: s.meta("local"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	s.must(m.Client.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{berth.LabelManaged: "true"}}}))
	s.must(m.Client.Create(s.ctx, quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	s.must(m.Client.Status().Update(s.ctx, quota))
}

func TestAWorkspaceThatItsMemberRefusesIsTriedElsewhereUnlessTied(t *testing.T) {
	s := newScenario(t)
	disks := s.offerDisks(east, west)
	s.forbidPods(east)
	s.must(east.Client.Create(s.ctx, &corev1.PersistentVolumeClaim{ObjectMeta: s.meta("files"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: amount(corev1.ResourceStorage, "1Gi")},
	}}))
	kind := s.kind("impatient", requesting("10m"))
	edit(s, hub.Client, client.ObjectKey{Name: kind}, func(k *berth.WorkspaceKind) { k.Spec.Scheduling.StartTimeoutSeconds = 5 })
	staying := map[string]option{"pinned": on(east), "tied": withHome("files")}
	for name, tie := range staying {
		s.create(name, ofKind(kind), tie)
		s.await(name, berth.WorkspaceError, "exceeded quota: local")
	}
	leaving := map[string]option{
		"no-home":   func(*berth.WorkspaceSpec) {},
		"new-home":  disks.home("100Mi"),
		"new-async": func(spec *berth.WorkspaceSpec) { disks.home("100Mi")(spec); spec.Storage.Type = berth.StorageAsync },
	}
	for name, home := range leaving {
		s.create(name, ofKind(kind), preferring(east), home)
	}
	for name := range leaving {
		s.eventually(name+" to have left east", func() error {
			status := s.get(name).Status
			if status.Cluster != west.Name || len(status.Placements) != 1 || status.PodTemplatePod.UID == "" {
				return fmt.Errorf("it is on %+v: %s", status.Placements, status.StateMessage)
			}
			if m := status.Move; m == nil || m.Cause != berth.MoveNotStarted || !strings.Contains(m.Message, "exceeded quota: local") {
				return fmt.Errorf("its move is %+v", m)
			}
			return s.absent(east.Client, s.key("ws-"+name), &appsv1.StatefulSet{})
		})
	}
	for name := range staying {
		s.expectOn(east, s.await(name, berth.WorkspaceError, "exceeded quota: local"))
	}
}

func TestExplain(t *testing.T) {
	d := newEmptyDesk(t)
	kind := d.kind("five", requesting("5"))
	d.setMember(west, func(c *berth.MemberCluster) { c.Spec.Unschedulable = true })
	shows := func(input string, args []string, phrases ...string) {
		t.Helper()
		cmd := d.berth(append([]string{"explain"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		if out, _ := d.outcome(cmd); !containsAll(strings.Join(strings.Fields(out), " "), phrases) {
			t.Errorf("explain %q lacks some of %q:\n%s", args, phrases, out)
		}
	}
	manifest := func(name, more string) string {
		return fmt.Sprintf(`{apiVersion: berth.dev/v1alpha1, kind: Workspace, metadata: {name: %s}, spec: {kind: %s, %s}}`, name, kind, more)
	}
	stdin := []string{"-f", "-"}
	shows(manifest("new", "placement: {preferredClusters: [{cluster: east, weight: 7}]}"), stdin,
		"Needs: 5 cpu", "it would start now on east", "east 107 east-1 100 for its load, +7 preferred", "west - - it is cordoned")
	d.must(d.absent(hub.Client, d.key("new"), &berth.Workspace{}))

	d.run("holder", ofKind(kind))
	for _, name := range []string{"first", "second"} {
		d.create(name, ofKind(kind))
		d.await(name, berth.WorkspacePending, "5 cpu")
	}
	shows("", []string{"holder"}, "State: Running", "east (present)")
	shows("", []string{"second"}, "Queue: 2 of 2", "east - - no node has 5 cpu free")
	shows("", []string{"first", "-o", "json"}, `"position": 1`, `"reason": "Cordoned"`)
	shows(manifest("new", ""), stdin, "Queue: it would be 3 of 3")

	shows("", []string{"absent"}, `no workspace "absent"`)
	shows("apiVersion: berth.dev/v1alpha1\nkind: Workspace\nmetadata:\n", stdin, "has no metadata.name")
	shows(manifest("first", ""), stdin, `workspace "first" exists`)
	shows(manifest("new", "priority: 9"), stdin, "may be at most 0")
	shows(manifest("new", "plcaement: {}"), stdin, `unknown field "spec.plcaement"`)
	shows(manifest("a", "")+"\n---\n"+manifest("b", ""), stdin, "must have one Workspace")
}
