package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/homecopy"
	"github.com/berth-project/berth/agent/internal/localstore"
	"github.com/berth-project/berth/agent/internal/namespace"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// How long until another pass, where no watch can be counted on to bring one.
const (
	retryRace    = 50 * time.Millisecond
	retryAnswer  = time.Second
	retryWait    = 3 * time.Second
	retryRefusal = 10 * time.Second
	retryIdle    = 30 * time.Second
)

// quietStart is the age up to which the steps of a pod's healthy start are not worth a status write.
const quietStart = 2 * time.Second

// reconciler keeps nothing between passes but what the pods of each member's workspaces have told.
type reconciler struct {
	members mcmanager.Manager
	options Options
	meter   *home.Meter[mcreconcile.Request]
	movers  *homecopy.Follower[mcreconcile.Request]
	stores  *localstore.Stores
}

// pass is one look at one workspace. Its steps keep the facts up to date as they act.
type pass struct {
	state.Facts

	client client.Client
	// live reads what the cache does not select, or may not have yet.
	live client.Reader
	home *home.Home
	// usage is the home's latest, or nil.
	usage   *home.Usage
	options *Options
	stores  *localstore.Stores
	// keeper is the pod that works on the files apart from the workspace's own, or nil.
	keeper *corev1.Pod
	// follow returns what a pod's mover has told. It needs moverKey.
	follow   func(pod *corev1.Pod, finish bool) homecopy.Report
	moverKey string
	// again, if set, is when another pass is due. With idle one is due some time, even if all is well.
	again time.Duration
	idle  bool
}

func (p *pass) member() home.Member {
	return home.Member{Client: p.client, Live: p.live, Image: render.OwnImage{Name: p.options.Image, PullPolicy: p.options.ImagePullPolicy}}
}

// Reconcile brings a workspace's objects in line with its spec, and its status in line with them.
func (r *reconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	cluster, err := r.members.GetCluster(ctx, req.ClusterName)
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("finding member %q: %w", req.ClusterName, err)
	}
	ws := &member.AssignedWorkspace{}
	if err := cluster.GetClient().Get(ctx, req.NamespacedName, ws); err != nil {
		r.meter.Read(req, home.Gauge{})
		r.movers.Follow(req, homecopy.Target{}, false)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{
		Facts:   state.Facts{Workspace: ws, SetGeneration: ws.Status.StatefulSetGeneration},
		client:  cluster.GetClient(),
		live:    cluster.GetAPIReader(),
		options: &r.options,
		stores:  r.stores,
	}
	if err := p.observe(ctx); err != nil {
		return reconcile.Result{}, err
	}
	if p.home, err = home.Observe(ctx, p.member(), ws, p.Pod); err != nil {
		return reconcile.Result{}, err
	}
	p.usage = r.meter.Read(req, p.home.Gauge())
	p.recallCopy()
	followed, done := false, false
	p.follow = func(pod *corev1.Pod, finish bool) homecopy.Report {
		followed = true
		return r.movers.Follow(req, homecopy.TargetIn(string(req.ClusterName), pod, p.moverKey), finish)
	}
	if ws.DeletionTimestamp == nil {
		err = p.converge(ctx)
	} else {
		done, err = p.finalize(ctx)
	}
	if !followed && !isRace(err) {
		p.follow(nil, false)
	}
	if done {
		return reconcile.Result{}, nil
	}
	return p.conclude(ctx, err)
}

func (p *pass) converge(ctx context.Context) error {
	ws := p.Workspace
	if ws.Spec.Namespace == member.StorageNamespace {
		return cmp.Or(p.stop(ctx), error(obstacle(berth.WorkspaceError, berth.ReasonRefusedByMember,
			fmt.Sprintf("namespace %q is for Berth's own storage daemons; make the workspace in another", member.StorageNamespace))))
	}
	if p.Stopped() {
		// First, and from nothing that the template says, so that nothing else can keep it from applying.
		stopErr, unprepared := p.stop(ctx), p.prepare(ctx)
		return cmp.Or(stopErr, unprepared, p.tendSet(ctx), p.tendStoppedCopy(ctx, unprepared))
	}
	storage, err := p.plan(ctx)
	if err != nil {
		return err
	}
	want, err := render.StatefulSet(ws, &storage)
	if err != nil {
		return err
	}
	p.Verdict = state.Judge(&ws.Spec, want.Spec.Template.Annotations[render.AnnotationFingerprint], p.Pod)
	if p.Verdict == state.Keep && p.misplaced(want) {
		p.Verdict = state.ReplaceStuck
	}
	if p.ForOtherEpoch(want.Spec.Template.Annotations) {
		p.Verdict = state.Replace
	}
	if err = cmp.Or(p.restamp(ctx), p.tendSet(ctx), p.prepare(ctx)); err == nil {
		err = p.guardHome(ctx, p.tendRunningCopy(ctx, &storage))
	}
	if err := cmp.Or(err, p.guardHome(ctx, p.home.Check())); err != nil {
		return err
	}
	return p.run(ctx, want)
}

