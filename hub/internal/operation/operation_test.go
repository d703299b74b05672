package operation

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

func showing(pod types.UID, state berth.WorkspaceState, message string) *berth.Workspace {
	return &berth.Workspace{Status: berth.WorkspaceStatus{
		State: state, StateMessage: message, Cluster: "east", PodTemplatePod: berth.PodDetails{Name: "ws-a-0", UID: pod},
	}}
}

func TestRestartProgress(t *testing.T) {
	const running, succeeded, failed = berth.OperationRunning, berth.OperationSucceeded, berth.OperationFailed
	deleting := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}
	paused := &berth.Workspace{Spec: berth.WorkspaceSpec{Paused: true}}
	for name, tc := range map[string]struct {
		pod  types.UID
		ws   *berth.Workspace
		want progress
	}{
		"missing":             {"old", nil, progress{failed, `Workspace "a" does not exist.`}},
		"being deleted":       {"old", deleting, progress{failed, `Workspace "a" is being deleted.`}},
		"paused":              {"old", paused, progress{failed, `Workspace "a" is paused; resume it to get a new pod.`}},
		"had no pod":          {"", showing("new", berth.WorkspaceRunning, ""), progress{failed, `Workspace "a" had no pod to restart; its stateMessage says why.`}},
		"the old pod runs":    {"old", showing("old", berth.WorkspaceRunning, "Fine."), progress{running, `Waiting for member "east" to stop pod "ws-a-0".`}},
		"the old pod is bad":  {"old", showing("old", berth.WorkspaceError, "Crash."), progress{running, `Waiting for member "east" to stop pod "ws-a-0": Crash.`}},
		"between pods":        {"old", showing("", berth.WorkspaceError, "Quota."), progress{running, `Waiting for a new pod of workspace "a": Quota.`}},
		"the member is quiet": {"old", showing("new", berth.WorkspaceUnknown, ""), progress{running, `Waiting for the new pod of workspace "a" to be ready.`}},
		"the new pod is bad":  {"old", showing("new", berth.WorkspaceError, "Crash."), progress{failed, `The new pod of workspace "a" cannot run: Crash.`}},
		"the new pod runs":    {"old", showing("new", berth.WorkspaceRunning, ""), progress{succeeded, `Workspace "a" is running in a new pod.`}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := restartProgress(berth.WorkspaceOperationSpec{Workspace: "a", PodUID: tc.pod}, tc.ws); got != tc.want {
				t.Errorf("restartProgress() = %+v, want %+v", got, tc.want)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually[T any](t *testing.T, want T, get func() T) {
	t.Helper()
	var got T
	if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		got = get()
		return cmp.Equal(want, got), nil
	}); err != nil {
		t.Fatalf("%v (-want +got):\n%s", err, cmp.Diff(want, got))
	}
}

func TestRestartFromRequestToRemoval(t *testing.T) {
	ctx := t.Context()
	hub := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}}).Cluster("hub")
	mgr, err := manager.New(hub.Config(), manager.Options{
		Scheme:     operator.NewScheme(),
		NewClient:  operator.NewClient,
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	must(t, Setup(mgr, nil))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	t.Cleanup(func() { must(t, <-stopped) })
	c, err := client.New(hub.Config(), client.Options{Scheme: mgr.GetScheme()})
	must(t, err)

	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Spec: berth.WorkspaceSpec{Kind: "shell"}}
	must(t, c.Create(ctx, ws))
	show := func(pod types.UID, state berth.WorkspaceState) {
		ws.Status = showing(pod, state, "").Status
		must(t, c.Status().Update(ctx, ws))
	}
	restart := func(namespace string, pod types.UID) *berth.WorkspaceOperation {
		op := &berth.WorkspaceOperation{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "restart-"},
			Spec:       berth.WorkspaceOperationSpec{Workspace: "a", Type: berth.OperationRestart, PodUID: pod},
		}
		must(t, c.Create(ctx, op))
		return op
	}
	await := func(op *berth.WorkspaceOperation, want berth.OperationState) {
		t.Helper()
		eventually(t, want, func() berth.OperationState {
			must(t, c.Get(ctx, client.ObjectKeyFromObject(op), op))
			return op.Status.State
		})
	}
	toReplace := func() []types.UID {
		requests, err := RequestsOn(ctx, mgr.GetClient(), ws)
		must(t, err)
		return requests.PodsToReplace(ws)
	}

	show("old", berth.WorkspaceRunning)
	replayed, elsewhere := restart("default", "ancient"), restart("kube-public", "old")
	await(replayed, berth.OperationSucceeded)
	await(elsewhere, berth.OperationFailed)
	eventually(t, nil, toReplace)

	first, second := restart("default", "old"), restart("default", "old")
	await(first, berth.OperationRunning)
	await(second, berth.OperationRunning)
	eventually(t, []types.UID{"old"}, toReplace)
	show("new", berth.WorkspacePending)
	eventually(t, nil, toReplace)
	show("new", berth.WorkspaceRunning)
	await(first, berth.OperationSucceeded)
	await(second, berth.OperationSucceeded)

	interrupted := restart("default", "new")
	await(interrupted, berth.OperationRunning)
	ws.Spec.Paused = true
	must(t, c.Update(ctx, ws))
	await(interrupted, berth.OperationFailed)
	eventually(t, nil, toReplace)

	first.Status.CompletionTime = &metav1.Time{Time: time.Now().Add(2*time.Second - retention)}
	must(t, c.Status().Update(ctx, first))
	eventually(t, true, func() bool { return apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(first), first)) })
	await(second, berth.OperationSucceeded) // neither the pause nor the other's removal has touched it
}
