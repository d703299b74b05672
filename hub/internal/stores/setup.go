package stores

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// gatherDelay merges the changes of a whole fleet into one pass.
const gatherDelay = 100 * time.Millisecond

// Config is what the controllers work with.
type Config struct {
	Exchange *delivery.Exchange
	Events   *eventlog.Recorder
	Secrets  *Secrets
	// CountHomes returns how many the hub's snapshot store holds.
	CountHomes func(context.Context) (int, error)
}

type reconciler struct {
	Config

	client client.Client
	sent   ledger
}

// Setup adds the controllers of StorageClusters and StorageGateways. There are few of either, so any change
// that could bear on one wakes them all.
func Setup(mgr manager.Manager, config Config) error {
	r := &reconciler{Config: config, client: mgr.GetClient()}
	build := func(object client.Object, kind link.Kind, pass func(context.Context, *Catalog, string) (time.Duration, error)) error {
		wakeAll := func(ctx context.Context, queue wake.Queue[reconcile.Request]) {
			for _, name := range r.names(ctx, kind) {
				queue.AddAfter(request(name), gatherDelay)
			}
		}
		all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
			for _, name := range r.names(ctx, kind) {
				requests = append(requests, request(name))
			}
			return requests
		})
		ownSecrets := predicate.NewPredicateFuncs(func(secret client.Object) bool { return secret.GetNamespace() == config.Secrets.Namespace })
		return builder.ControllerManagedBy(mgr).
			For(object).
			Watches(&berth.StorageCluster{}, all).
			Watches(&berth.StorageGateway{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Watches(&berth.MemberCluster{}, all, builder.WithPredicates(predicate.GenerationChangedPredicate{}, wake.NotAtStart())).
			WatchesMetadata(&corev1.Secret{}, all, builder.WithPredicates(ownSecrets, wake.NotAtStart())).
			WatchesRawSource(wake.Source(func(ctx context.Context, queue wake.Queue[reconcile.Request]) {
				config.Exchange.Subscribe(kind, func(_ string, key link.Key) { queue.Add(request(key.Name)) })
				config.Exchange.SubscribeHealth(func(string) { go wakeAll(ctx, queue) }) // the cache blocks until it has synced
			})).
			WithOptions(controller.Options{RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
			Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				catalog, err := ReadCatalog(ctx, r.client)
				if err != nil {
					return reconcile.Result{}, err
				}
				again, err := pass(ctx, catalog, req.Name)
				if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
					err = nil // the change that got there first wakes us again
				}
				if err != nil {
					return reconcile.Result{}, err
				}
				return reconcile.Result{RequeueAfter: again}, nil
			}))
	}
	return errors.Join(
		build(&berth.StorageCluster{}, link.KindStorageCluster, r.reconcileCluster),
		build(&berth.StorageGateway{}, link.KindStorageGateway, r.reconcileGateway))
}

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

func (r *reconciler) names(ctx context.Context, kind link.Kind) (names []string) {
	catalog, err := ReadCatalog(ctx, r.client)
	if err != nil {
		return nil // only at shutdown
	}
	if kind == link.KindStorageCluster {
		for i := range catalog.Clusters {
			names = append(names, catalog.Clusters[i].Name)
		}
		return names
	}
	for i := range catalog.Gateways {
		names = append(names, catalog.Gateways[i].Name)
	}
	return names
}
