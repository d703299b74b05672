package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) restartCommand() *cobra.Command {
	var f resultFlags
	cmd := &cobra.Command{
		Use:     "restart NAME",
		Short:   "Replace a workspace's pod with one built from its kind as it is now",
		Example: a.examples("restart thesis"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.restart(cmd.Context(), args[0], f) },
	}
	f.addFlags(cmd, "the operation has ended")
	return cmd
}

func (a *app) restart(ctx context.Context, name string, f resultFlags) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws, err := a.getWorkspace(ctx, hub, name)
	if err != nil {
		return err
	}
	if ws.Spec.Paused {
		return fmt.Errorf("workspace %q is paused and has no pod; run %q", name, a.name+" resume "+name)
	}
	op, err := a.perform(ctx, hub, berth.NewOperation(ws.Namespace, berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(name), Type: berth.OperationRestart}), f.wait)
	if err != nil {
		return err
	}
	done := "is restarting"
	if f.wait.enabled {
		done = "restarted"
	}
	if f.output.structured() {
		return f.output.printObject(a.Out, hub.Scheme(), op)
	}
	return a.say("workspace %s %s (operation %s)", name, done, op.Name)
}
