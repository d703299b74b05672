package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/drain"
	"github.com/berth-project/berth/pkg/operator"
)

// pending waits until the namespace has so many operations that have not ended.
func pending(t *testing.T, namespace string, count int) (operations []berth.WorkspaceOperation) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " operations"), func() bool {
		var list berth.WorkspaceOperationList
		must(t, world.hub.List(t.Context(), &list, client.InNamespace(namespace)))
		operations = slices.DeleteFunc(list.Items, func(op berth.WorkspaceOperation) bool { return op.Status.CompletionTime != nil })
		return len(operations) == count
	})
	return operations
}

func end(t *testing.T, op *berth.WorkspaceOperation, state berth.OperationState, message string) {
	t.Helper()
	op.Status = berth.WorkspaceOperationStatus{State: state, StateMessage: message, CompletionTime: new(metav1.Now())}
	must(t, world.hub.Status().Update(t.Context(), op))
}

func TestCommandsAskForOperations(t *testing.T) {
	for command, want := range map[string]berth.WorkspaceOperationSpec{
		"move a --to west":            {Type: berth.OperationMove, Move: berth.MoveRequest{Cluster: "west"}},
		"snapshot a":                  {Type: berth.OperationSnapshot},
		"restore a 3f9a --path x/y":   {Type: berth.OperationRestore, Restore: &berth.RestoreRequest{Snapshot: "3f9a", Path: "x/y"}},
		"clone a b --snapshot 3f9a":   {Type: berth.OperationClone, Clone: &berth.CloneRequest{Name: "b", Snapshot: "3f9a"}},
		"undelete a --id x --owner o": {Type: berth.OperationUndelete, Undelete: berth.UndeleteRequest{ID: "x"}, Owner: "o"},
	} {
		ws := newWorkspace(t, "a", berth.WorkspaceRunning)
		running := start(t, "%s -n %s", command, ws.Namespace)
		op := &pending(t, ws.Namespace, 1)[0]
		want.Workspace = "a"
		equal(t, op.Spec, want)
		end(t, op, berth.OperationFailed, "the store is full")
		running.fails("failed: the store is full")
	}
}

func TestCancelDeletesTheMove(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceRunning)
	start(t, "move a --cancel -n %s", ws.Namespace).fails("is not moving")
	move := start(t, "move a -n %s", ws.Namespace)
	move.shows("not yet begun")
	equal(t, start(t, "move a --cancel -n %s", ws.Namespace).succeeds(), "workspace a is Running on north\n")
	move.fails("was deleted before it ended")
}

func TestCancelLeavesTheMoveOfADrainThatGoesOn(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceRunning)
	member := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: ws.Namespace}, Spec: berth.MemberClusterSpec{Unschedulable: true, Drain: &berth.MemberDrain{}}}
	must(t, world.hub.Create(t.Context(), member))
	t.Cleanup(func() { must(t, world.hub.Delete(context.WithoutCancel(t.Context()), member)) })
	op := berth.NewOperation(ws.Namespace, berth.WorkspaceOperationSpec{Workspace: "a", Type: berth.OperationMove})
	op.Labels = map[string]string{berth.LabelDrain: member.Name}
	must(t, world.hub.Create(t.Context(), op))

	start(t, "move a --cancel -n %s", ws.Namespace).fails("`berth cordon " + member.Name + "`")
	pending(t, ws.Namespace, 1)
	start(t, "cordon %s", member.Name).succeeds()
	start(t, "move a --cancel -n %s", ws.Namespace).succeeds()
	pending(t, ws.Namespace, 0)
}

func TestSnapshotsAndAdopt(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceRunning)
	start(t, "snapshots a -n %s", ws.Namespace).fails("not Async")
	start(t, "adopt a -n %s", ws.Namespace).fails("nothing to adopt")
	start(t, "set a --home old --wait=false -n %s", ws.Namespace).succeeds()
	start(t, "adopt a --storage-class fast --wait=false -n %s", ws.Namespace).succeeds()
	reload(t, world.hub, ws)
	equal(t, ws.Spec.Storage, &berth.WorkspaceStorage{Type: berth.StorageAsync, CopyFrom: "old", StorageClassName: "fast"})

	head := berth.Snapshot{ID: "0123456789", Time: metav1.Unix(0, 0), Size: resource.MustParse("1536Ki"), Reason: "Final", Cluster: "east"}
	ws.Status.Snapshots = berth.SnapshotsStatus{Head: &head, Items: []berth.Snapshot{head}}
	must(t, world.hub.Status().Update(t.Context(), ws))
	equal(t, fields(start(t, "snapshots a -n %s", ws.Namespace).succeeds(), 2)[1], "01234567 1970-01-01T00:00:00Z 1.5Mi east Final (head)")
}

// runDrains runs the hub's controller of drains for the length of the test.
func runDrains(t *testing.T) {
	options, err := operator.ManagerOptions(world.hub.config, operator.Lease{}, logr.Discard())
	must(t, err)
	mgr, err := manager.New(world.hub.config, options)
	must(t, err)
	must(t, drain.Setup(mgr, func(string) client.ListOption { return &client.ListOptions{} }))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
}

func TestDrainLimitsMovesAndListsWhatStays(t *testing.T) {
	member := &berth.MemberCluster{ObjectMeta: named("", "drained")}
	start(t, "drain drained").fails(`no member "drained"`)
	must(t, world.hub.Create(t.Context(), member))
	t.Cleanup(func() { must(t, world.hub.Delete(context.WithoutCancel(t.Context()), member)) })
	namespace := newNamespace(t, world.hub)
	for _, name := range []string{"a", "b", "c"} {
		ws := &berth.Workspace{ObjectMeta: named(namespace, name), Spec: berth.WorkspaceSpec{Kind: "shell"}}
		must(t, world.hub.Create(t.Context(), ws))
		ws.Status = berth.WorkspaceStatus{Cluster: member.Name, Placements: []berth.Placement{{Cluster: member.Name, Epoch: 1, Role: berth.PlacementActive}}}
		must(t, world.hub.Status().Update(t.Context(), ws))
	}
	runDrains(t)
	command := start(t, "drain drained --parallel 2")
	end(t, &pending(t, namespace, 2)[0], berth.OperationFailed, "it writes to a claim")
	for _, op := range pending(t, namespace, 2) {
		ws := &berth.Workspace{ObjectMeta: named(namespace, string(op.Spec.Workspace))}
		reload(t, world.hub, ws)
		ws.Status = berth.WorkspaceStatus{Cluster: "elsewhere"}
		must(t, world.hub.Status().Update(t.Context(), ws))
		end(t, &op, berth.OperationSucceeded, "")
	}
	command.fails("1 of 3 workspaces stay on drained")
	if listed := command.stdout.String(); !strings.Contains(listed, " a ") || !strings.Contains(listed, "it writes to a claim") {
		t.Errorf("it lists:\n%s", listed)
	}
	reload(t, world.hub, member)
	equal(t, member.Spec, berth.MemberClusterSpec{Unschedulable: true})
	equal(t, start(t, "uncordon drained").succeeds(), "member drained uncordoned\n")
	reload(t, world.hub, member)
	equal(t, member.Spec.Unschedulable, false)
}
