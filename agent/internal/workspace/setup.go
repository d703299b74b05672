// Package workspace runs the workspaces that are assigned to a member: it keeps each one's objects as
// rendered, replaces its pod when that is asked for, and writes what it sees to its status. It needs
// nothing but the member's API server.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/homecopy"
	"github.com/berth-project/berth/agent/internal/localstore"
	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// Finalizer holds an AssignedWorkspace until its pod and its children are gone, and its home is dealt with.
const Finalizer = "member.berth.dev/workspace"

const (
	workers          = 16
	defaultTransfers = 2
	// passTimeout keeps a hung member from holding a worker.
	passTimeout = 30 * time.Second
)

// Options configure the reconciler.
type Options struct {
	// Image is Berth's own, which measures and erases homes. Without it disk use is not shown, and a
	// Common home cannot be erased.
	Image           string
	ImagePullPolicy corev1.PullPolicy
	// Namespace is the agent's own, which holds the credentials for the hub's store.
	Namespace string
	// Hub is how movers reach that store.
	Hub link.Route
	// TransfersPerNode is how many homes a node saves or restores in bulk at once. Defaults to 2.
	TransfersPerNode int
	// DialPod reaches a pod to read its disk use and follow its movers. Defaults to a direct connection.
	DialPod podexec.Dialer
	// AllowFrom is who may connect to a workspace's pod. If it is empty, workspaces have no NetworkPolicy.
	AllowFrom []networkingv1.NetworkPolicyPeer
	// Board, if set, is told of each status.
	Board *Board
}

// Setup adds the reconciler to a manager. Each member's cache must have [CacheOptions] and its client
// must come from [operator.NewClient].
func Setup(mgr mcmanager.Manager, options Options) error {
	if err := addIndexes(context.Background(), mgr.GetFieldIndexer()); err != nil {
		return fmt.Errorf("indexing for the workspace reconciler: %w", err)
	}
	byLabel := mchandler.EnqueueRequestsFromMapFunc(labelledWorkspace)
	meter := home.NewMeter[mcreconcile.Request](options.DialPod)
	movers := homecopy.NewFollower[mcreconcile.Request](options.DialPod, cmp.Or(options.TransfersPerNode, defaultTransfers))
	err := mcbuilder.ControllerManagedBy(mgr).
		Named("workspace").
		For(&member.AssignedWorkspace{}, mcbuilder.WithPredicates(notOnlyStatus())).
		Watches(&appsv1.StatefulSet{}, byLabel, mcbuilder.WithPredicates(notJustMade())).
		Watches(&member.AssignedWorkspace{}, perMember(possiblePeers), mcbuilder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&batchv1.Job{}, byLabel).
		Watches(&corev1.Pod{}, podChanges).
		Watches(&corev1.Secret{}, byLabel).
		Watches(&corev1.Service{}, byLabel, mcbuilder.WithPredicates(notJustMade())).
		Watches(&networkingv1.NetworkPolicy{}, perMember(sharers)).
		Watches(&corev1.ServiceAccount{}, byLabel, mcbuilder.WithPredicates(notJustMade())).
		Watches(&rbacv1.RoleBinding{}, byLabel).
		Watches(&corev1.Namespace{}, wakeUsers(kindNamespace)).
		Watches(&corev1.PersistentVolumeClaim{}, wakeUsers(string(member.ReferenceClaim))).
		Watches(&corev1.Secret{}, wakeUsers(string(member.ReferenceSecret))).
		Watches(&corev1.ConfigMap{}, wakeUsers(string(member.ReferenceConfigMap))).
		Watches(&corev1.Event{}, perMember(warnedWorkspaces)).
		Watches(&corev1.Node{}, perMember(workspacesOnNode), mcbuilder.WithPredicates(readinessChanged())).
		WatchesRawSource(source.TypedFunc[mcreconcile.Request](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[mcreconcile.Request]) error {
			meter.Start(ctx, queue.Add)
			movers.Start(ctx, queue.Add)
			return nil
		})).
		WithOptions(controller.TypedOptions[mcreconcile.Request]{
			MaxConcurrentReconciles: workers,
			ReconciliationTimeout:   passTimeout,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[mcreconcile.Request](retryRace, retryRefusal),
			SkipNameValidation:      new(true), // one process may run many agents
		}).
		Complete(&reconciler{members: mgr, options: options, meter: meter, movers: movers, stores: localstore.New(options.Namespace, options.DialPod)})
	if err != nil {
		return fmt.Errorf("setting up the workspace reconciler: %w", err)
	}
	return nil
}

// CacheOptions narrows a member's cache for the types that only this package watches.
func CacheOptions() map[client.Object]cache.ByObject {
	hasID, err := labels.NewRequirement(berth.LabelWorkspaceID, selection.Exists, nil)
	utilruntime.Must(err)
	children := cache.ByObject{Label: labels.NewSelector().Add(*hasID)}
	managed := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{berth.LabelManaged: "true"})}
	return map[client.Object]cache.ByObject{
		&appsv1.StatefulSet{}:         children,
		&batchv1.Job{}:                children,
		&corev1.Service{}:             children,
		&networkingv1.NetworkPolicy{}: managed,
		&corev1.ServiceAccount{}:      children,
		&rbacv1.RoleBinding{}:         children,
		&corev1.Event{}:               {Field: fields.OneTermEqualSelector("type", corev1.EventTypeWarning), Transform: stripEvent},
	}
}

// stripEvent keeps the cache small on a member that is full of other people's warnings.
func stripEvent(object any) (any, error) {
	event, ok := object.(*corev1.Event)
	if !ok {
		return object, nil
	}
	stripped := &corev1.Event{ObjectMeta: metav1.ObjectMeta{
		Namespace: event.Namespace, Name: event.Name, ResourceVersion: event.ResourceVersion, CreationTimestamp: event.CreationTimestamp,
	}}
	if state.Informative(event) {
		about := event.InvolvedObject
		stripped.InvolvedObject = corev1.ObjectReference{Kind: about.Kind, Name: about.Name, UID: about.UID}
		stripped.Reason, stripped.Message = event.Reason, operator.Truncate(event.Message, state.MaxCause)
	}
	return stripped, nil
}
