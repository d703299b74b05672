package kind

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cached"
)

const (
	kindsByPicture = "kind.kindsByPicture"

	// A change in use is counted after minCountDelay. Each further change before the count adds
	// nothing, and while changes keep coming the delay doubles up to maxCountDelay.
	minCountDelay = 250 * time.Millisecond
	maxCountDelay = 16 * time.Second
)

// Setup adds the controller that keeps each WorkspaceKind's status.
func Setup(mgr manager.Manager, workspaces cached.Workspaces) error {
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &berth.WorkspaceKind{}, kindsByPicture, pictureSources); err != nil {
		return fmt.Errorf("index kinds by picture: %w", err)
	}
	r := &reconciler{client: mgr.GetClient(), workspaces: workspaces}
	return builder.ControllerManagedBy(mgr).
		Named("workspacekind").
		For(&berth.WorkspaceKind{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&berth.Workspace{}, onUseChanged()).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.kindsShowing), builder.OnlyMetadata).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// onUseChanged wakes a kind, after a delay, when a workspace comes, goes or picks another option.
func onUseChanged() handler.EventHandler {
	pacer := &pacer{}
	wake := func(object client.Object, q queue) {
		for _, name := range cached.KindOf(object) {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}, pacer.delay(time.Now()))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { wake(e.Object, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { wake(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			before, wasOK := e.ObjectOld.(*berth.Workspace)
			after, isOK := e.ObjectNew.(*berth.Workspace)
			// The kind is immutable, but a delete and a create that the watch missed arrive as an update.
			if wasOK && isOK && (before.Spec.Kind != after.Spec.Kind || before.Spec.PodTemplate.Options != after.Spec.PodTemplate.Options) {
				wake(before, q)
				wake(after, q)
			}
		},
	}
}

// pacer batches changes into windows, so that a lone change shows at once and a burst costs few
// writes. An informer calls its handler from one goroutine, so it needs no lock.
type pacer struct {
	window time.Duration
	end    time.Time
}

// delay returns the time from now to the end of the present window, which it opens if need be.
func (p *pacer) delay(now time.Time) time.Duration {
	if !now.Before(p.end) {
		if now.Sub(p.end) < min(p.window, time.Second) {
			p.window = min(2*p.window, maxCountDelay)
		} else {
			p.window = minCountDelay
		}
		p.end = now.Add(p.window)
	}
	return p.end.Sub(now)
}

type reconciler struct {
	client     client.Client
	workspaces cached.Workspaces
}

func (r *reconciler) Reconcile(ctx context.Context, k *berth.WorkspaceKind) (reconcile.Result, error) {
	status := usage(k, r.workspaces.OfKind(k.Name))
	var result reconcile.Result
	var iconErr, logoErr error
	status.SpawnerIcon, iconErr = r.picture(ctx, k.Spec.Spawner.Icon)
	status.SpawnerLogo, logoErr = r.picture(ctx, k.Spec.Spawner.Logo)
	if iconErr != nil || logoErr != nil {
		result.RequeueAfter = pictureRetry // the status has the cause
	}
	if equality.Semantic.DeepEqual(k.Status, status) {
		return result, nil
	}
	k.Status = status
	err := r.client.Status().Update(ctx, k)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: minCountDelay}, nil
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("write the kind's status: %w", err)
	}
	return result, nil
}

func (r *reconciler) kindsShowing(ctx context.Context, configMap client.Object) []reconcile.Request {
	var kinds berth.WorkspaceKindList
	source := client.ObjectKeyFromObject(configMap).String()
	if err := r.client.List(ctx, &kinds, client.MatchingFields{kindsByPicture: source}, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the kinds that show a ConfigMap", "configMap", source)
	}
	requests := make([]reconcile.Request, len(kinds.Items))
	for i := range kinds.Items {
		requests[i].Name = kinds.Items[i].Name
	}
	return requests
}

// usage counts a kind's workspaces, in all and by option. Each entry of a menu has a row.
func usage(k *berth.WorkspaceKind, users []*berth.Workspace) berth.WorkspaceKindStatus {
	var total int32
	images, sizes := map[berth.OptionID]int32{}, map[berth.OptionID]int32{}
	for i := range users {
		chosen := Chosen(k, users[i].Spec.PodTemplate.Options)
		images[chosen.ImageConfig]++
		sizes[chosen.PodConfig]++
		total++
	}
	return berth.WorkspaceKindStatus{
		Workspaces:         total,
		PodTemplateOptions: berth.OptionUsage{ImageConfig: rows(Images(k), images), PodConfig: rows(Sizes(k), sizes)},
	}
}

func rows(menu Menu, counts map[berth.OptionID]int32) []berth.OptionCount {
	rows := make([]berth.OptionCount, len(menu.Options))
	for i, option := range menu.Options {
		rows[i] = berth.OptionCount{ID: option.ID, Workspaces: counts[option.ID]}
	}
	return rows
}
