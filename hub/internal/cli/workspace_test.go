package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const unreported = "the hub has not yet reported"

func newWorkspace(t *testing.T, name string, state berth.WorkspaceState) *berth.Workspace {
	t.Helper()
	ws := &berth.Workspace{ObjectMeta: named(newNamespace(t, world.hub), name), Spec: berth.WorkspaceSpec{Kind: "shell"}}
	must(t, world.hub.Create(t.Context(), ws))
	report(t, ws, state, "")
	return ws
}

// report writes the status that a hub would for the workspace's present generation.
func report(t *testing.T, ws *berth.Workspace, state berth.WorkspaceState, message string) {
	t.Helper()
	reload(t, world.hub, ws)
	ws.Status = berth.WorkspaceStatus{ObservedGeneration: ws.Generation, State: state, StateMessage: message, Cluster: "north"}
	must(t, world.hub.Status().Update(t.Context(), ws))
}

func TestCreateFollowsTheWorkspace(t *testing.T) {
	ws := &berth.Workspace{ObjectMeta: named(newNamespace(t, world.hub), "thesis")}
	create := start(t, "create thesis -n %s --kind shell --image shell --size medium --cluster north --selector region=eu,tier!=gpu "+
		"--priority -3 --home home --env A=b,c=d --data genomes:/data/:ro --secret key:/key --configmap conf:/conf", ws.Namespace)
	create.shows(unreported)
	report(t, ws, berth.WorkspacePending, "pulling\x1b[2J\nthe image\u009b\u202e")
	create.shows("Pending")
	report(t, ws, berth.WorkspaceRunning, "")

	equal(t, create.succeeds(), "workspace thesis is Running on north\n")
	equal(t, create.stderr.String(), "the hub has not yet reported on the change\nPending: pulling[2J the image\n")
	equal(t, ws.Spec, berth.WorkspaceSpec{
		Kind: "shell", Priority: new(berth.Priority(-3)),
		Placement: berth.PlacementPolicy{Cluster: "north", ClusterSelector: &metav1.LabelSelector{
			MatchLabels:      map[string]string{"region": "eu"},
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"gpu"}}},
		}},
		PodTemplate: berth.WorkspacePodTemplate{
			Options: berth.WorkspaceOptions{ImageConfig: "shell", PodConfig: "medium"},
			Env:     []corev1.EnvVar{{Name: "A", Value: "b,c=d"}},
			Volumes: berth.WorkspaceVolumes{
				Home:       "home",
				Data:       []berth.DataVolume{{PVCName: "genomes", MountPath: "/data", ReadOnly: true}},
				Secrets:    []berth.SecretVolume{{SecretName: "key", MountPath: "/key", DefaultMode: new(int32(0o644))}},
				ConfigMaps: []berth.ConfigMapVolume{{ConfigMapName: "conf", MountPath: "/conf", DefaultMode: new(int32(0o644))}},
			},
		},
	})
}

func TestDryRunStoresNothing(t *testing.T) {
	namespace := newNamespace(t, world.hub)
	for _, flag := range []string{"--dry-run", "--dry-run=server"} {
		var ws berth.Workspace
		must(t, yaml.UnmarshalStrict([]byte(start(t, "create a -n %s --kind shell --paused %s", namespace, flag).succeeds()), &ws))
		equal(t, ws.TypeMeta, metav1.TypeMeta{APIVersion: "berth.dev/v1alpha1", Kind: "Workspace"})
		equal(t, ws.Spec, berth.WorkspaceSpec{Kind: "shell", Paused: true})
		equal(t, reload(t, world.hub, &ws), false)
	}
}

func TestStateOfAnOlderGenerationIsNotTrusted(t *testing.T) {
	for _, stale := range []berth.WorkspaceState{berth.WorkspaceRunning, berth.WorkspaceError} {
		ws := newWorkspace(t, "a", stale)
		set := start(t, "set a -n %s --size medium", ws.Namespace)
		set.shows(unreported)
		report(t, ws, berth.WorkspaceError, "no such image")
		set.fails(`workspace "a" is in Error: no such image`)
	}
}

func TestWaitsEndWithTheirReason(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspacePending)
	report(t, ws, berth.WorkspacePending, "no member has room")
	start(t, "resume a -n %s --timeout 2s", ws.Namespace).
		fails(`timed out after 2s waiting for workspace "a" to be Running: Pending: no member has room`)

	waiting := func() *invocation {
		resume := start(t, "resume a -n %s", ws.Namespace)
		resume.shows("\n")
		return resume
	}
	resume := waiting()
	resume.interrupt()
	resume.fails(`interrupted while waiting for workspace "a" to be Running: Pending: no member has room`)

	resume = waiting()
	equal(t, start(t, "pause a -n %s --wait=false", ws.Namespace).succeeds(), "workspace a updated\n")
	resume.fails("someone has changed spec.paused")

	resume = waiting()
	must(t, world.hub.Delete(t.Context(), ws))
	resume.fails(`workspace "a" was deleted`)
}

func TestPauseAndResume(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceRunning)
	for _, step := range []struct {
		verb  string
		state berth.WorkspaceState
	}{{"pause", berth.WorkspacePaused}, {"resume", berth.WorkspaceRunning}} {
		command := start(t, "%s a -n %s -o json", step.verb, ws.Namespace)
		command.shows(unreported)
		report(t, ws, step.state, "")
		var printed berth.Workspace
		must(t, json.Unmarshal([]byte(command.succeeds()), &printed))
		equal(t, printed.Status, ws.Status)
		equal(t, ws.Spec.Paused, step.verb == "pause")
	}
}