// prepare makes all that must be there before the StatefulSet.
func (p *pass) prepare(ctx context.Context) error {
	ws := p.Workspace
	if err := p.editFinalizers(ctx, controllerutil.AddFinalizer); err != nil {
		return err
	}
	err := namespace.Ensure(ctx, p.client, ws.Spec.Namespace,
		namespace.Labels{Values: ws.Spec.Defaults.NamespaceLabels, Fresh: ws.Status.ObservedGeneration != ws.Generation})
	if closed, ok := errors.AsType[*namespace.ClosedError](err); ok {
		return obstacle(berth.WorkspacePending, berth.ReasonNamespaceClosed, closed.Error())
	}
	if err != nil {
		return err
	}
	// The two chains only read the pass, and side by side they start a workspace one round trip sooner.
	network := make(chan error, 1)
	go func() { network <- cmp.Or(p.ensurePolicy(ctx), p.ensureService(ctx)) }()
	// A right that the kind has withdrawn goes whatever else fails.
	if err = cmp.Or(p.pruneBindings(ctx, render.RoleBindings(ws)), p.ensureAccount(ctx)); err == nil {
		err = p.ensureBindings(ctx)
	}
	return cmp.Or(err, <-network)
}

func (p *pass) editFinalizers(ctx context.Context, edit func(client.Object, string) bool) error {
	before := p.Workspace.DeepCopy()
	if !edit(p.Workspace, Finalizer) {
		return nil
	}
	// The lock also keeps the reply from bringing a newer spec into this pass.
	if err := p.client.Patch(ctx, p.Workspace, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the finalizers of AssignedWorkspace %q: %w", before.Name, err)
	}
	return nil
}

// conclude reports how the pass went, and says when the next is due.
func (p *pass) conclude(ctx context.Context, failure error) (reconcile.Result, error) {
	if isRace(failure) {
		return reconcile.Result{RequeueAfter: retryRace}, nil
	}
	var unexpected error
	p.Obstacle, unexpected = explain(failure)
	if err := p.observeSurroundings(ctx); err != nil {
		return reconcile.Result{}, errors.Join(unexpected, err)
	}
	status := state.Status(&p.Facts)
	status.Storage = p.home.Status(p.usage)
	if p.Obstacle == nil && (isFirstStep(p.Workspace, &status) || isPassingStep(&p.Workspace.Status, &status, p.Pod)) {
		p.options.Board.confirm(p.Workspace)
		return reconcile.Result{RequeueAfter: quietStart}, nil
	}
	if err := errors.Join(unexpected, p.writeStatus(ctx, &status)); err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case p.again > 0:
		return reconcile.Result{RequeueAfter: p.again}, nil
	case p.Obstacle == nil && status.Storage.Message == "" && !p.idle:
		return reconcile.Result{}, nil
	case status.State == berth.WorkspacePaused || !p.Blocked() || status.Reason == berth.ReasonHomeLost:
		return reconcile.Result{RequeueAfter: retryIdle}, nil
	case status.Reason == berth.ReasonCleaningUp || status.Reason == berth.ReasonCleanUpFailed || p.Obstacle.Reason == berth.ReasonRefusedByMember:
		return reconcile.Result{RequeueAfter: retryRefusal}, nil
	default:
		return reconcile.Result{RequeueAfter: retryWait}, nil
	}
}

// isFirstStep reports whether a young workspace with no status is only starting, and has made nothing that
// its status must remember.
func isFirstStep(ws *member.AssignedWorkspace, status *member.AssignedWorkspaceStatus) bool {
	return ws.Status.ObservedGeneration == 0 && time.Since(ws.CreationTimestamp.Time).Abs() < quietStart &&
		(member.IsStartingStep(status.Reason) || status.Reason == berth.ReasonNotReady) &&
		status.StatefulSetGeneration == 1 && ws.Spec.Copy == nil && !ws.Spec.Storage.Persistent()
}

// isPassingStep reports whether a young pod has only moved from one step of a healthy start to the next.
// A clock that differs from the member's costs writes here, and nothing else.
func isPassingStep(before, after *member.AssignedWorkspaceStatus, pod *corev1.Pod) bool {
	return pod != nil && time.Since(pod.CreationTimestamp.Time).Abs() < quietStart &&
		member.IsStartingStep(before.Reason) && (member.IsStartingStep(after.Reason) || after.Reason == berth.ReasonNotReady) &&
		before.ObservedGeneration == after.ObservedGeneration && before.StatefulSetGeneration == after.StatefulSetGeneration &&
		before.Storage.ClaimName == after.Storage.ClaimName && equality.Semantic.DeepEqual(&before.Copy, &after.Copy)
}

// writeStatus replaces the whole status. It takes no lock, since the status has no other writer and
// says which generation it describes, but it does miss a new object of the same name.
func (p *pass) writeStatus(ctx context.Context, status *member.AssignedWorkspaceStatus) error {
	ws, board := p.Workspace, p.options.Board
	if equality.Semantic.DeepEqual(&ws.Status, status) {
		board.confirm(ws)
		return nil
	}
	if mayGoAhead(ws, status) {
		board.post(ws, post{status: status})
	}
	value, err := json.Marshal(status)
	if err != nil {
		return fmt.Errorf("encoding the status: %w", err)
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, ws.UID, value)
	if err := p.client.Status().Patch(ctx, ws, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
	}
	board.post(ws, post{status, ws.ResourceVersion})
	return nil
}
