// Package localpv runs a member's LocalStorages: their classes and node daemons, a volume for each
// claim, and the cleaner. It needs nothing but the member's API server.
package localpv

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// Provisioner is the provisioner of every LocalStorage's class.
	Provisioner = "berth.dev/local"
	// Finalizer holds an AssignedLocalStorage, a LocalVolume or a PersistentVolume until its files are settled.
	Finalizer = "member.berth.dev/local-storage"

	// parameterStorage is the class's parameter that names its storage. Unlike a label, it cannot change.
	parameterStorage = "localStorage"

	workers     = 8
	passTimeout = 30 * time.Second
	// lookAgain paces a wait that no watch ends.
	lookAgain = 5 * time.Second
	// retryRace is the pause after losing a race with another writer.
	retryRace = 20 * time.Millisecond
	maxNote   = 1024
)

// Options configure the node daemons.
type Options struct {
	// Image is Berth's own image.
	Image           string
	ImagePullPolicy corev1.PullPolicy
}

// CacheOptions narrows a member's cache for the types that only this package watches.
func CacheOptions() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{&appsv1.DaemonSet{}: {Field: fields.OneTermEqualSelector("metadata.namespace", member.StorageNamespace)}}
}

// Setup adds the reconcilers to a manager. Each member's client must come from [operator.NewClient].
func Setup(mgr mcmanager.Manager, options Options) error {
	if err := addIndexes(context.Background(), mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("indexing local volumes: %w", err)
	}
	members := &members{manager: mgr, options: options, known: map[multicluster.ClusterName]*provisioner{}}
	build := func(name string, workers int, object client.Object) *mcbuilder.Builder {
		return mcbuilder.ControllerManagedBy(mgr).Named(name).For(object).WithOptions(controller.TypedOptions[mcreconcile.Request]{
			MaxConcurrentReconciles: workers,
			ReconciliationTimeout:   passTimeout,
			RateLimiter:             operator.RetryLimiter[mcreconcile.Request](),
			SkipNameValidation:      new(true), // one process may run many agents
		})
	}
	nodes, storages := mcbuilder.WithPredicates(nodeChanged()), wakeSoon(allStorages)
	return errors.Join(
		build("local-storage", 1, &member.AssignedLocalStorage{}).
			Watches(&member.AssignedLocalStorage{}, storages).
			Watches(&storagev1.StorageClass{}, storages).
			Watches(&appsv1.DaemonSet{}, storages).
			Watches(&member.LocalNode{}, storages).
			Watches(&member.LocalVolume{}, storages).
			Watches(&corev1.PersistentVolume{}, storages).
			Watches(&corev1.Node{}, storages, nodes).
			Complete(members.each((*provisioner).reconcileStorage)),
		build("local-claim", workers, &corev1.PersistentVolumeClaim{}).
			Watches(&member.LocalVolume{}, wake(claimOfVolume)).
			Watches(&member.LocalNode{}, wake(pendingClaims)).
			Watches(&storagev1.StorageClass{}, wake(pendingClaims)).
			Complete(members.each((*provisioner).reconcileClaim)),
		build("local-volume", workers, &member.LocalVolume{}).
			Watches(&corev1.PersistentVolume{}, mchandler.EnqueueRequestsFromMapFunc(sameName)).
			Watches(&corev1.PersistentVolumeClaim{}, wake(volumesOfClaim)).
			Watches(&corev1.Node{}, wake(volumesOnNode), nodes).
			Watches(&member.AssignedLocalStorage{}, wake(volumesOfDeleted)).
			Complete(members.each((*provisioner).reconcileVolume)),
	)
}

// provisioner is the state of one member.
type provisioner struct {
	Options

	cluster cluster.Cluster
	client  client.Client
	live    client.Reader
	events  events.EventRecorder
	ledger  ledger
	waits   waits
}

type members struct {
	manager mcmanager.Manager
	options Options

	mu    sync.Mutex
	known map[multicluster.ClusterName]*provisioner
}

func (m *members) provisioner(name multicluster.ClusterName, cl cluster.Cluster) *provisioner {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.known[name]; p == nil || p.cluster != cl {
		m.known[name] = &provisioner{Options: m.options, cluster: cl, client: cl.GetClient(), live: cl.GetAPIReader(), events: cl.GetEventRecorder(Provisioner)}
	}
	return m.known[name]
}

// each makes a reconciler of a pass that returns how long to wait for the next, if nothing changes.
func (m *members) each(pass func(*provisioner, context.Context, client.ObjectKey) (time.Duration, error)) mcreconcile.Func {
	return func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		cl, err := m.manager.GetCluster(ctx, req.ClusterName)
		if err != nil {
			return reconcile.Result{}, fmt.Errorf("finding member %q: %w", req.ClusterName, err)
		}
		after, err := pass(m.provisioner(req.ClusterName, cl), ctx, req.NamespacedName)
		if isRace(err) {
			return reconcile.Result{RequeueAfter: retryRace}, nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: after}, nil
	}
}

func isRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (p *provisioner) event(about client.Object, kind, reason, message string) {
	p.events.Eventf(about, nil, kind, reason, "Provision", "%s", operator.Truncate(message, maxNote))
}

type pointer[T any] interface {
	*T
	client.Object
}

// find returns nil if there is no such object.
func find[T any, P pointer[T]](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	if name == "" {
		return nil, nil
	}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %T %q: %w", object, name, err)
	}
	return object, nil
}

// patch writes a change, unless the object has changed since it was read.
func (p *provisioner) patch(ctx context.Context, object client.Object, change func()) error {
	before, _ := object.DeepCopyObject().(client.Object)
	change()
	if err := p.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing %T %q: %w", object, object.GetName(), err)
	}
	return nil
}

// remove deletes an object, unless it has changed since it was read.
func (p *provisioner) remove(ctx context.Context, object client.Object) error {
	err := p.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %T %q: %w", object, object.GetName(), err)
	}
	return nil
}
