// Package idle pauses workspaces that nobody uses, when their time is up or their room is needed, and those
// that have run for as long as their kind allows.
// A pause is first recorded in status, by package workspace, and made only if it is still due then.
package idle

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	workers         = 4
	maxMessageBytes = 4096
)

// Monitor follows the use of workspaces.
type Monitor struct {
	client    client.Client
	events    *eventlog.Recorder
	exchange  *delivery.Exchange
	ledger    *scheduler.Ledger
	sightings sightings
	// own is this controller's queue, and writer that of the one that writes status, once they have started.
	own, writer atomic.Pointer[wake.Queue[reconcile.Request]]
}

// Setup adds the controller that pauses workspaces.
func Setup(mgr manager.Manager, exchange *delivery.Exchange, ledger *scheduler.Ledger, events *eventlog.Recorder) (*Monitor, error) {
	m := &Monitor{
		client: mgr.GetClient(), events: events, exchange: exchange, ledger: ledger,
		sightings: sightings{bySite: map[site]dated{}},
	}
	// This cannot wait for the controller to start, since ages count from a report's arrival.
	exchange.Subscribe(link.KindActivity, func(member string, key link.Key) {
		m.sightings.note(site{member, key}, exchange.View(member, key).Report, time.Now())
	})
	return m, builder.ControllerManagedBy(mgr).
		Named("idle").
		For(&berth.Workspace{}).
		Watches(&berth.WorkspaceKind{}, handler.EnqueueRequestsFromMapFunc(m.governed), builder.WithPredicates(predicate.GenerationChangedPredicate{}, wake.NotAtStart())).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(m.governed), builder.WithPredicates(predicate.LabelChangedPredicate{}, wake.NotAtStart())).
		WatchesRawSource(wake.Source(m.subscribe)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
		Complete(m)
}

func (m *Monitor) subscribe(_ context.Context, queue wake.Queue[reconcile.Request]) {
	m.own.Store(&queue)
	m.exchange.Subscribe(link.KindActivity, func(_ string, key link.Key) {
		queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: key.Namespace, Name: key.Name}})
	})
}

// Wake has the monitor look at a workspace whose room the scheduler has come to want.
func (m *Monitor) Wake(key client.ObjectKey) {
	if own := m.own.Load(); own != nil {
		(*own).Add(reconcile.Request{NamespacedName: key})
	}
}

// governed returns the workspaces of a kind or a namespace.
func (m *Monitor) governed(ctx context.Context, by client.Object) (requests []reconcile.Request) {
	_, byNamespace := by.(*corev1.Namespace)
	options := []client.ListOption{client.UnsafeDisableDeepCopy}
	if byNamespace {
		options = append(options, client.InNamespace(by.GetName()))
	}
	var workspaces berth.WorkspaceList
	_ = m.client.List(ctx, &workspaces, options...) // fails only at shutdown
	for i := range workspaces.Items {
		if ws := &workspaces.Items[i]; byNamespace || string(ws.Spec.Kind) == by.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(ws)})
		}
	}
	return requests
}

// Outdated wakes the writer of status for each workspace to which [Monitor.Show] has something to add.
func (m *Monitor) Outdated() source.Source {
	return wake.Source(func(_ context.Context, queue wake.Queue[reconcile.Request]) { m.writer.Store(&queue) })
}

// Show fills in the activity of a status that is about to be written, and explains a pause that the hub made.
func (m *Monitor) Show(ctx context.Context, ws *berth.Workspace, status *berth.WorkspaceStatus) {
	status.Activity = decide(m.observe(ctx, ws, status))
	if pause := status.Activity.Pause; pause != nil && status.State == berth.WorkspacePaused && !strings.Contains(status.StateMessage, pause.Message) {
		status.StateMessage = operator.Truncate(status.StateMessage+". "+pause.Message, maxMessageBytes)
	}
}

// observe gives a workspace whose kind or namespace is missing no policy, so it is not paused.
func (m *Monitor) observe(ctx context.Context, ws *berth.Workspace, status *berth.WorkspaceStatus) facts {
	f := facts{workspace: ws, status: status, seen: m.sightings.of(ws, status), now: time.Now()}
	var k berth.WorkspaceKind
	var namespace corev1.Namespace
	if m.client.Get(ctx, client.ObjectKey{Name: string(ws.Spec.Kind)}, &k, client.UnsafeDisableDeepCopy) == nil &&
		m.client.Get(ctx, client.ObjectKey{Name: ws.Namespace}, &namespace, client.UnsafeDisableDeepCopy) == nil {
		f.policy = policyOf(&k, ws, namespace.Labels)
	}
	f.wanted = f.policy.preemptible > 0 && m.ledger.Wanted(status.ID)
	return f
}

// Reconcile implements [reconcile.Reconciler].
func (m *Monitor) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ws := &berth.Workspace{}
	if err := m.client.Get(ctx, request.NamespacedName, ws, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	f := m.observe(ctx, ws, &ws.Status)
	if !ws.Spec.Paused { // else it counts as giving way until its room is released, so that no other is paused in its place
		m.ledger.SetIdle(ws.Status.ID, f.preemptibleSince())
	}
	activity := decide(f)
	if !equality.Semantic.DeepEqual(activity, ws.Status.Activity) {
		if writer := m.writer.Load(); writer != nil {
			(*writer).Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(ws)})
		}
	} else if activity.Pause != nil && !ws.Spec.Paused {
		return reconcile.Result{}, m.pause(ctx, ws.DeepCopy())
	}
	// Reports bring an idle pause about. Only the end of a run needs a timer.
	if f.policy.maxRun == 0 || activity.RunningSince == 0 {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.UnixMilli(activity.RunningSince).Add(f.policy.maxRun).Sub(f.now), 0)}, nil
}

// pause loses to any change since the decision, such as the start of a move. That change wakes it again.
func (m *Monitor) pause(ctx context.Context, ws *berth.Workspace) error {
	why := *ws.Status.Activity.Pause
	patch := client.MergeFromWithOptions(ws.DeepCopy(), client.MergeFromWithOptimisticLock{})
	ws.Spec.Paused = true
	if err := m.client.Patch(ctx, ws, patch); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("pausing the workspace: %w", err)
	}
	m.events.Record(ws, corev1.EventTypeNormal, string(why.Reason), "Pause", why.Message)
	return nil
}
