package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) moveCommand() *cobra.Command {
	var (
		f       resultFlags
		request berth.MoveRequest
		cancel  bool
	)
	cmd := &cobra.Command{
		Use:   "move NAME",
		Short: "Move a workspace, with its files, to another member",
		Long: "Move a workspace to another member. Its home is copied while it runs; it then stops, and starts there at the same URL. " +
			"A move goes on if this command ends. One that fails or is cancelled leaves the workspace where it was.",
		Example: a.examples("move thesis --to west", "move thesis --cancel"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cancel {
				return a.cancelMove(cmd.Context(), args[0], f)
			}
			return a.operate(cmd.Context(), berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(args[0]), Type: berth.OperationMove, Move: request}, f, "")
		},
	}
	cmd.Flags().StringVar(&request.Cluster, "to", "", "The `MEMBER` to move to; by default the scheduler chooses")
	cmd.Flags().BoolVar(&request.DiscardFiles, "discard-files", false, "Move a running workspace that has no persistent home, which loses its files")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "Cancel the move that was asked for")
	cmd.MarkFlagsMutuallyExclusive("cancel", "to")
	f.addFlags(cmd, "the move has ended")
	waitWithoutLimit(cmd)
	return cmd
}

// waitWithoutLimit is for commands whose time depends on the size of a home.
func waitWithoutLimit(cmd *cobra.Command) {
	timeout := cmd.Flags().Lookup("timeout")
	timeout.DefValue = "0s"
	_ = timeout.Value.Set(timeout.DefValue) // it is a duration
}

func (a *app) cancelMove(ctx context.Context, name string, f resultFlags) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws, err := a.getWorkspace(ctx, hub, name)
	if err != nil {
		return err
	}
	var operations berth.WorkspaceOperationList
	if err := hub.List(ctx, &operations, client.InNamespace(ws.Namespace)); err != nil {
		return fmt.Errorf("listing operations: %w", err)
	}
	moves := slices.DeleteFunc(operations.Items, func(op berth.WorkspaceOperation) bool {
		return string(op.Spec.Workspace) != name || op.Spec.Type != berth.OperationMove || op.Status.CompletionTime != nil
	})
	for i := range moves {
		if member := moves[i].Labels[berth.LabelDrain]; member != "" && mayBeDraining(ctx, hub, member) {
			return fmt.Errorf("workspace %q moves because %s is being drained, and the drain would begin the move again; "+
				"an admin can stop the drain with `%s cordon %[2]s`, and then cancel the move", name, member, a.name)
		}
	}
	for i := range moves {
		if err := hub.Delete(ctx, &moves[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	switch {
	case len(moves) > 0:
		return a.settle(ctx, hub, ws, f, "is giving up its move")
	case ws.Status.Move.UnderWay():
		return fmt.Errorf("workspace %q moves because of a change to its placement or size; undo that change to keep it on %s", name, ws.Status.Move.From)
	default:
		return fmt.Errorf("workspace %q is not moving", name)
	}
}

// mayBeDraining is true also if the member cannot be read.
func mayBeDraining(ctx context.Context, hub client.Reader, name string) bool {
	var member berth.MemberCluster
	err := hub.Get(ctx, client.ObjectKey{Name: name}, &member)
	return client.IgnoreNotFound(err) != nil || member.Spec.Drain != nil
}
