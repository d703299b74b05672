package moves

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func failsOver(spec *berth.WorkspaceSpec) {
	spec.Placement.FailoverAfter = &metav1.Duration{Duration: 10 * time.Second}
}

func on(name string) option { return func(spec *berth.WorkspaceSpec) { spec.Placement.Cluster = name } }

func TestLostMember(t *testing.T) {
	d, pinned, resting := newDesk(t, on(east), failsOver), newDesk(t, on(east), failsOver), newDesk(t, on(east))
	d.set(on(""))
	resting.set(func(spec *berth.WorkspaceSpec) { spec.Placement.Cluster, spec.Paused = "", true })
	resting.await(berth.WorkspacePaused)
	head, pod := d.snapshot(), pinned.get().Status.PodTemplatePod.UID
	pinned.snapshot()
	d.expectOtherFiles()

	heal := d.partition(east)
	d.must(os.WriteFile(d.pathOn(east, "late"), []byte("late"), 0o600))
	if status := d.await(berth.WorkspaceRunning, "failed over from east to snapshot ", head.Short()); status.Cluster != west {
		t.Fatalf("it runs on %s", status.Cluster)
	}
	d.expect("notes", "first")
	d.expect("late", "")
	d.write("notes", "on west")

	t.Log("a paused workspace resumes anywhere, with every file")
	resting.set(paused(false))
	resting.await(berth.WorkspaceRunning)

	t.Log("one that no other member fits stays, and carries on when its own returns")
	pinned.await(berth.WorkspaceUnknown, "cannot fail over")
	heal()
	if status := pinned.await(berth.WorkspaceRunning); status.PodTemplatePod.UID != pod {
		t.Error("its pod was replaced")
	}

	t.Log("the old copy stops, and its later writes are rescued without becoming head")
	d.awaitRest()
	resting.awaitRest()
	snapshots := d.get().Status.Snapshots
	rescue := slices.IndexFunc(snapshots.Items, func(s berth.Snapshot) bool { return s.Reason == "Rescue" && s.Cluster == east })
	if rescue < 0 || snapshots.Head.ID == snapshots.Items[rescue].ID {
		t.Fatalf("its snapshots are %+v", snapshots)
	}
	d.succeeds(d.restore(snapshots.Items[rescue].ID, "late"))
	d.awaitRest()
	d.expect("late", "late")
	d.expect("notes", "on west")
}

func TestNothingFailsOverWhenAllGoSilentOrBriefly(t *testing.T) {
	d := newDesk(t, failsOver)
	d.snapshot()
	before := d.get().Status
	healEast, healWest := d.partition(east), d.partition(west)
	d.await(berth.WorkspaceUnknown, "2 of 2 members went silent together")
	if before.Cluster == east { // its own member is the last to return
		healEast, healWest = healWest, healEast
	}
	healEast()
	d.await(berth.WorkspaceUnknown, "went silent together")
	healWest()
	d.await(berth.WorkspaceRunning)

	heal := d.partition(before.Cluster)
	<-time.After(2 * time.Second)
	heal()
	d.snapshot()
	if after := d.await(berth.WorkspaceRunning); after.PodTemplatePod.UID != before.PodTemplatePod.UID || after.Move != nil {
		t.Errorf("its pod was replaced: %+v", after.Move)
	}
}

func TestRebuiltMemberGetsItsAsyncHomesBack(t *testing.T) {
	saved, unsaved := newDesk(t, on(east)), newDesk(t, on(east), ofType(berth.StoragePerWorkspace))
	saved.snapshot()
	saved.expectOtherFiles()
	unsaved.expectOtherFiles()
	saved.partition(east)
	saved.must(fleet.Destroy(east))

	cluster := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: east}}
	abandon := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, berth.AnnotationAbandon)
	saved.must(errors.Join(fleet.Hub.Client.Patch(saved.ctx, cluster, client.RawPatch(types.MergePatchType, abandon)), fleet.Hub.Client.Delete(saved.ctx, cluster)))
	unsaved.await(berth.WorkspaceError, "east has left the fleet")
	saved.must(fleet.Rebuild(saved.ctx, east))

	saved.await(berth.WorkspaceRunning)
	saved.expect("notes", "first")
	saved.snapshot()
	t.Log(unsaved.until("word of its lost home", func(s *berth.WorkspaceStatus) bool {
		return s.State == berth.WorkspaceError && !strings.Contains(s.StateMessage, "left the fleet")
	}).StateMessage)
	if on := unsaved.runningOn(); len(on) > 0 {
		t.Errorf("a home with no snapshot was started empty on %s", on)
	}
}
