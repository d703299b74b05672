package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/operator"
)

// Patch cordons or opens a member, and sets its drain or, with nil, ends it.
func Patch(cordoned bool, drain *berth.MemberDrain) client.Patch {
	settings, err := json.Marshal(drain)
	utilruntime.Must(err) // it holds only plain values
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t,"drain":%s}}`, cordoned, settings))
}

// Begin drains a member afresh: with none of an earlier drain's settings, and another try for those that failed.
func Begin(ctx context.Context, c client.Writer, member *berth.MemberCluster, drain berth.MemberDrain) error {
	if err := c.Patch(ctx, member, Patch(true, nil)); err != nil {
		return err
	}
	return c.Patch(ctx, member, Patch(true, &drain))
}

// Setup adds the controller. Its requests are members, and onMember selects a member's workspaces in the cache.
func Setup(mgr manager.Manager, onMember func(name string) client.ListOption) error {
	moved := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, _ := e.ObjectOld.(*berth.Workspace)
		is, _ := e.ObjectNew.(*berth.Workspace)
		return was.Status.Cluster != is.Status.Cluster || was.Status.Move.UnderWay() != is.Status.Move.UnderWay()
	}}
	return builder.ControllerManagedBy(mgr).Named("drain").
		For(&berth.MemberCluster{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&berth.WorkspaceOperation{}, handler.EnqueueRequestsFromMapFunc(drainedBy)).
		Watches(&berth.Workspace{}, handler.EnqueueRequestsFromMapFunc(holders), builder.WithPredicates(moved, wake.NotAtStart())).
		WithOptions(controller.Options{RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(&reconciler{mgr.GetClient(), onMember})
}

func drainedBy(_ context.Context, op client.Object) []reconcile.Request {
	if member := op.GetLabels()[berth.LabelDrain]; member != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: member}}}
	}
	return nil
}

func holders(_ context.Context, object client.Object) (requests []reconcile.Request) {
	ws, _ := object.(*berth.Workspace)
	for _, placement := range ws.Status.Placements {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: placement.Cluster}})
	}
	return requests
}

type reconciler struct {
	client   client.Client
	onMember func(string) client.ListOption
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var member berth.MemberCluster
	if err := r.client.Get(ctx, request.NamespacedName, &member, client.UnsafeDisableDeepCopy); err != nil || member.Spec.Drain == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	progress, err := Observe(ctx, r.client, &member, r.onMember(member.Name), client.UnsafeDisableDeepCopy)
	if err != nil {
		return reconcile.Result{}, err
	}
	// While the cache lacks a move that was just asked for, the same workspace is first in line again.
	turns := min(max(0, int(member.Spec.Drain.Parallel)-len(progress.Moving)), len(progress.Waiting))
	for _, ws := range progress.Waiting[:turns] {
		if refusal := client.IgnoreAlreadyExists(r.client.Create(ctx, moveFor(&member, ws))); refusal != nil {
			err = errors.Join(err, fmt.Errorf("asking to move %s: %w", client.ObjectKeyFromObject(ws), refusal))
		}
	}
	return reconcile.Result{}, err
}

// Observe reads what [Survey] needs. The options may narrow the list of workspaces.
func Observe(ctx context.Context, c client.Reader, member *berth.MemberCluster, options ...client.ListOption) (Progress, error) {
	var workspaces berth.WorkspaceList
	var operations berth.WorkspaceOperationList
	if err := errors.Join(c.List(ctx, &operations, Operations(member.Name)), c.List(ctx, &workspaces, options...)); err != nil {
		return Progress{}, fmt.Errorf("listing the workspaces of %s and their moves: %w", member.Name, err)
	}
	return Survey(member, workspaces.Items, operations.Items), nil
}
