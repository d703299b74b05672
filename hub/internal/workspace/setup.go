package workspace

import (
	"context"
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
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/idle"
	"github.com/berth-project/berth/hub/internal/metrics"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const workers = 16

// Config is what the controller works with.
type Config struct {
	Workspaces cached.Workspaces
	Origins    origin.Layout
	Exchange   *delivery.Exchange
	Ledger     *scheduler.Ledger
	Idle       *idle.Monitor
	Homes      *home.Homes
	Events     *eventlog.Recorder
	Registry   prometheus.Registerer
}

// Setup adds the Workspace controller. It needs the index of package operation.
func Setup(mgr manager.Manager, config Config) (Explainer, error) {
	r := &reconciler{
		client:       mgr.GetClient(),
		live:         mgr.GetAPIReader(),
		workspaces:   config.Workspaces,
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
		Watches(&berth.WorkspaceKind{}, enqueueAll(r.workspaces.OfKind), specOrLabels).
		Watches(&berth.MemberCluster{}, enqueueAll(r.workspaces.On), specOrLabels).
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
		for _, request := range requestsFor(r.workspaces.On(name)) {
			queue.Add(request)
		}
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

func (r *reconciler) limitedBy(_ context.Context, quota client.Object) []reconcile.Request {
	return requestsFor(r.workspaces.In(quota.GetNamespace()))
}

// enqueueAll wakes the workspaces that find returns for an object's name.
func enqueueAll(find func(name string) []*berth.Workspace) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return requestsFor(find(object.GetName()))
	})
}

func requestsFor(workspaces []*berth.Workspace) []reconcile.Request {
	requests := make([]reconcile.Request, len(workspaces))
	for i, ws := range workspaces {
		requests[i].NamespacedName = client.ObjectKeyFromObject(ws)
	}
	return requests
}

func operated(_ context.Context, object client.Object) []reconcile.Request {
	operation, _ := object.(*berth.WorkspaceOperation)
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: operation.Namespace, Name: string(operation.Spec.Workspace)}}}
}
