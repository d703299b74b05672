package moves

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

func (d *desk) restartHub() {
	d.Helper()
	d.must(errors.Join(fleet.Hub.Start(d.ctx), fleet.Hub.AwaitAdmission(d.ctx)))
}

// Invariant 4.
func TestRestoredHubFindsTheHomeWhereItMoved(t *testing.T) {
	for _, storage := range []berth.StorageType{berth.StorageAsync, berth.StoragePerWorkspace} {
		d := newDesk(t, ofType(storage))
		before := d.get().Status
		op, release := d.atStep(berth.MoveCopying)
		during := d.get().Status
		release()
		d.succeeds(op)
		d.awaitRest()
		moved := d.get().Status
		for _, backup := range []berth.WorkspaceStatus{before, during, {}} {
			d.must(fleet.Hub.Stop())
			ws := d.get()
			ws.Status = backup
			d.must(fleet.Hub.Client.Status().Update(d.ctx, ws))
			heal := d.partition(moved.Cluster) // the member that it left is heard first
			d.restartHub()
			d.until("the other member to be heard", func(*berth.WorkspaceStatus) bool { return d.heard() })
			heal()
			d.until("the same pod", func(s *berth.WorkspaceStatus) bool {
				return s.Cluster == moved.Cluster && s.PodTemplatePod.UID == moved.PodTemplatePod.UID
			})
			d.awaitRest()
		}
	}
}

// heard is true once any agent has a session with the present hub.
func (d *desk) heard() bool {
	sessions, err := fleet.Hub.Metric(d.ctx, "berth_hub_link_sessions_total")
	return err == nil && sessions > 0
}

// Invariant 4.
func TestEmptyStoreStartsNoEmptyHome(t *testing.T) {
	resting, running := newDesk(t, onEmptyDir), newDesk(t)
	resting.set(paused(true))
	resting.await(berth.WorkspacePaused)
	running.snapshot()

	original := fleet.Hub.Options.Store.Dir
	fleet.Hub.Options.Store.Dir = t.TempDir()
	putBack := func() {
		if fleet.Hub.Options.Store.Dir != original {
			fleet.Hub.Options.Store.Dir = original
			resting.restartHub()
		}
	}
	t.Cleanup(putBack)
	resting.restartHub()
	resting.set(paused(false))
	resting.await(berth.WorkspaceError, "store has no home")

	t.Log("a copy that has its files fills the new store")
	running.snapshot()
	running.delete()

	putBack()
	resting.awaitRest()
	resting.expect("notes", "first")
}

// forget removes a workspace from the hub, which must be stopped, and returns its manifest.
func (d *desk) forget() *berth.Workspace {
	ws := d.get()
	d.must(fleet.Hub.Client.Patch(d.ctx, ws, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	d.must(fleet.Hub.Client.Delete(d.ctx, ws))
	return &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: ws.Namespace, Name: ws.Name}, Spec: ws.Spec}
}

// Invariant 4.
func TestHubRebuiltFromManifestsFindsEveryHome(t *testing.T) {
	reachable, offline, resting := newDesk(t, on(west)), newDesk(t, on(east)), newDesk(t, on(west), onEmptyDir)
	desks := []*desk{reachable, offline, resting}
	resting.set(paused(true))
	resting.await(berth.WorkspacePaused)
	for _, d := range desks {
		d.set(on(""))
	}
	pods := map[*desk]types.UID{reachable: reachable.get().Status.PodTemplatePod.UID, offline: offline.get().Status.PodTemplatePod.UID}

	heal := offline.partition(east)
	offline.must(fleet.Hub.Stop())
	manifests := []*berth.Workspace{reachable.forget(), offline.forget(), resting.forget()}
	offline.restartHub()
	for _, manifest := range manifests {
		manifest.Spec.Paused = false
		offline.must(fleet.Hub.Client.Create(offline.ctx, manifest))
	}
	reachable.await(berth.WorkspaceRunning)
	resting.await(berth.WorkspaceRunning)
	resting.expect("notes", "first")
	if status := offline.get().Status; status.State == berth.WorkspaceRunning {
		t.Errorf("with its member offline, it runs on %s", status.Cluster)
	}
	heal()
	for d, pod := range pods {
		if status := d.await(berth.WorkspaceRunning); status.PodTemplatePod.UID != pod {
			t.Errorf("the pod on %s was replaced", status.Cluster)
		}
		d.snapshot()
	}
}

func TestRemovalThatIsTakenBackLeavesAnOrphanItsHome(t *testing.T) {
	d := newDesk(t, on(east))
	before := d.get().Status
	d.must(fleet.Hub.Stop())
	manifest := d.forget()
	d.restartHub()
	cluster := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: east}}
	removeOrphans := func(list string) {
		d.must(stack.Until(d.ctx, patience, func() error {
			d.must(fleet.Hub.Client.Patch(d.ctx, cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"removeOrphans": %s}}`, list))))
			if meta.FindStatusCondition(cluster.Status.Conditions, berth.ConditionReady).ObservedGeneration != cluster.Generation || cluster.Status.OrphanCount != 1 {
				return fmt.Errorf("the member's status is %+v", cluster.Status)
			}
			return nil
		}))
	}
	removeOrphans("null")
	heal := d.partition(east)
	removeOrphans(fmt.Sprintf(`[{"id": %q, "erase": true}]`, before.ID))
	removeOrphans("null")
	heal()
	d.must(fleet.Hub.Client.Create(d.ctx, manifest))
	if after := d.await(berth.WorkspaceRunning); after.ID != before.ID || after.PodTemplatePod.UID != before.PodTemplatePod.UID {
		t.Errorf("it is %s in pod %s, and was %s in %s", after.ID, after.PodTemplatePod.UID, before.ID, before.PodTemplatePod.UID)
	}
	d.snapshot()
}
