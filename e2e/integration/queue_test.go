package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (s *scenario) limit(spec berth.WorkspaceQuotaSpec) {
	s.Helper()
	s.must(hub.Client.Create(s.ctx, &berth.WorkspaceQuota{ObjectMeta: s.meta("team"), Spec: spec}))
	s.awaitQuota("its first status", func(status berth.WorkspaceQuotaStatus) bool { return status.ObservedGeneration == 1 })
}

func (s *scenario) awaitQuota(what string, holds func(berth.WorkspaceQuotaStatus) bool) {
	s.Helper()
	s.eventually("the quota to show "+what, func() error {
		var quota berth.WorkspaceQuota
		if s.must(hub.Client.Get(s.ctx, s.key("team"), &quota)); !holds(quota.Status) {
			return fmt.Errorf("its status is %+v", quota.Status)
		}
		return nil
	})
}

func amount(name corev1.ResourceName, value string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(value)}
}

func withPriority(priority berth.Priority) option {
	return func(spec *berth.WorkspaceSpec) { spec.Priority = &priority }
}

func TestQuotaHoldsAcrossMembersAndRestarts(t *testing.T) {
	s := newScenario(t)
	two := ofKind(s.kind("two", requesting("2")))
	s.limit(berth.WorkspaceQuotaSpec{Total: cpus("5"), PerOwner: amount(berth.ResourceWorkspaces, "1"), MaxPriority: new(berth.Priority(5))})
	s.run("first", two, on(east), ownedBy("a"))
	s.run("second", two, on(west), ownedBy("b"))
	s.create("own-limit", ownedBy("a"))
	s.await("own-limit", berth.WorkspacePending, `"team" allows each owner 1 running workspaces`)
	s.create("early", two, ownedBy("c"))
	s.await("early", berth.WorkspacePending, `"team" allows the namespace 5 cpu`)
	s.create("urgent", two, ownedBy("d"), withPriority(5))
	s.await("urgent", berth.WorkspacePending, "no room for 2 more")
	s.awaitQuota("use and waiters", func(status berth.WorkspaceQuotaStatus) bool {
		return status.Summary == "cpu 4/5" && status.Waiting == 3 && len(status.Owners) == 2
	})

	s.restartHub()
	s.set("second", paused(true))
	s.await("urgent", berth.WorkspaceRunning)
	s.await("early", berth.WorkspacePending, "5 cpu")
	s.set("second", paused(false))
	s.await("second", berth.WorkspacePending, "5 cpu")

	edit(s, hub.Client, s.key("team"), func(quota *berth.WorkspaceQuota) { quota.Spec.Total = cpus("9") })
	s.await("early", berth.WorkspaceRunning)
	s.await("second", berth.WorkspaceRunning)
	s.await("own-limit", berth.WorkspacePending, "each owner")
	s.must(hub.Client.Delete(s.ctx, &berth.WorkspaceQuota{ObjectMeta: s.meta("team")}))
	s.await("own-limit", berth.WorkspaceRunning)
}

func TestStorageQuotaCountsPausedHomes(t *testing.T) {
	s := newScenario(t)
	disks := s.offerDisks(east)
	s.limit(berth.WorkspaceQuotaSpec{Total: amount(corev1.ResourceStorage, "300Mi")})
	s.run("kept", disks.home("200Mi"))
	s.set("kept", paused(true))
	s.await("kept", berth.WorkspacePaused)
	s.create("next", disks.home("200Mi"))
	s.await("next", berth.WorkspacePending, "no room for 200Mi more")
	s.delete("kept")
	ws := s.await("next", berth.WorkspaceRunning)

	s.set("next", disks.home("400Mi"))
	s.await("next", berth.WorkspaceRunning, "Its home cannot have its new size yet")
	var claim corev1.PersistentVolumeClaim
	s.must(east.Client.Get(s.ctx, s.key(s.get("next").Status.Storage.ClaimName), &claim))
	if size := claim.Spec.Resources.Requests.Storage().String(); size != "200Mi" {
		t.Errorf("the claim asks for %s", size)
	}
	s.must(s.untouched(ws))

	s.set("next", paused(true))
	s.await("next", berth.WorkspacePaused)
	s.set("next", disks.home("200Mi"))
	s.set("next", paused(false))
	s.await("next", berth.WorkspaceRunning)

	s.create("too-large", disks.home("900Mi"))
	s.await("too-large", berth.WorkspacePending, "pick a smaller size")
	s.set("too-large", disks.home("100Mi"))
	s.await("too-large", berth.WorkspaceRunning)
}

func TestAHigherPriorityPausesOnlyTheIdle(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("preemptible", requesting("3"))
	edit(s, hub.Client, client.ObjectKey{Name: kind}, func(k *berth.WorkspaceKind) {
		k.Spec.Scheduling.PreemptibleAfterIdleSeconds = int32(idleTime.Seconds())
		k.Spec.PodTemplate.ActivityProbe = &berth.ActivityProbe{
			ProbeIntervalSeconds: 1, MinProbeIntervalSeconds: 1, Jupyter: &berth.JupyterProbe{LastActivity: true, PortID: "http"},
		}
	})
	s.limit(berth.WorkspaceQuotaSpec{MaxPriority: new(berth.Priority(5))})
	s.jupyter("busy", http.StatusOK, "busy")
	s.jupyter("idle", http.StatusOK, "idle")
	busy := s.run("busy", on(east), ofKind(kind))
	s.run("idle", on(east), ofKind(kind))
	three := ofKind(s.kind("three", requesting("3")))
	s.create("equal", on(east), three)
	s.await("equal", berth.WorkspacePending, "3 cpu")
	s.throughout(idleTime+3*time.Second, "no pause for an equal priority", func() error { return s.noneIsPaused("busy", "idle") })

	s.run("urgent", on(east), three, withPriority(1))
	if pause := s.await("idle", berth.WorkspacePaused, "a higher priority needed its room").Status.Activity.Pause; pause.Reason != berth.PausePreempted {
		t.Errorf("paused as %+v", pause)
	}
	s.create("most-urgent", on(east), three, withPriority(5))
	s.await("most-urgent", berth.WorkspacePending, "3 cpu")
	s.throughout(2*time.Second, "no pause of the busy", func() error { return s.noneIsPaused("busy", "urgent") })
	s.must(s.untouched(busy))
}

func (s *scenario) noneIsPaused(names ...string) error {
	for _, name := range names {
		if ws := s.get(name); ws.Spec.Paused {
			return fmt.Errorf("%s was paused: %+v", name, ws.Status.Activity.Pause)
		}
	}
	return nil
}
