// Package storage is the hub's side of a LocalStorage. It hands each to the members
// that it selects, and gathers what they say of it.
package storage

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

type reconciler struct {
	client   client.Client
	events   *eventlog.Recorder
	exchange *delivery.Exchange

	mu sync.Mutex
	// ordered lists the members that each LocalStorage has an order out for.
	ordered map[string]map[string]link.Item
}

// Setup adds the LocalStorage controller.
func Setup(mgr manager.Manager, exchange *delivery.Exchange, events *eventlog.Recorder) error {
	r := &reconciler{client: mgr.GetClient(), events: events, exchange: exchange, ordered: map[string]map[string]link.Item{}}
	return builder.ControllerManagedBy(mgr).
		For(&berth.LocalStorage{}).
		Watches(&berth.MemberCluster{},
			handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return r.all() }),
			builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		WatchesRawSource(wake.Source(func(_ context.Context, queue wake.Queue[reconcile.Request]) {
			exchange.Subscribe(link.KindLocalStorage, func(_ string, key link.Key) { queue.AddAfter(request(key.Name), gatherDelay) })
			exchange.SubscribeHealth(func(string) {
				for _, each := range r.all() {
					queue.AddAfter(each, gatherDelay)
				}
			})
		})).
		WithOptions(controller.Options{RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(r)
}

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

// all returns every LocalStorage that has been seen. Those that have not are in the queue anyway.
func (r *reconciler) all() []reconcile.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := make([]reconcile.Request, 0, len(r.ordered))
	for name := range r.ordered {
		requests = append(requests, request(name))
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var storage berth.LocalStorage
	err := r.client.Get(ctx, req.NamespacedName, &storage)
	if apierrors.IsNotFound(err) {
		r.order(req.Name, nil)
		return reconcile.Result{}, nil
	} else if err == nil {
		err = r.reconcile(ctx, &storage)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = nil // the change that got there first wakes us again
	}
	return reconcile.Result{}, err
}

func (r *reconciler) reconcile(ctx context.Context, storage *berth.LocalStorage) error {
	deleting := !storage.DeletionTimestamp.IsZero()
	if !deleting {
		if err := operator.SetFinalizer(ctx, r.client, storage, berth.FinalizerLocalStorage, true); err != nil {
			return err
		}
	}
	r.track(storage.Name)
	var clusters berth.MemberClusterList
	if err := r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing members: %w", err)
	}
	sites := make([]site, len(clusters.Items))
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		sites[i] = site{cluster, member.State(cluster, r.exchange.Health(cluster.Name)), r.exchange.View(cluster.Name, keyOf(storage.Name))}
	}
	next, orders, err := decide(storage, sites, metav1.Now())
	if err != nil {
		return err
	}
	if deleting && len(next.Members) == 0 {
		return operator.SetFinalizer(ctx, r.client, storage, berth.FinalizerLocalStorage, false)
	}
	// A member is recorded before it is sent anything, so that a restarted hub knows where to remove it.
	if err := r.writeStatus(ctx, storage, next); err != nil {
		return err
	}
	r.order(storage.Name, orders)
	return nil
}

func (r *reconciler) writeStatus(ctx context.Context, storage *berth.LocalStorage, next berth.LocalStorageStatus) error {
	before := storage.Status
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	storage.Status = next
	if err := r.client.Status().Update(ctx, storage); err != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	for _, now := range next.Members {
		if was, _ := entryFor(&before, now.Cluster); was.State != now.State || was.Reason != now.Reason {
			severity := corev1.EventTypeNormal
			if now.State == berth.LocalStorageFailed || now.State == berth.LocalStorageUnknown {
				severity = corev1.EventTypeWarning
			}
			r.events.Record(storage, severity, string(now.State), "Observe", now.Cluster+": "+now.Message)
		}
	}
	return nil
}

func (r *reconciler) track(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ordered[name] == nil {
		r.ordered[name] = map[string]link.Item{}
	}
}

// order replaces a LocalStorage's orders. With nil it is forgotten, and members keep what they have.
func (r *reconciler) order(name string, orders map[string]link.Item) {
	r.mu.Lock()
	previous := r.ordered[name]
	if r.ordered[name] = orders; orders == nil {
		delete(r.ordered, name)
	}
	r.mu.Unlock()
	for memberName := range previous {
		if _, still := orders[memberName]; !still {
			r.exchange.Forget(memberName, keyOf(name))
		}
	}
	for memberName, item := range orders {
		r.exchange.Put(memberName, item)
	}
}
