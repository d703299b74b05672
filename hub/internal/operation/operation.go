// Package operation follows each WorkspaceOperation to its end, and removes it some time later.
//
// It never acts on a member. The workspace's controller asks [PodsToReplace] what to put in the
// assignment, and this package reads the outcome from the workspace's status.
package operation

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	unfinishedByWorkspace = "operation.unfinishedByWorkspace"
	// retention is how long an operation is kept after it ends.
	retention = time.Hour
)

// Setup adds the WorkspaceOperation controller, and the index that [PodsToReplace] needs.
func Setup(mgr manager.Manager) error {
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
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	return builder.ControllerManagedBy(mgr).
		Named("workspaceoperation").
		For(&berth.WorkspaceOperation{}).
		Watches(&berth.Workspace{}, handler.EnqueueRequestsFromMapFunc(r.operationsOn)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

// PodsToReplace returns the UID of the workspace's present pod if an unfinished Restart names it, and
// otherwise nothing. c must read from the cache of the manager that was given to [Setup].
func PodsToReplace(ctx context.Context, c client.Reader, ws *berth.Workspace) ([]types.UID, error) {
	pod := ws.Status.PodTemplatePod.UID
	if pod == "" {
		return nil, nil
	}
	operations, err := unfinished(ctx, c, ws)
	if err != nil {
		return nil, err
	}
	for i := range operations {
		if request := operations[i].Spec; request.Type == berth.OperationRestart && request.PodUID == pod {
			return []types.UID{pod}, nil
		}
	}
	return nil, nil
}

// unfinished returns the cache's own copies, which are read-only.
func unfinished(ctx context.Context, c client.Reader, ws client.Object) ([]berth.WorkspaceOperation, error) {
	var list berth.WorkspaceOperationList
	err := c.List(ctx, &list, client.InNamespace(ws.GetNamespace()),
		client.MatchingFields{unfinishedByWorkspace: ws.GetName()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("list the operations on workspace %s: %w", client.ObjectKeyFromObject(ws), err)
	}
	return list.Items, nil
}

func finished(state berth.OperationState) bool {
	return state == berth.OperationSucceeded || state == berth.OperationFailed
}

type reconciler struct {
	client client.Client
	live   client.Reader
}

func (r *reconciler) operationsOn(ctx context.Context, ws client.Object) []reconcile.Request {
	operations, err := unfinished(ctx, r.client, ws)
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
	next, err := observe(ctx, r.client, op)
	if err == nil && finished(next.state) {
		// An end is final, and the cache may be older than the request.
		next, err = observe(ctx, r.live, op)
	}
	if err != nil || next == (progress{op.Status.State, op.Status.StateMessage}) {
		return reconcile.Result{}, err
	}
	op.Status = berth.WorkspaceOperationStatus{State: next.state, StateMessage: next.message}
	if finished(next.state) {
		op.Status.CompletionTime = new(metav1.Now())
	}
	if err := r.client.Status().Update(ctx, op); !settled(err) {
		return reconcile.Result{}, fmt.Errorf("write the operation's status: %w", err)
	}
	return reconcile.Result{}, nil
}

func observe(ctx context.Context, c client.Reader, op *berth.WorkspaceOperation) (progress, error) {
	ws := &berth.Workspace{}
	err := c.Get(ctx, client.ObjectKey{Namespace: op.Namespace, Name: string(op.Spec.Workspace)}, ws)
	if apierrors.IsNotFound(err) {
		ws = nil
	} else if err != nil {
		return progress{}, fmt.Errorf("read workspace %q: %w", op.Spec.Workspace, err)
	}
	return restartProgress(op.Spec, ws), nil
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
