package integration

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/simmember"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// The benchmark "fleet" restarts the hub of a whole thousand, which must be back within the default grace period.
func TestFleetReconnectsTogetherWithoutWritesOrOverload(t *testing.T) {
	const members, nodes, workspaces = 64, 5, 32
	s := newScenario(t)
	s.outwaitOutages()
	fleet := s.simulate(members, nodes)
	for i := range workspaces {
		s.create(fmt.Sprint("w", i), func(spec *berth.WorkspaceSpec) {
			spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: simulated}
		})
	}
	for i := range workspaces {
		s.await(fmt.Sprint("w", i), berth.WorkspaceRunning)
	}
	s.awaitRest()

	writesBefore, trafficBefore := hub.Writes(), fleet.Traffic()
	calm := func() error {
		written, traffic := hub.Writes()-writesBefore, fleet.Traffic().Since(trafficBefore)
		flood := s.metric(&hub.Program, `berth_hub_link_refused_total{reason="flood"}`)
		if written > 0 || traffic.Items > 0 || flood > 0 {
			return fmt.Errorf("%d writes, %d items sent again and %g messages refused as a flood", written, traffic.Items, flood)
		}
		return nil
	}
	for _, outage := range []struct {
		name  string
		cause func()
	}{
		{"the network has failed", func() { hub.Port.Cut(); hub.Port.Heal() }},
		{"the hub has restarted", s.restartHub},
	} {
		began := time.Now()
		outage.cause()
		s.eventually("all to reconnect after "+outage.name, func() error { return fleet.CheckLinked(began) })
		s.throughout(heartbeat+time.Second, "calm after "+outage.name, calm)
	}
	s.must(s.checkSimulatedReady(members))
}

var simulated = client.MatchingLabels{simmember.Label: "true"}

// simulate adds simulated members for the length of the test, and waits until they are Ready.
func (s *scenario) simulate(members, nodes int) *simmember.Fleet {
	s.Helper()
	fleet, err := simmember.Start(s.ctx, simmember.Options{
		Client: hub.Client, Namespace: stack.Namespace, HubURL: "https://" + hub.Port.Addr(), Members: members, Nodes: nodes,
	})
	s.must(err)
	s.Cleanup(func() {
		defer fleet.Stop()
		s.deleteWorkspaces()
		s.must(hub.Client.DeleteAllOf(s.ctx, &berth.MemberCluster{}, simulated))
		s.eventually("the simulated members to leave", func() error { return s.checkSimulatedReady(0) })
	})
	s.eventually("the simulated members", func() error { return s.checkSimulatedReady(members) })
	return fleet
}

func (s *scenario) checkSimulatedReady(want int) error {
	var members berth.MemberClusterList
	s.must(hub.Client.List(s.ctx, &members, simulated))
	for _, m := range members.Items {
		if !meta.IsStatusConditionTrue(m.Status.Conditions, berth.ConditionReady) {
			return fmt.Errorf("%s is not ready: %v", m.Name, m.Status.Conditions)
		}
	}
	if len(members.Items) != want {
		return fmt.Errorf("there are %d, want %d", len(members.Items), want)
	}
	return nil
}
