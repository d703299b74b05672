package cli

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func quantity(text string) *resource.Quantity { return new(resource.MustParse(text)) }

// newHome creates the workspace "a" with a home of 1Gi.
func newHome(t *testing.T, flags string) *berth.Workspace {
	t.Helper()
	ws := &berth.Workspace{ObjectMeta: named(newNamespace(t, world.hub), "a")}
	create := start(t, "create a -n %s --kind shell --wait=false --storage-size 1Gi %s", ws.Namespace, flags)
	create.succeeds()
	equal(t, create.stderr.String(), "")
	reload(t, world.hub, ws)
	return ws
}

func reportHome(t *testing.T, ws *berth.Workspace, storage berth.StorageStatus) {
	t.Helper()
	reload(t, world.hub, ws)
	ws.Status = berth.WorkspaceStatus{ObservedGeneration: ws.Generation, State: berth.WorkspaceRunning, Cluster: "north", ID: "abc", Storage: storage}
	must(t, world.hub.Status().Update(t.Context(), ws))
}

func TestStorageFlagsChangeOnlyWhatTheyName(t *testing.T) {
	ws := newHome(t, "--storage Common --storage-class fast --retain")
	want := &berth.WorkspaceStorage{Type: berth.StorageCommon, Size: quantity("1Gi"), StorageClassName: "fast", Retain: new(true)}
	equal(t, ws.Spec.Storage, want)

	for _, step := range []struct {
		flags  string
		change func()
	}{
		{"--size medium", func() {}},
		{"--storage-size 2Gi", func() { want.Size = quantity("2Gi") }},
		{"--retain=false", func() { want.Retain = new(false) }},
	} {
		start(t, "set a -n %s --wait=false %s", ws.Namespace, step.flags).succeeds()
		step.change()
		reload(t, world.hub, ws)
		equal(t, ws.Spec.Storage, want)
	}
}

func TestBadStorageFlagsAreNamed(t *testing.T) {
	for flags, want := range map[string]string{
		"--storage Forever":            "use one of Async, PerWorkspace, Common, Ephemeral",
		"--storage-size 20GB":          `--storage-size "20GB": use a number and a unit`,
		"--retain=perhaps":             "--retain",
		"--storage Common --home mine": "[home storage]",
		"--storage Ephemeral --retain": "type Ephemeral keeps nothing",
	} {
		t.Run(flags, func(t *testing.T) { start(t, "create a --kind shell --wait=false %s", flags).fails(want) })
	}
}

func TestCreateWarnsOfAHomeThatDoesNotLast(t *testing.T) {
	start(t, "create a -n %s --kind shell --wait=false", newNamespace(t, world.hub)).shows("files are lost whenever it stops")
}

func TestSetSaysWhatHoldsGrowthUp(t *testing.T) {
	ws := newHome(t, "--storage PerWorkspace")
	set := start(t, "set a -n %s --storage-size 2Gi", ws.Namespace)
	set.shows(unreported)
	reportHome(t, ws, berth.StorageStatus{Message: "its class does not allow volume expansion"})
	set.succeeds()
	set.shows("does not allow volume expansion")
}

func TestListShowsTheHome(t *testing.T) {
	ws := newHome(t, "--storage PerWorkspace")
	for want, status := range map[string]berth.StorageStatus{
		"PerWorkspace": {},
		"?/1Gi":        {Capacity: quantity("1Gi")},
		"12Mi/1Gi":     {Capacity: quantity("1Gi"), Used: quantity("12Mi")},
	} {
		reportHome(t, ws, status)
		equal(t, fields(start(t, "list -n %s", ws.Namespace).succeeds(), 6)[1], "a shell - - Running north "+want)
	}
}

func TestDeleteSaysWhatBecomesOfTheHome(t *testing.T) {
	for flags, want := range map[string]string{
		"--storage Common":          "workspace a deleted, with its home\n",
		"--storage Common --retain": "workspace a deleted; its files stay on north, in directory abc of claim berth-common\n",
	} {
		ws := newHome(t, flags)
		reportHome(t, ws, berth.StorageStatus{ClaimName: berth.CommonClaimName})
		equal(t, start(t, "delete a -n %s", ws.Namespace).succeeds(), want)
	}
}

func TestDeleteFailsWithItsCleanUp(t *testing.T) {
	ws := newHome(t, "--storage Common")
	ws.Finalizers = []string{berth.FinalizerWorkspace}
	must(t, world.hub.Update(t.Context(), ws))
	command := start(t, "delete a -n %s", ws.Namespace)
	command.shows(unreported)
	reload(t, world.hub, ws)
	ws.Status = berth.WorkspaceStatus{State: berth.WorkspaceError, StateMessage: "the Job could not erase the home", Conditions: []metav1.Condition{
		{Type: berth.ConditionReady, Status: metav1.ConditionFalse, Reason: berth.ReasonCleanUpFailed, LastTransitionTime: metav1.Now()},
	}}
	must(t, world.hub.Status().Update(t.Context(), ws))
	command.fails(`workspace "a" cannot go yet: the Job could not erase the home`)
}
