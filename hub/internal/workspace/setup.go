package workspace

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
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
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/idle"
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/hub/internal/metrics"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	indexByKind = "workspace.kind"
	workers     = 16
)

// Config is what the controller works with.
type Config struct {
	Origins  origin.Layout
	Exchange *delivery.Exchange
	Ledger   *scheduler.Ledger
	Idle     *idle.Monitor
	Homes    *home.Homes
	Events   *eventlog.Recorder
	Registry prometheus.Registerer
}

// Setup adds the Workspace controller. It needs the indexes of packages member and operation.
func Setup(ctx context.Context, mgr manager.Manager, config Config) (Explainer, error) {
	err := mgr.GetFieldIndexer().IndexField(ctx, &berth.Workspace{}, indexByKind, func(object client.Object) []string {
		ws, _ := object.(*berth.Workspace)
		return []string{string(ws.Spec.Kind)}
	})
	if err != nil {
		return nil, fmt.Errorf("indexing workspaces by kind: %w", err)
	}
	r := &reconciler{
		client:       mgr.GetClient(),
		live:         mgr.GetAPIReader(),
		homes:        config.Homes,
		events:       config.Events,
		origins:      config.Origins,
		exchange:     config.Exchange,
		ledger:       config.Ledger,
		idle:         config.Idle,
		commitments:  newCommitments(config.Exchange, config.Ledger),
		roster:       &roster{client: mgr.GetClient(), exchange: config.Exchange, ledger: config.Ledger},
		fleetChanged: make(chan struct{}, 1),
		lined:        newWaitingRoom(10 * time.Millisecond),
		placements: promauto.With(config.Registry).NewHistogram(prometheus.HistogramOpts{
			Name: "berth_hub_placement_seconds", Help: "Time to choose a member and a node for a workspace, or to find that there is none.",
			Buckets: prometheus.ExponentialBuckets(25e-6, 1.25, 40),
		}),
		starts:         metrics.NewStarts(config.Registry),
		waiting:        newWaitingRoom(time.Millisecond),
		progressBudget: rate.NewLimiter(progressPerSecond, progressPerSecond),
	}
	notOwnWrite := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !r.commitments.isOwnWrite(e.ObjectNew) }}
	callWaiting := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		r.callWaiting()
		return nil
	})
	onFleetChange := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		r.noteFleetChange()
		return nil
	})
	specOrLabels := builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}), wake.NotAtStart())
	return r.explain, builder.ControllerManagedBy(mgr).
		For(&berth.Workspace{}, builder.WithPredicates(notOwnWrite)).
		Watches(&berth.WorkspaceKind{}, r.enqueueIndexed(indexByKind), specOrLabels).
		Watches(&berth.MemberCluster{}, r.enqueueIndexed(member.IndexWorkspacesByMember), specOrLabels).
		Watches(&berth.WorkspaceOperation{}, handler.EnqueueRequestsFromMapFunc(operated)).
		Watches(&berth.WorkspaceQuota{}, handler.EnqueueRequestsFromMapFunc(r.limitedBy), specOrLabels).
		Watches(&berth.MemberCluster{}, onFleetChange, builder.WithPredicates(predicate.Funcs{UpdateFunc: changesRoster})).
		Watches(&berth.StorageCluster{}, callWaiting, builder.WithPredicates(dependency.OffersChanged())).
		Watches(&berth.StorageGateway{}, callWaiting, builder.WithPredicates(dependency.OffersChanged())).
		Watches(&corev1.Namespace{}, callWaiting).
		Watches(&corev1.PersistentVolumeClaim{}, callWaiting).
		WatchesRawSource(wake.Source(r.subscribe)).
		WatchesRawSource(config.Idle.Outdated()).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(r)
}

func (r *reconciler) subscribe(ctx context.Context, queue wake.Queue[reconcile.Request]) {
	r.exchange.Subscribe(link.KindWorkspace, func(_ string, key link.Key) {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: key.Namespace, Name: key.Name}})
	})
	r.homes.Subscribe(func(key client.ObjectKey) { queue.Add(reconcile.Request{NamespacedName: key}) })
	r.exchange.Subscribe(link.KindClaim, func(string, link.Key) { r.callWaiting() })
	r.exchange.SubscribeHealth(func(name string) {
		r.noteFleetChange()
		go func() { // the cache blocks until it has synced
			for _, request := range r.indexed(ctx, member.IndexWorkspacesByMember, name) {
				queue.Add(request)
			}
		}()
	})
	onChange := func(_ string, change scheduler.Change) {
		if change == scheduler.RoomMayBeFree {
			r.callWaiting()
		}
	}
	r.ledger.Subscribe(onChange)
	r.ledger.SubscribeUsage(onChange)
	r.noteFleetChange() // an explanation may have read the roster before anything kept it up to date
	go r.waiting.serve(ctx, queue)
	go r.lined.serve(ctx, queue)
	go r.serveLine(ctx, queue)
}

func (r *reconciler) callWaiting() {
	r.waiting.call()
	r.lined.call()
}

func (r *reconciler) noteFleetChange() {
	r.roster.outdate()
	ring(r.fleetChanged)
	r.callWaiting()
}

func (r *reconciler) limitedBy(ctx context.Context, quota client.Object) []reconcile.Request {
	return r.listed(ctx, client.InNamespace(quota.GetNamespace()))
}

func (r *reconciler) enqueueIndexed(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return r.indexed(ctx, index, object.GetName())
	})
}

func (r *reconciler) indexed(ctx context.Context, index, value string) []reconcile.Request {
	return r.listed(ctx, client.MatchingFields{index: value})
}

func (r *reconciler) listed(ctx context.Context, which client.ListOption) []reconcile.Request {
	var workspaces berth.WorkspaceList
	_ = r.client.List(ctx, &workspaces, which, client.UnsafeDisableDeepCopy) // fails only at shutdown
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
