// Package member keeps each MemberCluster: it admits the joined identity to the link, shows health,
// capacity and orphans in status, and lets a member go when nothing is placed on it.
package member

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/join"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

type reconciler struct {
	client     client.Client
	live       client.Reader
	events     *eventlog.Recorder
	registry   *join.Registry
	exchange   *delivery.Exchange
	ledger     *scheduler.Ledger
	homes      *home.Homes
	workspaces cached.Workspaces
	recounts   recounts
	removals   removals
}

type queue = wake.Queue[reconcile.Request]

// Config is what the controller works with.
type Config struct {
	Workspaces cached.Workspaces
	Registry   *join.Registry
	Exchange   *delivery.Exchange
	Ledger     *scheduler.Ledger
	Homes      *home.Homes
	Events     *eventlog.Recorder
}

// Setup adds the MemberCluster controller.
func Setup(mgr manager.Manager, config Config) error {
	exchange, ledger := config.Exchange, config.Ledger
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), events: config.Events, workspaces: config.Workspaces,
		registry: config.Registry, homes: config.Homes, exchange: exchange, ledger: ledger,
	}
	recount := func(ws client.Object, q queue) {
		for _, name := range cached.MembersOf(ws) {
			r.recounts.add(q, name)
		}
	}
	return builder.ControllerManagedBy(mgr).
		// Waking on its own status would rewrite a busy member's figures as fast as they change.
		For(&berth.MemberCluster{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.boundBy)).
		Watches(&berth.Workspace{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { recount(e.Object, q) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
				recount(e.ObjectOld, q)
				recount(e.ObjectNew, q)
			},
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { recount(e.Object, q) },
		}).
		Watches(&berth.StorageCluster{}, handler.EnqueueRequestsFromMapFunc(runBy), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(wake.Source(func(_ context.Context, q queue) {
			exchange.SubscribeHealth(func(name string) { q.Add(request(name)) })
			exchange.Subscribe(link.KindWorkspace, func(name string, _ link.Key) { r.recounts.add(q, name) })
			ledger.Subscribe(func(name string, _ scheduler.Change) { r.recounts.add(q, name) })
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(r)
}

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

func runBy(_ context.Context, object client.Object) []reconcile.Request {
	store, _ := object.(*berth.StorageCluster)
	return []reconcile.Request{request(store.Spec.Member)}
}

// storesOn names the StorageClusters that a member which is leaving still runs.
func (r *reconciler) storesOn(ctx context.Context, cluster *berth.MemberCluster) (names []string, err error) {
	if cluster.DeletionTimestamp.IsZero() {
		return nil, nil
	}
	var all berth.StorageClusterList
	if err := r.client.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing StorageClusters: %w", err)
	}
	for i := range all.Items {
		if all.Items[i].Spec.Member == cluster.Name {
			names = append(names, all.Items[i].Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (r *reconciler) boundBy(_ context.Context, secret client.Object) []reconcile.Request {
	if name, isBinding := r.registry.MemberOf(secret); isBinding {
		return []reconcile.Request{request(name)}
	}
	return nil
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.recounts.begin(req.Name)
	var cluster berth.MemberCluster
	err := r.client.Get(ctx, req.NamespacedName, &cluster)
	switch {
	case apierrors.IsNotFound(err):
		r.exchange.Expel(req.Name)
		r.removals.Delete(req.Name)
		return reconcile.Result{}, nil
	case err == nil:
		err = r.reconcile(ctx, &cluster)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
	}
	return reconcile.Result{}, err
}

func (r *reconciler) reconcile(ctx context.Context, cluster *berth.MemberCluster) error {
	binding, err := r.registry.Binding(ctx, cluster.Name)
	if err != nil {
		return fmt.Errorf("reading the binding: %w", err)
	}
	r.exchange.Admit(cluster.Name, delivery.Identity(binding))
	if err := r.ledger.Restore(ctx, r.client); err != nil {
		return err
	}
	placed := r.workspaces.On(cluster.Name)
	stores, err := r.storesOn(ctx, cluster)
	if err != nil {
		return err
	}

	if cluster.DeletionTimestamp.IsZero() {
		if err := operator.SetFinalizer(ctx, r.client, cluster, berth.FinalizerMember, true); err != nil {
			return err
		}
	} else if len(placed)+len(stores) == 0 || cluster.Annotations[berth.AnnotationAbandon] == "true" {
		return r.release(ctx, cluster)
	}
	orphans := unknownCopies(placed, r.exchange.Reports(cluster.Name, link.KindWorkspace))
	return errors.Join(r.removeOrphans(ctx, cluster, orphans), r.writeStatus(ctx, cluster, nextStatus(cluster, facts{
		clusterID: binding.ClusterID,
		health:    r.exchange.Health(cluster.Name),
		capacity:  r.ledger.Capacity(cluster.Name),
		placed:    placed,
		stores:    stores,
		orphans:   orphans,
		now:       metav1.Now(),
	})))
}

func (r *reconciler) release(ctx context.Context, cluster *berth.MemberCluster) error {
	// The cache may still show a member that is gone, whose name has been offered again since.
	var current berth.MemberCluster
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(cluster), &current); err != nil || current.UID != cluster.UID {
		return err
	}
	if err := r.registry.Unbind(ctx, cluster.Name); err != nil {
		return err
	}
	return operator.SetFinalizer(ctx, r.client, cluster, berth.FinalizerMember, false)
}

func (r *reconciler) writeStatus(ctx context.Context, cluster *berth.MemberCluster, next berth.MemberClusterStatus) error {
	if equality.Semantic.DeepEqual(cluster.Status, next) {
		return nil
	}
	before := cluster.Status.Conditions
	cluster.Status = next
	if err := r.client.Status().Update(ctx, cluster); err != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	for _, condition := range next.Conditions {
		old := meta.FindStatusCondition(before, condition.Type)
		if (old == nil && condition.Reason != berth.ReasonClockSkewed) || (old != nil && old.Reason == condition.Reason) {
			continue
		}
		severity := corev1.EventTypeWarning
		if condition.Status == metav1.ConditionTrue {
			severity = corev1.EventTypeNormal
		}
		r.events.Record(cluster, severity, condition.Reason, "Observe", condition.Message)
	}
	return nil
}
