package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	op := &berth.WorkspaceOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: ws.Namespace, GenerateName: restartPrefix(name)},
		Spec:       berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(name), Type: berth.OperationRestart},
	}
	if err := hub.Create(ctx, op); err != nil {
		return err
	}
	done := "is restarting"
	if f.wait.enabled {
		source := watchSource{cluster: hub, list: &berth.WorkspaceOperationList{}}
		if op, err = follow(ctx, a.newWaiter(f.wait), fmt.Sprintf("operation %q to end", op.Name), source, op, judgeOperation); err != nil {
			return err
		}
		done = "restarted"
	}
	if f.output.structured() {
		return f.output.printObject(a.Out, hub.Scheme(), op)
	}
	return a.say("workspace %s %s (operation %s)", name, done, op.Name)
}

// restartPrefix is short enough that the API server need not cut it to add its random suffix.
func restartPrefix(workspace string) string {
	const limit = 48
	return strings.TrimRight(workspace[:min(len(workspace), limit)], ".-") + "-restart-"
}

func judgeOperation(op *berth.WorkspaceOperation, gone bool) (string, error) {
	switch status := op.Status; {
	case status.State == berth.OperationSucceeded:
		return "", nil
	case status.State == berth.OperationFailed:
		return "", errors.New(withMessage(fmt.Sprintf("operation %q failed", op.Name), status.StateMessage))
	case gone:
		return "", fmt.Errorf("operation %q was deleted before it ended", op.Name)
	case status.State == "":
		return "the hub has not yet begun the operation", nil
	default:
		return withMessage(string(status.State), status.StateMessage), nil
	}
}
