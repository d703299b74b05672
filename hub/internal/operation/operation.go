// Package operation follows each WorkspaceOperation to its end, and removes it some time later.
//
// It never acts on a member. The workspace's controller acts on [Requests], and this package reads the
// outcome from the workspace's status. For a Clone or an Undelete, it prepares the home and creates the workspace.
package operation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
)

const (
	unfinishedByWorkspace = "operation.unfinishedByWorkspace"
	// retention is how long an operation is kept after it ends.
	retention = time.Hour
	// creationCheck is how often the workspace that a Clone makes is looked at.
	creationCheck = time.Second
)

// Setup adds the WorkspaceOperation controller, and the index that [RequestsOn] needs.
func Setup(mgr manager.Manager, homes *home.Homes) error {
	err := mgr.GetFieldIndexer().IndexField(context.Background(), &berth.WorkspaceOperation{}, unfinishedByWorkspace,
		func(object client.Object) []string {
			if op, ok := object.(*berth.WorkspaceOperation); ok && !finished(op.Status.State) {
				return []string{string(op.Spec.Workspace)}
			}
			return nil
		})
	if err != nil {
		return fmt.Errorf("index operations by workspace: %w", err)
	}
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), homes: homes}
	return builder.ControllerManagedBy(mgr).
		Named("workspaceoperation").
		For(&berth.WorkspaceOperation{}).
		Watches(&berth.Workspace{}, handler.EnqueueRequestsFromMapFunc(r.operationsOn)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

func finished(state berth.OperationState) bool {
	return state == berth.OperationSucceeded || state == berth.OperationFailed
}

type reconciler struct {
	client client.Client
	live   client.Reader
	homes  *home.Homes
}

func (r *reconciler) operationsOn(ctx context.Context, ws client.Object) []reconcile.Request {
	operations, err := RequestsOn(ctx, r.client, ws)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot wake a workspace's operations")
	}
	requests := make([]reconcile.Request, len(operations))
	for i := range operations {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&operations[i])
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, op *berth.WorkspaceOperation) (reconcile.Result, error) {
	if finished(op.Status.State) {
		return r.expire(ctx, op)
	}
	before := op.Status
	next, err := r.observe(ctx, r.client, op)
	if err == nil && finished(next.state) {
		// An end is final, and the cache may be older than the request.
		next, err = r.observe(ctx, r.live, op)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	op.Status.State, op.Status.StateMessage = next.state, next.message
	switch {
	case finished(next.state):
		op.Status.CompletionTime = new(metav1.Now())
	case op.Status != before:
	case op.Spec.Type == berth.OperationClone:
		return reconcile.Result{RequeueAfter: creationCheck}, nil
	default:
		return reconcile.Result{}, nil
	}
	if err := r.client.Status().Update(ctx, op); !settled(err) {
		return reconcile.Result{}, fmt.Errorf("write the operation's status: %w", err)
	}
	return reconcile.Result{}, nil
}

// observe may also fill in the snapshot of the operation's status.
func (r *reconciler) observe(ctx context.Context, c client.Reader, op *berth.WorkspaceOperation) (progress, error) {
	ws, err := getWorkspace(ctx, c, client.ObjectKey{Namespace: op.Namespace, Name: string(op.Spec.Workspace)})
	switch missing := absence(op.Spec.Workspace, ws); {
	case err != nil:
		return progress{}, err
	case op.Spec.Type == berth.OperationClone:
		return r.clone(ctx, op, ws)
	case op.Spec.Type == berth.OperationUndelete:
		return r.undelete(ctx, op)
	case op.Spec.Type == berth.OperationRestart:
		return restartProgress(op.Spec, ws), nil
	case missing != (progress{}):
		return missing, nil
	case op.Spec.Type == berth.OperationMove:
		return moveProgress(op, ws), nil
	case !ws.Spec.Storage.Async():
		return report(berth.OperationFailed, "Workspace %q has no snapshots, as its storage.type is not Async.", ws.Name), nil
	case op.Spec.Type == berth.OperationRestore:
		refusal, err := r.choose(ctx, op, ws, op.Spec.Restore.Snapshot)
		return cmp.Or(refusal, restoreProgress(op, ws)), err
	default:
		return snapshotProgress(op, ws), nil
	}
}

// getWorkspace returns nil if there is none.
func getWorkspace(ctx context.Context, c client.Reader, key client.ObjectKey) (*berth.Workspace, error) {
	var ws berth.Workspace
	if err := c.Get(ctx, key, &ws); err != nil {
		return nil, client.IgnoreNotFound(fmt.Errorf("read workspace %q: %w", key.Name, err))
	}
	return &ws, nil
}

func (r *reconciler) expire(ctx context.Context, op *berth.WorkspaceOperation) (reconcile.Result, error) {
	ended := op.CreationTimestamp
	if op.Status.CompletionTime != nil {
		ended = *op.Status.CompletionTime
	}
	if left := time.Until(ended.Add(retention)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	if err := r.client.Delete(ctx, op, client.Preconditions{UID: &op.UID}); !settled(err) {
		return reconcile.Result{}, fmt.Errorf("remove the ended operation: %w", err)
	}
	return reconcile.Result{}, nil
}

// settled reports whether a write needs no retry: it was made, or the watch will bring what prevented it.
func settled(err error) bool {
	return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
}
