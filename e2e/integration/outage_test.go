package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

const heartbeat = link.HeartbeatInterval

func writes() int64 { return hub.Writes() + east.Writes() + west.Writes() }

// awaitRest waits until the programs have written nothing for longer than any of them puts a write off.
func (s *scenario) awaitRest() {
	s.Helper()
	count, since := writes(), time.Now()
	s.eventually("writes to end", func() error {
		if now := writes(); now != count {
			count, since = now, time.Now()
		}
		if time.Since(since) < 2*heartbeat {
			return fmt.Errorf("%d writes", count)
		}
		return nil
	})
}

// outwaitOutages gives members as long to come back as the test waits for them. With the suite's short
// grace period, a busy machine leaves them silent, and the hub is right to write that down.
func (s *scenario) outwaitOutages() {
	s.Helper()
	s.Cleanup(func() {
		hub.Options.MemberGrace = memberGrace
		s.restartHub()
	})
	hub.Options.MemberGrace = 2 * patience
	s.restartHub()
}

// Invariants 1 and 9. The embedded NATS server goes with the hub, and comes back empty.
func TestNothingIsWrittenAtRestOrAfterRestarts(t *testing.T) {
	s := newScenario(t)
	s.outwaitOutages()
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key"), StringData: map[string]string{"a": "b"}}))
	s.addVolume(east, "home")
	s.must(hub.Client.Create(s.ctx, s.claim("home")))
	running := []*berth.Workspace{s.run("a", on(east), withSecret("key"), withHome("home")), s.run("b", on(west))}
	s.run("asleep", on(west))
	s.set("asleep", paused(true))
	s.await("asleep", berth.WorkspacePaused)
	s.create("too-big", ofKind(s.kind("huge", requesting("999"))))
	s.await("too-big", berth.WorkspacePending, "999 cpu")
	s.awaitRest()

	before := writes()
	unwritten := func() error {
		if now := writes(); now != before {
			return fmt.Errorf("%d writes", now-before)
		}
		return nil
	}
	s.throughout(3*heartbeat, "no writes at rest", unwritten)

	s.must(hub.Start(s.ctx))
	s.awaitSessions(2)
	s.throughout(2*heartbeat, "no writes after the hub restarts", unwritten)
	if sent := s.metric(&hub.Program, "berth_hub_link_items_total"); sent != 0 {
		t.Errorf("the restarted hub sent %v items that the members held", sent)
	}

	s.must(east.Start(s.ctx))
	s.awaitSessions(3)
	s.throughout(2*heartbeat, "no writes after an agent restarts", unwritten)
	s.must(s.untouched(running...))
}

// Invariant 2.
func TestMembersRunOnAlone(t *testing.T) {
	s := newScenario(t)
	ws := s.run("alone", on(east))
	s.must(hub.Stop())
	t.Cleanup(s.restartHub)
	s.must(east.Start(s.ctx)) // the agent has only what it stored

	for _, doomed := range []client.Object{s.pod(ws), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}} {
		old := s.pod(ws)
		s.must(east.Client.Delete(s.ctx, doomed))
		s.eventually(fmt.Sprintf("the pod to return after its %T was deleted", doomed), func() error {
			var assigned member.AssignedWorkspace
			s.must(east.Client.Get(s.ctx, client.ObjectKey{Name: ws.Status.ID}, &assigned))
			if assigned.Status.State != berth.WorkspaceRunning || assigned.Status.Pod.UID == old.UID {
				return fmt.Errorf("its status is %+v", assigned.Status)
			}
			return nil
		})
	}
	s.restartHub()
	s.must(s.untouched(s.awaitNewPod(ws)))
}

// Nothing but the grace period depends on how long a member is away, so this stands for any absence.
func TestSilentMemberLosesNothing(t *testing.T) {
	for name, outage := range map[string]struct{ begin, end func(*scenario) }{
		"the agent is away":      {func(s *scenario) { s.must(east.Stop()) }, func(s *scenario) { s.must(east.Start(s.ctx)) }},
		"the link drops packets": {func(*scenario) { east.Link.Blackhole() }, func(*scenario) { east.Link.Cut(); east.Link.Heal() }},
		"the link holds packets": {func(*scenario) { east.Link.Blackhole() }, func(*scenario) { east.Link.Heal() }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			kept, toPause, toDelete := s.run("kept", on(east)), s.run("to-pause", on(east)), s.run("to-delete", on(east))
			outage.begin(s)
			s.set("to-pause", paused(true))
			s.delete("to-delete")
			s.await("kept", berth.WorkspaceUnknown, "east is silent")
			s.await("to-delete", berth.WorkspaceTerminating, "berth leave east --abandon")
			if other := s.run("other"); other.Status.Cluster != west.Name {
				t.Errorf("a new workspace went to %s", other.Status.Cluster)
			}
			s.must(s.untouched(kept, toPause, toDelete))

			outage.end(s)
			if back := s.await("kept", berth.WorkspaceRunning); back.Status.LastRunningTime != kept.Status.LastRunningTime {
				t.Error("coming back counted as a new start")
			}
			s.await("to-pause", berth.WorkspacePaused)
			s.awaitGone(hub.Client, s.key("to-delete"), &berth.Workspace{})
			s.must(s.untouched(kept))
		})
	}
}

