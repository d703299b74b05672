package moves

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func onEmptyDir(spec *berth.WorkspaceSpec) { spec.Storage.Volume = berth.HomeVolumeEmptyDir }

func TestMoveThereAndBack(t *testing.T) {
	for name, home := range map[string]option{"Async": ofType(berth.StorageAsync), "EmptyDir": onEmptyDir, "PerWorkspace": ofType(berth.StoragePerWorkspace)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, home)
			first := d.get().Status.Cluster
			d.succeeds(d.askToMove())
			d.write("notes", "second")
			d.succeeds(d.askToMove()) // while the first copy is still being put away
			if last := d.awaitRest(); last != first {
				t.Errorf("it began on %s and is back on %s", first, last)
			}
			d.expect("notes", "second")

			t.Log("a change of placement moves it too, even while it is paused")
			d.set(paused(true))
			d.await(berth.WorkspacePaused)
			d.set(func(spec *berth.WorkspaceSpec) { spec.Placement.Cluster = other(first) })
			d.until("it to be paused on the other member", func(s *berth.WorkspaceStatus) bool {
				return s.State == berth.WorkspacePaused && s.Cluster == other(first) && len(s.Placements) == 1
			})
			d.set(paused(false))
			d.awaitRest()
			d.fails(d.askToMove(), "spec.placement.cluster")
		})
	}
}

// atStep starts a move, and holds it at the step until release is called.
func (d *desk) atStep(step berth.MoveStep) (op *berth.WorkspaceOperation, release func()) {
	switch step {
	case berth.MoveCopying:
		release = fleet.Kubelets[other(d.get().Status.Cluster)].Hold(d.key)
		d.Cleanup(release)
	case berth.MoveStopping:
		release = d.shut(&d.stop)
	default:
		release = d.shut(&d.start)
	}
	op = d.askToMove()
	d.until(string(step), func(s *berth.WorkspaceStatus) bool {
		return s.Move != nil && s.Move.Operation == op.UID && s.Move.Step == step
	})
	return op, release
}

var steps = []berth.MoveStep{berth.MoveCopying, berth.MoveStopping, berth.MoveStarting}

func TestCancelledMoveLeavesItWhereItWas(t *testing.T) {
	for _, storage := range []berth.StorageType{berth.StorageAsync, berth.StoragePerWorkspace} {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, ofType(storage))
			for _, step := range steps {
				before := d.get().Status
				op, release := d.atStep(step)
				if ready := meta.IsStatusConditionTrue(d.get().Status.Conditions, berth.ConditionReady); ready != (step == berth.MoveCopying) {
					t.Errorf("%s: Ready is %t", step, ready)
				}
				if step == berth.MoveStarting {
					d.expectOtherFiles() // the target's container has been let in, and what it writes is rescued
				}
				d.must(fleet.Hub.Client.Delete(d.ctx, op))
				d.until("the move to fail", func(s *berth.WorkspaceStatus) bool { return s.Move.Step == berth.MoveFailed })
				release()
				if d.awaitRest() != before.Cluster {
					t.Fatalf("%s: it has left %s", step, before.Cluster)
				}
				after := d.await(berth.WorkspaceRunning, "cancelled")
				if step == berth.MoveCopying && after.PodTemplatePod.UID != before.PodTemplatePod.UID {
					t.Error("its pod was replaced")
				}
				d.expect("notes", "first")
			}
		})
	}
}

func TestMoveThatCannotBeginSaysWhy(t *testing.T) {
	d := newDesk(t, func(spec *berth.WorkspaceSpec) { spec.Storage = &berth.WorkspaceStorage{Type: berth.StorageEphemeral} })
	here := d.get().Status.Cluster
	moveTo := func(name string) *berth.WorkspaceOperation {
		return d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationMove, Move: berth.MoveRequest{Cluster: name, DiscardFiles: true}})
	}
	d.fails(d.askToMove(), "--discard-files")
	d.fails(moveTo(here), "already")
	d.fails(moveTo("atlantis"), `no member "atlantis"`)
	d.fails(d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationMove, Epoch: 99}), "since this was asked for")
	d.fails(d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationSnapshot}), "not Async")
	d.expect("notes", "first")

	d.expectOtherFiles()
	d.succeeds(moveTo(other(here)))
	d.awaitRest()
	d.cordon(here)
	d.fails(moveTo(here), "cordoned")
}

func TestSizeThatItsMemberCannotMeetMovesIt(t *testing.T) {
	d := newDesk(t, ofType(berth.StoragePerWorkspace))
	source := fleet.Members[d.get().Status.Cluster]
	var node corev1.Node
	d.must(source.Client.Get(d.ctx, client.ObjectKey{Name: source.Name + "-1"}, &node))
	neighbour := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "neighbour"}, Spec: corev1.PodSpec{
		NodeName: node.Name, Containers: []corev1.Container{{Name: "a", Image: "a", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceMemory: *node.Status.Allocatable.Memory()},
		}}},
	}}
	d.must(source.Client.Create(d.ctx, neighbour))
	t.Cleanup(func() { d.must(source.Client.Delete(d.ctx, neighbour)) })
	d.until("the member to be full", func(*berth.WorkspaceStatus) bool {
		var cluster berth.MemberCluster
		d.must(fleet.Hub.Client.Get(d.ctx, client.ObjectKey{Name: source.Name}, &cluster))
		return cluster.Status.Free.Memory().Sign() <= 0
	})
	d.set(func(spec *berth.WorkspaceSpec) { spec.PodTemplate.Options.PodConfig = "medium" })
	if d.awaitRest() == source.Name || d.get().Status.Move.Cause != berth.MoveUnfit {
		t.Errorf("its move is %+v", d.get().Status.Move)
	}
}

func TestPauseOrDeleteInMidMove(t *testing.T) {
	for _, storage := range []berth.StorageType{berth.StorageAsync, berth.StoragePerWorkspace} {
		t.Run(string(storage), func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, ofType(storage))
			op, release := d.atStep(berth.MoveCopying)
			d.set(paused(true))
			d.await(berth.WorkspaceMoving)
			release()
			d.succeeds(op)
			d.await(berth.WorkspacePaused)
			d.set(paused(false))
			d.awaitRest()

			op, release = d.atStep(berth.MoveStopping)
			d.must(fleet.Hub.Client.Delete(d.ctx, d.get()))
			release()
			d.fails(op, "thesis")
		})
	}
}
