package integration

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// withReplicas runs two more replicas for the length of the test. The leader is one of those, so that the
// API server and browsers reach a follower.
func (s *scenario) withReplicas() (leader, follower *stack.Hub) {
	alone := hub.Options
	leader, leaderErr := clusters.NewReplica("hub-1")
	follower, followerErr := clusters.NewReplica("hub-2")
	s.must(errors.Join(leaderErr, followerErr, hub.Stop(), hub.MakeReplica(alone.LeaseIdentity)))
	s.Cleanup(func() {
		s.deleteWorkspaces()
		s.must(errors.Join(leader.Stop(), follower.Stop(), hub.Stop()))
		s.must(hub.Client.DeleteAllOf(s.ctx, &coordinationv1.Lease{}, client.InNamespace(stack.Namespace)))
		for _, m := range clusters.Members {
			m.Link.SetTarget(hub.Port.Addr())
		}
		hub.Options = alone
		s.restartHub()
	})
	s.must(leader.Start(s.ctx))
	s.eventually("hub-1 to lead", func() error {
		if name, err := hub.Leader(s.ctx); name != "hub-1" {
			return errors.Join(err, fmt.Errorf("%q leads", name))
		}
		return nil
	})
	s.must(errors.Join(hub.Start(s.ctx), follower.Start(s.ctx), hub.AwaitAdmission(s.ctx)))
	return leader, follower
}

// dialAt moves a member's connections to a replica.
func (s *scenario) dialAt(replica *stack.Hub, m *stack.Member) {
	m.Link.SetTarget(replica.Port.Addr())
	m.Link.Cut()
	m.Link.Heal()
	s.eventually("the tunnel of "+m.Name, func() error {
		if tunnels, err := replica.Metric(s.ctx, "berth_hub_tunnels"); tunnels == 0 {
			return errors.Join(err, errors.New("the replica has none"))
		}
		return nil
	})
}

func TestReplicasServeAlikeAndOutliveTheirLeader(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	served, bystander := s.serve("thesis", mirror), s.run("bystander", on(west))
	leader, follower := s.withReplicas()
	s.dialAt(follower, east)
	s.dialAt(leader, west)
	s.run("through-a-follower", on(east))

	t.Log("a link is made and spent at a replica that neither leads nor has the tunnel")
	s.must(hub.AwaitConnectAPI(s.ctx))
	b, address := s.browser(), served.Status.URL
	link := s.linkFor(ownerName, "thesis")
	s.seenBy(b.visit(link))
	if again := s.browser().visit(link); again.code == http.StatusOK && again.url.String() == address {
		t.Error("the link worked twice")
	}
	_, socket := b.socket(address, originOf(address))
	s.must(s.echoes(socket))
	s.shows(s.enterConsole(ownerName).visit(hub.Options.Gateway.URL+"/console/"), http.StatusOK, "thesis")

	t.Log("a member joins at a follower")
	s.startSpare()
	s.must(errors.Join(hub.Offer(s.ctx, spare), hub.AwaitReady(s.ctx, spare.Name)))

	killed := time.Now()
	leader.Kill()
	west.Link.SetTarget(hub.Port.Addr())
	s.create("after")
	s.eventually("a new leader to place it", func() error {
		if s.must(s.echoes(socket)); s.get("after").Status.Cluster == "" {
			return errors.New("it is on no cluster")
		}
		return nil
	})
	t.Logf("placed %s after the leader was killed", time.Since(killed))
	s.await("after", berth.WorkspaceRunning)
	s.run("after-on-west", on(west))
	s.must(errors.Join(s.echoes(socket), s.untouched(served, bystander)))
	s.deleteWorkspaces()
}
