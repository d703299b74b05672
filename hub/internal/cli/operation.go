package cli

import (
	"context"
	"errors"
	"fmt"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// perform creates an operation and, if asked to, waits for its end. It returns the operation as last seen.
func (a *app) perform(ctx context.Context, hub *cluster, op *berth.WorkspaceOperation, wait waitFlags) (*berth.WorkspaceOperation, error) {
	if err := hub.Create(ctx, op); err != nil || !wait.enabled {
		return op, err
	}
	source := watchSource{cluster: hub, list: &berth.WorkspaceOperationList{}}
	return follow(ctx, a.newWaiter(wait), fmt.Sprintf("operation %q to end", op.Name), source, op, judgeOperation)
}

// operate performs an operation and prints its outcome. If it leaves a workspace starting, named by then,
// the wait goes on until that runs.
func (a *app) operate(ctx context.Context, spec berth.WorkspaceOperationSpec, f resultFlags, then string) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	namespace, err := a.namespace()
	if err == nil && spec.Type != berth.OperationUndelete {
		_, err = a.getWorkspace(ctx, hub, string(spec.Workspace))
	}
	if err != nil {
		return err
	}
	op, err := a.perform(ctx, hub, berth.NewOperation(namespace, spec), f.wait)
	switch {
	case err != nil:
		return err
	case f.output.structured():
		return f.output.printObject(a.Out, hub.Scheme(), op)
	case !f.wait.enabled:
		return a.say("operation %s created", op.Name)
	}
	if err := a.say("%s", op.Status.StateMessage); err != nil || then == "" {
		return err
	}
	ws, err := a.getWorkspace(ctx, hub, then)
	if err != nil {
		return err
	}
	return a.settle(ctx, hub, ws, f, "")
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
