package workspace

import (
	"context"
	"fmt"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/idle"
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	indexByKind = "workspace.kind"
	workers     = 16
)

// Setup adds the Workspace controller. It needs the indexes of packages member and operation.
func Setup(ctx context.Context, mgr manager.Manager, origins origin.Layout, exchange *delivery.Exchange, ledger *scheduler.Ledger, monitor *idle.Monitor,
	homes *home.Homes,
) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &berth.Workspace{}, indexByKind, func(object client.Object) []string {
		ws, _ := object.(*berth.Workspace)
		return []string{string(ws.Spec.Kind)}
	})
	if err != nil {
		return fmt.Errorf("indexing workspaces by kind: %w", err)
	}
	r := &reconciler{
		client:         mgr.GetClient(),
		live:           mgr.GetAPIReader(),
		homes:          homes,
		events:         mgr.GetEventRecorder("berth-hub"),
		origins:        origins,
		exchange:       exchange,
		ledger:         ledger,
		idle:           monitor,
		commitments:    newCommitments(exchange, ledger),
		waiting:        newWaitingRoom(),
		progressBudget: rate.NewLimiter(progressPerSecond, progressPerSecond),
	}
	notOwnWrite := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !r.commitments.isOwnWrite(e.ObjectNew) }}
	callWaiting := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		r.waiting.call()
		return nil
	})
	specOrLabels := builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	return builder.ControllerManagedBy(mgr).
		For(&berth.Workspace{}, builder.WithPredicates(notOwnWrite)).
		Watches(&berth.WorkspaceKind{}, r.enqueueIndexed(indexByKind), specOrLabels).
		Watches(&berth.MemberCluster{}, r.enqueueIndexed(member.IndexWorkspacesByMember), specOrLabels).
		Watches(&berth.WorkspaceOperation{}, handler.EnqueueRequestsFromMapFunc(operated)).
		Watches(&berth.MemberCluster{}, callWaiting, specOrLabels).
		Watches(&corev1.Namespace{}, callWaiting).
		Watches(&corev1.PersistentVolumeClaim{}, callWaiting).
		WatchesRawSource(wake.Source(r.subscribe)).
		WatchesRawSource(monitor.Outdated()).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(r)
}

func (r *reconciler) subscribe(ctx context.Context, queue wake.Queue[reconcile.Request]) {
	r.exchange.Subscribe(link.KindWorkspace, func(_ string, key link.Key) {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: key.Namespace, Name: key.Name}})
	})
	r.homes.Subscribe(func(key client.ObjectKey) { queue.Add(reconcile.Request{NamespacedName: key}) })
	r.exchange.Subscribe(link.KindClaim, func(string, link.Key) { r.waiting.call() })
	r.exchange.SubscribeHealth(func(name string) {
		r.waiting.call()
		go func() { // the cache blocks until it has synced
			for _, request := range r.indexed(ctx, member.IndexWorkspacesByMember, name) {
				queue.Add(request)
			}
		}()
	})
	r.ledger.Subscribe(func(_ string, change scheduler.Change) {
		if change == scheduler.RoomMayBeFree {
			r.waiting.call()
		}
	})
	go r.waiting.serve(ctx, queue)
}

func (r *reconciler) enqueueIndexed(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.indexed(ctx, index, object.GetName())
	})
}

func (r *reconciler) indexed(ctx context.Context, index, value string) []reconcile.Request {
	var workspaces berth.WorkspaceList
	_ = r.client.List(ctx, &workspaces, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy) // fails only at shutdown
	requests := make([]reconcile.Request, len(workspaces.Items))
	for i := range workspaces.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&workspaces.Items[i])
	}
	return requests
}

func operated(_ context.Context, object client.Object) []reconcile.Request {
	operation, _ := object.(*berth.WorkspaceOperation)
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: operation.Namespace, Name: string(operation.Spec.Workspace)}}}
}
