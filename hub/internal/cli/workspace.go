package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// resultFlags are those of every command that changes something and follows the change.
type resultFlags struct {
	wait   waitFlags
	output output
}

func (f *resultFlags) addFlags(cmd *cobra.Command, until string) {
	f.wait.addFlags(cmd, until)
	f.output.addFlag(cmd)
}

// namespace returns that of -n, or else of the kubeconfig's context.
func (a *app) namespace() (string, error) {
	namespace, _, err := a.kubeconfig.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return namespace, nil
}

func (a *app) getWorkspace(ctx context.Context, hub *cluster, name string) (*berth.Workspace, error) {
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	var ws berth.Workspace
	err = hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &ws)
	if apierrors.IsNotFound(err) {
		if err := hub.checkNamespace(ctx, namespace); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("namespace %q has no workspace %q; see %q", namespace, name, a.name+" list -A")
	}
	if err != nil {
		return nil, fmt.Errorf("reading workspace %q: %w", name, err)
	}
	return &ws, nil
}

// editWorkspace changes a workspace's spec, without losing a concurrent change, and follows the result.
func (a *app) editWorkspace(ctx context.Context, name string, flags resultFlags, edit func(*berth.WorkspaceSpec) error) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	var ws *berth.Workspace
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if ws, err = a.getWorkspace(ctx, hub, name); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(ws.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if err := edit(&ws.Spec); err != nil {
			return err
		}
		return hub.Patch(ctx, ws, patch)
	})
	if err != nil {
		return err
	}
	return a.settle(ctx, hub, ws, flags, "updated")
}

// settle waits, if asked to, until a workspace is as its spec says, and prints the result.
func (a *app) settle(ctx context.Context, hub *cluster, ws *berth.Workspace, flags resultFlags, done string) error {
	if flags.wait.enabled {
		want := wantedState(ws)
		source := watchSource{cluster: hub, list: &berth.WorkspaceList{}}
		var err error
		ws, err = follow(ctx, a.newWaiter(flags.wait), fmt.Sprintf("workspace %q to be %s", ws.Name, want), source, ws,
			func(ws *berth.Workspace, gone bool) (string, error) { return judgeWorkspace(ws, gone, want) })
		if err != nil {
			return err
		}
		done = "is " + string(want)
		if ws.Status.Cluster != "" {
			done += " on " + ws.Status.Cluster
		}
		if note := ws.Status.Storage.Message; note != "" {
			a.progress("%s", note)
		}
		if clone := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionCloned); clone != nil && clone.Reason == berth.ReasonCloneFailed {
			a.warn(clone.Message)
		}
	}
	if flags.output.structured() {
		return flags.output.printObject(a.Out, hub.Scheme(), ws)
	}
	return a.say("workspace %s %s", ws.Name, done)
}

func wantedState(ws *berth.Workspace) berth.WorkspaceState {
	if ws.Spec.Paused {
		return berth.WorkspacePaused
	}
	return berth.WorkspaceRunning
}

// judgeWorkspace returns the reason to wait on for a state, or "" if the workspace has reached it.
func judgeWorkspace(ws *berth.Workspace, gone bool, want berth.WorkspaceState) (string, error) {
	status := ws.Status
	current := status.ObservedGeneration == ws.Generation
	switch {
	case gone || !ws.DeletionTimestamp.IsZero():
		return "", fmt.Errorf("workspace %q was deleted", ws.Name)
	case wantedState(ws) != want:
		return "", fmt.Errorf("workspace %q will not be %s: someone has changed spec.paused", ws.Name, want)
	case !current && status.State == berth.WorkspaceUnknown:
		return withMessage("the change is not confirmed, and the last state was Unknown", status.StateMessage), nil
	case !current || status.State == "":
		return "the hub has not yet reported on the change", nil
	case status.State == berth.WorkspaceError:
		return "", errors.New(withMessage(fmt.Sprintf("workspace %q is in Error", ws.Name), status.StateMessage))
	case status.State == want:
		return "", nil
	}
	return withMessage(string(status.State), status.StateMessage), nil
}
