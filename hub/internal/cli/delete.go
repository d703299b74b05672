package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) deleteCommand() *cobra.Command {
	var f resultFlags
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a workspace and erase its home",
		Long:    "Delete a workspace and erase its managed home, unless that is retained. The claims that it names are kept.",
		Example: a.examples("delete thesis"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.delete(cmd.Context(), args[0], f) },
	}
	f.addFlags(cmd, "its member has removed it")
	return cmd
}

func (a *app) delete(ctx context.Context, name string, f resultFlags) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws, err := a.getWorkspace(ctx, hub, name)
	if err != nil {
		return err
	}
	if err := hub.Delete(ctx, ws.DeepCopy(), client.Preconditions{UID: &ws.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	done := "is being deleted"
	if f.wait.enabled {
		source := watchSource{cluster: hub, list: &berth.WorkspaceList{}}
		if _, err := follow(ctx, a.newWaiter(f.wait), fmt.Sprintf("workspace %q to be deleted", name), source, ws.DeepCopy(), judgeDeletion); err != nil {
			return err
		}
		done = "deleted"
	}
	if f.output.structured() {
		return f.output.printObject(a.Out, hub.Scheme(), ws)
	}
	return a.say("workspace %s %s%s", name, done, fateOfHome(ws))
}

// fateOfHome returns a clause on the files of a deleted workspace, if it has a managed home with any.
func fateOfHome(ws *berth.Workspace) string {
	switch storage, claim := ws.Spec.Storage, ws.Status.Storage.ClaimName; {
	case storage.InHubStore() && ws.Status.Snapshots.Head != nil:
		return fmt.Sprintf("; undelete brings back snapshot %s until the store's retention ends", ws.Status.Snapshots.Head.ID.Short())
	case !storage.Persistent() || claim == "":
		return ""
	case ptr.Deref(storage.Retain, false):
		return fmt.Sprintf("; its files stay on %s, in directory %s of claim %s", ws.Status.Cluster, ws.Status.ID, claim)
	}
	return ", with its home"
}

func judgeDeletion(ws *berth.Workspace, gone bool) (string, error) {
	ready := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionReady)
	switch state := ws.Status.State; {
	case gone:
		return "", nil
	case state == berth.WorkspaceTerminating || state == berth.WorkspaceUnknown:
		return withMessage(string(state), ws.Status.StateMessage), nil
	case ready != nil && ready.Reason == berth.ReasonCleanUpFailed:
		return "", errors.New(withMessage(fmt.Sprintf("workspace %q cannot go yet", ws.Name), ws.Status.StateMessage))
	}
	return "the hub has not yet reported on the deletion", nil
}
