package quota

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// figuresDelay gathers changes, so that a busy namespace costs few writes.
	figuresDelay    = 2 * time.Second
	maxSummaryBytes = 1024
)

// reconciler's requests are names of namespaces.
type reconciler struct {
	client client.Client
	ledger *scheduler.Ledger
}

// Setup adds the controller that keeps each WorkspaceQuota's status.
func Setup(mgr manager.Manager, ledger *scheduler.Ledger) error {
	namespaceOf := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, quota client.Object) []string { return []string{quota.GetNamespace()} })
	return builder.TypedControllerManagedBy[string](mgr).
		Named("workspacequota").
		Watches(&berth.WorkspaceQuota{}, namespaceOf, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(wake.Source(func(_ context.Context, queue wake.Queue[string]) {
			ledger.SubscribeUsage(func(namespace string, _ scheduler.Change) { queue.AddAfter(namespace, figuresDelay) })
		})).
		WithOptions(controller.TypedOptions[string]{RateLimiter: operator.RetryLimiter[string]()}).
		Complete(&reconciler{mgr.GetClient(), ledger})
}

func (r *reconciler) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	quotas, err := In(ctx, r.client, namespace)
	if err := cmp.Or(err, r.ledger.Restore(ctx, r.client)); err != nil || len(quotas) == 0 {
		return reconcile.Result{}, err
	}
	usage := r.ledger.Usage(namespace)
	for i := range quotas {
		next := status(&quotas[i], usage)
		if equality.Semantic.DeepEqual(quotas[i].Status, next) {
			continue
		}
		quota := quotas[i].DeepCopy()
		quota.Status = next
		if err := r.client.Status().Update(ctx, quota); apierrors.IsConflict(err) {
			return reconcile.Result{RequeueAfter: figuresDelay}, nil
		} else if client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, fmt.Errorf("writing the status of quota %q: %w", quota.Name, err)
		}
	}
	return reconcile.Result{}, nil
}

func status(quota *berth.WorkspaceQuota, usage scheduler.Usage) berth.WorkspaceQuotaStatus {
	next := berth.WorkspaceQuotaStatus{ObservedGeneration: quota.Generation, Used: usage.Total.DeepCopy(), Waiting: usage.Waiting}
	if len(quota.Spec.PerOwner) > 0 {
		for i := range min(len(usage.Owners), berth.MaxListedOwners) {
			next.Owners = append(next.Owners, *usage.Owners[i].DeepCopy())
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Total)) {
		parts = append(parts, fmt.Sprintf("%s %s/%s", name, new(usage.Total[name]), new(quota.Spec.Total[name])))
	}
	next.Summary = operator.Truncate(strings.Join(parts, ", "), maxSummaryBytes)
	return next
}