func TestSetAddsAndRemoves(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceRunning)
	set := func(flags string) *invocation { return start(t, "set a -n %s --wait=false %s", ws.Namespace, flags) }
	for range 2 {
		set("--image one --size small --home home -e A=1 -e B=2 -e C=3 --data old:/data --secret key:/key").succeeds()
	}
	set("--data new:/data").fails(`"old" is already mounted at /data`)
	set("--size large --unset-env X").fails(`does not set "X"`)
	set("--unmount /nowhere").fails(`mounts nothing at "/nowhere"`)
	reload(t, world.hub, ws)
	equal(t, ws.Generation, 2)

	set("--image two --no-home -e A=new --unset-env B --unmount /data/ --unmount /key --data new:/data").succeeds()
	got := &berth.Workspace{ObjectMeta: named(ws.Namespace, ws.Name)}
	reload(t, world.hub, got)
	equal(t, got.Spec.PodTemplate, berth.WorkspacePodTemplate{
		Options: berth.WorkspaceOptions{ImageConfig: "two", PodConfig: "small"},
		Env:     []corev1.EnvVar{{Name: "A", Value: "new"}, {Name: "C", Value: "3"}},
		Volumes: berth.WorkspaceVolumes{Data: []berth.DataVolume{{PVCName: "new", MountPath: "/data"}}},
	})
}

func TestRestartFollowsItsOperation(t *testing.T) {
	longName := strings.Repeat("a", 47) + "." + strings.Repeat("b", 205)
	for _, state := range []berth.OperationState{berth.OperationSucceeded, berth.OperationFailed} {
		ws := newWorkspace(t, longName, berth.WorkspaceRunning)
		restart := start(t, "restart %s -n %s", longName, ws.Namespace)
		restart.shows("not yet begun")
		var list berth.WorkspaceOperationList
		must(t, world.hub.List(t.Context(), &list, client.InNamespace(ws.Namespace)))
		op := &list.Items[0]
		equal(t, op.Spec, berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(longName), Type: berth.OperationRestart})
		op.Status = berth.WorkspaceOperationStatus{State: state, StateMessage: "the kind is broken"}
		must(t, world.hub.Status().Update(t.Context(), op))
		if state == berth.OperationFailed {
			restart.fails("failed: the kind is broken")
		} else {
			equal(t, restart.succeeds(), "workspace "+longName+" restarted (operation "+op.Name+")\n")
		}
	}
}

func TestDeleteWaitsForTheMember(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspaceError)
	ws.Finalizers = []string{berth.FinalizerWorkspace}
	must(t, world.hub.Update(t.Context(), ws))
	command := start(t, "delete a -n %s", ws.Namespace)
	command.shows(unreported)
	report(t, ws, berth.WorkspaceTerminating, "north is silent")
	command.shows("Terminating: north is silent")
	ws.Finalizers = nil
	must(t, world.hub.Update(t.Context(), ws))
	equal(t, command.succeeds(), "workspace a deleted\n")

	ws = newWorkspace(t, "b", berth.WorkspacePending)
	equal(t, start(t, "delete b -n %s", ws.Namespace).succeeds(), "workspace b deleted\n")
}

func TestList(t *testing.T) {
	const message = "a\tb\x1b\u009b\u202e\x7f"
	ws := newWorkspace(t, "a", berth.WorkspacePending)
	report(t, ws, berth.WorkspacePending, message)
	equal(t, fields(start(t, "list -n %s", ws.Namespace).succeeds(), 6),
		[]string{"NAME KIND IMAGE SIZE STATE CLUSTER HOME MESSAGE", "a shell - - Pending north - a b"})
	if all := fields(start(t, "list -A").succeeds(), 7); !slices.Contains(all, ws.Namespace+" a shell - - Pending north - a b") {
		t.Errorf("list -A lacks the workspace: %q", all)
	}
	for _, format := range []string{formatJSON, formatYAML} {
		text := start(t, "list -n %s -o %s", ws.Namespace, format).succeeds()
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && steersTerminal(r) }) {
			t.Errorf("%s holds control characters: %q", format, text)
		}
		var list berth.WorkspaceList
		must(t, yaml.UnmarshalStrict([]byte(text), &list))
		equal(t, []string{list.Kind, list.Items[0].Kind, list.Items[0].Status.StateMessage}, []string{"WorkspaceList", "Workspace", message})
	}
}

func TestListWatchOutlastsItsConnection(t *testing.T) {
	ws := newWorkspace(t, "a", berth.WorkspacePending)
	watch := start(t, "list -w -n %s --request-timeout 1s", ws.Namespace)
	watch.shows("Pending")
	must(t, mergeMetadata(t.Context(), world.hub, ws, metav1.ObjectMeta{Labels: map[string]string{"unseen": "change"}}))
	// This wait takes longer than the request timeout, which ends the watch's first connection.
	start(t, "resume a -n %s --timeout 1500ms", ws.Namespace).fails("timed out")
	report(t, ws, berth.WorkspaceRunning, "")
	watch.shows("Running")
	must(t, world.hub.Delete(t.Context(), ws))
	watch.shows("Deleted")
	watch.interrupt()
	equal(t, fields(watch.succeeds(), 6)[1:], []string{"a shell - - Pending north -", "a shell - - Running north -", "a shell - - Deleted - -"})
}
