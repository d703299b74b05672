package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// metric returns the value of one series from a program's /metrics, or zero.
func (s *scenario) metric(program *stack.Program, series string) float64 {
	s.Helper()
	value, err := program.Metric(s.ctx, series)
	s.must(err)
	return value
}

func TestRunPauseResumeDelete(t *testing.T) {
	s := newScenario(t)
	ws := s.run("thesis")
	m := clusters.Members[ws.Status.Cluster]
	for _, condition := range []string{berth.ConditionScheduled, berth.ConditionStorageReady, berth.ConditionReady} {
		if !meta.IsStatusConditionTrue(ws.Status.Conditions, condition) {
			t.Errorf("%s is not true: %v", condition, ws.Status.Conditions)
		}
	}
	if pod := s.pod(ws); pod.Labels[berth.LabelWorkspaceID] != ws.Status.ID || pod.Spec.NodeName != ws.Status.PodTemplatePod.NodeName {
		t.Errorf("the pod has labels %v on %s; status is %+v", pod.Labels, pod.Spec.NodeName, ws.Status)
	}
	if got := s.metric(&hub.Program, `berth_hub_workspaces{state="Running"}`) + s.metric(&m.Program, "berth_agent_link_connected"); got != 2 {
		t.Errorf("the metrics count %v running workspaces and connected links, want one of each", got)
	}

	s.set("thesis", paused(true))
	if stopped := s.await("thesis", berth.WorkspacePaused); stopped.Status.PauseTime == 0 || stopped.Status.Placements[0].Reserved != nil {
		t.Errorf("paused with status %+v", stopped.Status)
	}
	s.must(s.absent(m.Client, s.key(ws.Status.PodTemplatePod.Name), &corev1.Pod{}))

	s.set("thesis", paused(false))
	if resumed := s.awaitNewPod(ws); resumed.Status.PauseTime != 0 || resumed.Status.LastRunningTime <= ws.Status.LastRunningTime || resumed.Status.ID != ws.Status.ID {
		t.Errorf("resumed with status %+v", resumed.Status)
	}
	s.eventually("events", func() error {
		var events eventsv1.EventList
		s.must(hub.Client.List(s.ctx, &events, client.InNamespace(s.namespace)))
		var reasons []string
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		slices.Sort(reasons)
		if diff := cmp.Diff([]string{"Paused", "Placed", "Running"}, slices.Compact(reasons)); diff != "" {
			return fmt.Errorf("reasons differ: %s", diff)
		}
		return nil
	})

	s.delete("thesis")
	s.awaitGone(hub.Client, s.key("thesis"), &berth.Workspace{})
	s.must(s.absent(m.Client, s.key(ws.Status.PodTemplatePod.Name), &corev1.Pod{}))
	s.must(s.absent(m.Client, s.key("ws-thesis"), &appsv1.StatefulSet{}))
}

func TestAwkwardNamesRunAndSpread(t *testing.T) {
	s := newScenario(t)
	names := []string{strings.Repeat("a", 53), strings.Repeat("a", 64), strings.Repeat("a", 253), "a.b", "a-b", "1a"}
	for _, name := range names {
		s.create(name)
	}
	perMember := map[string]int{}
	for _, name := range names {
		perMember[s.await(name, berth.WorkspaceRunning).Status.Cluster]++
	}
	if diff := cmp.Diff(map[string]int{"east": 3, "west": 3}, perMember); diff != "" {
		t.Errorf("workspaces per member (-want +got):\n%s", diff)
	}
}

func TestCreatedPausedTakesNoMember(t *testing.T) {
	s := newScenario(t)
	s.create("later", paused(true))
	if ws := s.await("later", berth.WorkspacePaused); ws.Status.Cluster != "" {
		t.Errorf("placed on %s", ws.Status.Cluster)
	}
	s.set("later", paused(false))
	s.await("later", berth.WorkspaceRunning)
}

func TestMemberSideEditsAreUndone(t *testing.T) {
	s := newScenario(t)
	ws := s.run("steady", on(east))
	edit(s, east.Client, client.ObjectKey{Name: ws.Status.ID}, func(assigned *member.AssignedWorkspace) { assigned.Spec.Owner = "someone-else" })
	s.eventually("the owner to be put back", func() error {
		var assigned member.AssignedWorkspace
		if s.must(east.Client.Get(s.ctx, client.ObjectKey{Name: ws.Status.ID}, &assigned)); assigned.Spec.Owner != ws.Spec.Owner {
			return fmt.Errorf("it is %q", assigned.Spec.Owner)
		}
		return nil
	})
	s.must(s.untouched(ws))

	s.must(east.Client.Delete(s.ctx, &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: ws.Status.ID}}))
	if back := s.awaitNewPod(ws); back.Status.ID != ws.Status.ID {
		t.Errorf("it came back as %s, not %s", back.Status.ID, ws.Status.ID)
	}
}

func TestDeletedOnHubAndMemberAtOnceStaysGone(t *testing.T) {
	s := newScenario(t)
	for i := range 4 {
		ws := s.run(fmt.Sprint("both-", i), on(east))
		assigned := &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: ws.Status.ID}}
		steps := []func(){func() { s.delete(ws.Name) }, func() { s.must(client.IgnoreNotFound(east.Client.Delete(s.ctx, assigned))) }}
		steps[i%2]()
		steps[1-i%2]()
		s.awaitGone(hub.Client, s.key(ws.Name), &berth.Workspace{})
	}
	s.restartHub()
	s.throughout(2*heartbeat, "no copy to come back", func() error {
		var held member.AssignedWorkspaceList
		if s.must(east.Client.List(s.ctx, &held)); len(held.Items) > 0 {
			return fmt.Errorf("east holds %s", held.Items[0].Spec.Name)
		}
		return nil
	})
}