// Invariant 3.
func TestSlowListDeletesNothing(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key")}))
	ws := s.run("listed-late", on(east), withSecret("key"))
	s.awaitRest()

	for _, program := range []struct {
		resource  string
		intercept *func(*http.Request)
		start     func() error
	}{
		{"/workspaces", &hub.Intercept, func() error { return hub.Start(s.ctx) }},
		{"/assignedworkspaces", &east.Intercept, func() error { return east.Start(s.ctx) }},
	} {
		var held atomic.Bool
		release := make(chan struct{})
		*program.intercept = func(r *http.Request) {
			if strings.HasSuffix(r.URL.Path, program.resource) {
				held.Store(true)
				<-release
			}
		}
		s.must(program.start())
		*program.intercept = nil
		s.throughout(2*heartbeat, "the pod and its Secret to stay", func() error {
			s.must(east.Client.Get(s.ctx, s.key("key"), &corev1.Secret{}))
			return s.untouched(ws)
		})
		if close(release); !held.Load() {
			t.Fatalf("no list of %s was held up", program.resource)
		}
		s.must(hub.AwaitAdmission(s.ctx))
		s.run("after"+strings.ReplaceAll(program.resource, "/", "-"), on(east))
	}
	s.must(s.untouched(s.await(ws.Name, berth.WorkspaceRunning), ws))
}

// Invariant 3, and identity: the backup has new UIDs, no status, and lacks the newest workspace.
func TestRestoredHubAdoptsAndKeepsOrphans(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key")}))
	first, second, newer := s.run("first"), s.run("second"), s.run("newer", on(east), withSecret("key"))

	s.must(hub.Stop())
	for _, object := range []client.Object{s.get("first"), s.get("second"), s.get("newer"), s.member("east"), s.member("west"), &corev1.Secret{ObjectMeta: s.meta("key")}} {
		s.forceDelete(object)
	}
	east.Link.Cut()
	west.Link.Cut()
	s.must(hub.Start(s.ctx))
	s.must(hub.AwaitAdmission(s.ctx))
	for _, name := range []string{"east", "west"} {
		s.must(hub.Client.Create(s.ctx, &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		s.awaitMember(name, "the hub to see it", func(c *berth.MemberCluster) bool { return c.Status.ClusterID != "" })
	}
	for _, old := range []*berth.Workspace{first, second} {
		s.must(hub.Client.Create(s.ctx, &berth.Workspace{ObjectMeta: s.meta(old.Name), Spec: old.Spec}))
	}
	s.await("first", berth.WorkspacePending, "hear from east, west")
	east.Link.Heal()
	west.Link.Heal()

	adopts := func(old *berth.Workspace) {
		ws := s.await(old.Name, berth.WorkspaceRunning)
		if diff := cmp.Diff(old.Status.Placements, ws.Status.Placements); diff != "" || ws.Status.ID != old.Status.ID {
			t.Errorf("%s is %s, and was %s; placements (-was +is):\n%s", old.Name, ws.Status.ID, old.Status.ID, diff)
		}
	}
	adopts(first)
	adopts(second)
	want := []berth.Orphan{{ID: newer.Status.ID, Namespace: s.namespace, Name: "newer", Owner: newer.Spec.Owner}}
	s.awaitMember("east", "the orphan", func(c *berth.MemberCluster) bool {
		return cmp.Equal(want, c.Status.Orphans, cmpopts.IgnoreFields(berth.Orphan{}, "Spec", "Intent"))
	})
	s.must(east.Client.Get(s.ctx, s.key("key"), &corev1.Secret{}))

	// Another owner's workspace of the same name does not get the copy; the owner's does.
	s.create("newer", on(east), func(spec *berth.WorkspaceSpec) { spec.Owner = "someone-else" })
	s.await("newer", berth.WorkspacePending, "another workspace of this name")
	s.delete("newer")
	s.awaitGone(hub.Client, s.key("newer"), &berth.Workspace{})
	s.must(hub.Client.Create(s.ctx, &berth.Workspace{ObjectMeta: s.meta("newer"), Spec: newer.Spec}))
	adopts(newer)
	s.must(s.untouched(first, second, newer))
}

func TestWrongClockOnlyWarns(t *testing.T) {
	s := newScenario(t)
	inSync := func(want bool) {
		s.awaitMember("east", "the clock's condition", func(c *berth.MemberCluster) bool {
			return meta.IsStatusConditionTrue(c.Status.Conditions, berth.ConditionClockInSync) == want &&
				meta.IsStatusConditionTrue(c.Status.Conditions, berth.ConditionReady)
		})
	}
	var offset atomic.Int64
	east.Options.Now = func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
	s.must(east.Start(s.ctx))
	s.create("timeless", on(east), paused(true))
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		offset.Store(int64(skew))
		inSync(false)
		s.set("timeless", paused(false))
		s.await("timeless", berth.WorkspaceRunning)
		s.set("timeless", paused(true))
		s.await("timeless", berth.WorkspacePaused)
	}
	offset.Store(0)
	inSync(true)
}
