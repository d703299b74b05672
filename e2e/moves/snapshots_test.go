package moves

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (d *desk) restore(id berth.SnapshotID, path string) *berth.WorkspaceOperation {
	return d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationRestore, Restore: &berth.RestoreRequest{Snapshot: berth.SnapshotID(id.Short()), Path: path}})
}

func TestRestoreSavesThePresentFirst(t *testing.T) {
	d := newDesk(t)
	d.expectOtherFiles()
	first := d.snapshot()
	d.write("notes", "second")
	d.write("extra", "extra")
	d.fails(d.restore("00000000", ""), "has no snapshot 00000000")
	d.fails(d.restore(first, "absent"), `has no "absent"`)
	d.awaitRest()
	d.expect("notes", "second")

	d.succeeds(d.restore(first, "notes"))
	d.awaitRest()
	d.expect("notes", "first")
	d.expect("extra", "extra")

	d.write("notes", "third")
	d.set(paused(true))
	present := d.await(berth.WorkspacePaused).Snapshots.Head.ID
	if d.snapshot() != present {
		t.Error("a paused home has a new snapshot")
	}
	d.succeeds(d.restore(first, ""))
	d.set(paused(false))
	d.awaitRest()
	d.expect("extra", "")

	d.succeeds(d.restore(present, ""))
	d.awaitRest()
	d.expect("notes", "third")
}

func TestCloneAndUndelete(t *testing.T) {
	d := newDesk(t)
	clone := deskFor(t, client.ObjectKey{Namespace: d.key.Namespace, Name: "copy"})
	cloning := berth.WorkspaceOperationSpec{Type: berth.OperationClone, Clone: &berth.CloneRequest{Name: "copy"}}
	d.succeeds(d.ask(cloning))
	clone.awaitRest()
	clone.expect("notes", "first")
	clone.write("notes", "the clone's")
	d.expect("notes", "first")
	d.fails(d.ask(cloning), "exists already")

	undelete := berth.WorkspaceOperationSpec{Type: berth.OperationUndelete}
	d.snapshot()
	id := d.get().Status.ID
	d.expectOtherFiles()
	d.delete()

	t.Log("a new workspace of the same name does not get the deleted one's home")
	d.create()
	d.awaitRest()
	d.expect("notes", "")
	d.snapshot()
	d.fails(d.ask(undelete), "exists already")
	d.delete()

	d.fails(d.ask(undelete), id)
	undelete.Undelete.ID = id
	d.succeeds(d.ask(undelete))
	d.awaitRest()
	d.expect("notes", "first")
}

func TestPauseWaitsForTheLastSnapshot(t *testing.T) {
	d := newDesk(t)
	open := d.shut(&d.stop)
	d.set(paused(true))
	status := d.await(berth.WorkspaceTerminating)
	heal := d.partition(status.Cluster)
	open()
	d.until("the member to try", func(*berth.WorkspaceStatus) bool { return strings.Contains(d.copies(), "store") })
	if copies := d.copies(); strings.Contains(copies, "is Paused") {
		t.Fatalf("it is paused with no snapshot: %s", copies)
	}
	heal()
	if status := d.await(berth.WorkspacePaused); status.Snapshots.Head == nil {
		t.Fatal("it is paused with no snapshot")
	}
	d.set(paused(false))
	if d.awaitRest() != status.Cluster {
		t.Error("it did not resume on the member that has its files")
	}
}

func TestEvictedPodKeepsUnsavedChanges(t *testing.T) {
	d := newDesk(t)
	before := d.get().Status
	heal := d.partition(before.Cluster) // so that no last snapshot is stored either
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.key.Namespace, Name: before.PodTemplatePod.Name}}
	d.must(fleet.Members[before.Cluster].Client.Delete(d.ctx, pod))
	d.until("the container to stop", func(*berth.WorkspaceStatus) bool { return len(d.runningOn()) == 0 })
	for _, mover := range fleet.Kubelets[before.Cluster].Movers(d.key) {
		d.must(mover.Kill())
	}
	d.until("it to start without the store", func(*berth.WorkspaceStatus) bool { return len(d.runningOn()) == 1 })
	heal()
	d.awaitRest()
	d.expect("notes", "first")
}
