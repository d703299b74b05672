// Package workspace is the hub's side of a Workspace. Each pass plans (where it is, what it needs,
// what to order), records the plan in status, and only then hands the order to delivery, so a member
// never runs what a restarted hub would not remember. It alone writes a Workspace's status.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/idle"
	"github.com/berth-project/berth/hub/internal/metrics"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// A step on the way to Running is shown only if the status before it has stood this long, and only
	// so many are written each second. A quick start, or a burst of them, then costs no writes for steps.
	progressDelay      = 500 * time.Millisecond
	progressPerSecond  = 10
	progressRetryDelay = 2 * time.Second
)

type reconciler struct {
	client     client.Client
	live       client.Reader
	workspaces cached.Workspaces
	homes      *home.Homes
	events     *eventlog.Recorder
	origins    origin.Layout
	exchange   *delivery.Exchange
	ledger     *scheduler.Ledger
	idle       *idle.Monitor

	roster *roster
	// fleetChanged rings after the roster is outdated.
	fleetChanged chan struct{}
	commitments  *commitments
	// lined are in the ledger's line, which wakes them for room. They are looked at again only to keep
	// their reasons fresh. waiting has the rest.
	lined, waiting *waitingRoom
	placements     prometheus.Observer
	starts         metrics.Starts
	progressBudget *rate.Limiter
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.ledger.Restore(ctx, r.client); err != nil {
		return reconcile.Result{}, err
	}
	var ws berth.Workspace
	err := r.client.Get(ctx, req.NamespacedName, &ws, client.UnsafeDisableDeepCopy)
	if err == nil && r.commitments.isBehind(&ws) {
		// Orders that followed from an older status would take back a step of a move.
		ws = berth.Workspace{}
		err = r.live.Get(ctx, req.NamespacedName, &ws)
	}
	if apierrors.IsNotFound(err) {
		r.stopWaiting(req.NamespacedName)
		r.commitments.drop(req.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if r.onlyAwaitsMember(ctx, &ws) {
		r.commitments.note(newPlan(&ws))
		return reconcile.Result{}, nil
	}
	again, err := r.reconcile(ctx, ws.DeepCopy())
	if err != nil {
		r.ledger.Recall(req.NamespacedName)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 20 * time.Millisecond}, nil
	}
	return reconcile.Result{RequeueAfter: again}, err
}

func (r *reconciler) reconcile(ctx context.Context, ws *berth.Workspace) (again time.Duration, err error) {
	// The webhook adds the finalizer, but a workspace may have been restored or replaced without it.
	if ws.DeletionTimestamp.IsZero() {
		if err := operator.SetFinalizer(ctx, r.client, ws, berth.FinalizerWorkspace, true); err != nil {
			return 0, err
		}
	}
	p := newPlan(ws)
	p.origins = r.origins
	recorded := *p
	r.commitments.note(&recorded)
	// Entering before planning means that room freed meanwhile is not missed.
	r.waiting.enter(client.ObjectKeyFromObject(ws))
	if err = r.plan(ctx, p); err == nil && p.finished {
		r.stopWaiting(client.ObjectKeyFromObject(ws))
		return 0, client.IgnoreNotFound(operator.SetFinalizer(ctx, r.client, ws, berth.FinalizerWorkspace, false))
	}
	if err == nil {
		again, err = r.record(ctx, p)
	}
	if err != nil {
		r.commitments.undo(p, &recorded)
		return 0, err
	}
	// The record comes before the orders, so that a copy finds its new role there.
	storeFailure := r.followStatus(ctx, p)
	r.commitments.followed(ws, storeFailure)
	r.commitments.keep(p)
	r.takePlace(p)
	return p.nextLook(again, &recorded), cmp.Or(storeFailure, r.takeRedirects(ctx, p))
}

// onlyAwaitsMember is true for a workspace that runs as its spec says, on a member that a restarted hub has
// yet to hear. Nothing could be decided, and the member's arrival or its silence brings another pass.
func (r *reconciler) onlyAwaitsMember(ctx context.Context, ws *berth.Workspace) bool {
	status := &ws.Status
	if status.State != berth.WorkspaceRunning || status.ObservedGeneration != ws.Generation || len(status.Placements) != 1 ||
		ws.Spec.Storage.Async() || !ws.DeletionTimestamp.IsZero() || !slices.Contains(ws.Finalizers, berth.FinalizerWorkspace) {
		return false
	}
	cluster, link, _ := r.member(ctx, status.Placements[0].Cluster) // the full pass reports an error
	return cluster != nil && link == delivery.Awaited
}

// nextLook says how soon to come back although nothing has happened. Zero is never.
func (p *plan) nextLook(again time.Duration, recorded *plan) time.Duration {
	switch {
	case again > 0:
	case !slices.Equal(p.sites(), recorded.sites()):
		// Until the cache has the placement, a change in its member's health does not wake the workspace.
		again = time.Second
	case p.storeFailure != "", p.inFlight() && !p.overdue:
		again = deliveryPatience
	}
	if again == 0 || p.lookAgain == 0 {
		return again + p.lookAgain
	}
	return min(again, p.lookAgain)
}

// record writes the plan's status. A report that the schema refuses must not freeze it.
func (r *reconciler) record(ctx context.Context, p *plan) (time.Duration, error) {
	if p.placement == nil && p.awaitsTurn() {
		return 0, nil
	}
	if p.inLine() {
		p.standing = r.ledger.StandingOf(p.asker())
	}
	again, err := r.writeStatus(ctx, p.workspace, nextStatus(p, metav1.Now()))
	if apierrors.IsInvalid(err) && p.reported != nil {
		p.reported, p.current, p.sameIntent, p.overdue, p.homeClaim = nil, false, false, true, p.recordedClaim()
		p.failure = "its report does not fit the Workspace's schema; run the same release on the hub and the agent"
		return r.writeStatus(ctx, p.workspace, nextStatus(p, metav1.Now()))
	}
	return again, err
}

// writeStatus returns how soon to come back if it put the write off.
func (r *reconciler) writeStatus(ctx context.Context, ws *berth.Workspace, next berth.WorkspaceStatus) (time.Duration, error) {
	r.idle.Show(ctx, ws, &next)
	if operator.Same(&ws.Status, &next) {
		return 0, nil
	}
	key := client.ObjectKeyFromObject(ws)
	if onlyProgress(&ws.Status, &next) {
		if wait := progressDelay - r.commitments.sinceWrite(ws); wait > 0 {
			return wait, nil
		}
		if !r.progressBudget.Allow() {
			return progressRetryDelay, nil
		}
	}
	before := ws.Status
	ws.Status = next
	if err := r.client.Status().Update(ctx, ws); err != nil {
		ws.Status = before
		return 0, fmt.Errorf("writing status: %w", err)
	}
	r.commitments.wrote(key, ws.ResourceVersion)
	r.commitments.edit(key, func(made *commitment) { made.askedAt = r.starts.Observe(ws, &before, made.askedAt, time.Now()) })
	for _, e := range transitions(&before, &next) {
		r.events.Record(ws, e.severity, e.reason, e.action, e.note)
	}
	return 0, nil
}

// takeRedirects comes last in a pass, so that a redirect which admission refuses holds up nothing else.
func (r *reconciler) takeRedirects(ctx context.Context, p *plan) error {
	ws := p.workspace
	if !ws.Spec.Paused || ws.Spec.DeferUpdates || !ws.DeletionTimestamp.IsZero() || p.resolution == nil || !p.resolution.Redirected() {
		return nil
	}
	options := berth.WorkspaceOptions{ImageConfig: p.resolution.Options.ImageConfig.Desired, PodConfig: p.resolution.Options.PodConfig.Desired}
	patch := client.MergeFromWithOptions(ws.DeepCopy(), client.MergeFromWithOptimisticLock{})
	ws.Spec.PodTemplate.Options = options
	err := r.client.Patch(ctx, ws, patch)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)) {
		if r.commitments.triedRedirect(ws, refusal) {
			r.events.Record(ws, "Warning", "RedirectRefused", "Redirect", refusal.Error())
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("taking redirects: %w", err)
	}
	r.commitments.triedRedirect(ws, nil)
	r.events.Record(ws, "Normal", "Redirected", "Redirect", fmt.Sprintf("Now uses image %q and size %q", options.ImageConfig, options.PodConfig))
	return nil
}
