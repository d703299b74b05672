package workspace

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Field indexes. The prefix keeps them apart from those of other reconcilers on the same cache.
const (
	indexUses     = "workspace.uses"     // AssignedWorkspaces, by the useKey of each object that bears on them
	indexNode     = "workspace.node"     // workspaces' pods, by node
	indexID       = "workspace.id"       // RoleBindings, by workspace id
	indexInvolved = "workspace.involved" // informative Events, by the UID of their object
)

const (
	kindNamespace   = "Namespace"
	kindPod         = "Pod"
	kindStatefulSet = "StatefulSet"
	kindAccount     = "ServiceAccount"
	kindSecret      = "Secret"
	kindService     = "Service"
	kindPolicy      = "NetworkPolicy"
	kindBinding     = "RoleBinding"
)

const newPodDelay = 250 * time.Millisecond

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		addIndex(ctx, indexer, &member.AssignedWorkspace{}, indexUses, uses),
		addIndex(ctx, indexer, &member.AssignedWorkspace{}, home.IndexNamespace, func(ws *member.AssignedWorkspace) []string {
			return []string{ws.Spec.Namespace}
		}),
		addIndex(ctx, indexer, &rbacv1.RoleBinding{}, indexID, func(binding *rbacv1.RoleBinding) []string {
			return []string{binding.Labels[berth.LabelWorkspaceID]}
		}),
		addIndex(ctx, indexer, &corev1.Pod{}, indexNode, func(pod *corev1.Pod) []string {
			if pod.Labels[berth.LabelWorkspaceID] == "" {
				return nil
			}
			return []string{pod.Spec.NodeName}
		}),
		addIndex(ctx, indexer, &corev1.Event{}, indexInvolved, func(warning *corev1.Event) []string {
			if !state.Informative(warning) {
				return nil
			}
			return []string{string(warning.InvolvedObject.UID)}
		}),
	)
}

func addIndex[T client.Object](ctx context.Context, indexer client.FieldIndexer, kind T, name string, keys func(T) []string) error {
	return indexer.IndexField(ctx, kind, name, func(object client.Object) []string {
		if typed, ok := object.(T); ok {
			return keys(typed)
		}
		return nil
	})
}

func useKey(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

func uses(ws *member.AssignedWorkspace) []string {
	namespace, references := ws.Spec.Namespace, ws.Spec.Template.References()
	keys := make([]string, 0, len(references)+4)
	for _, ref := range references {
		keys = append(keys, useKey(string(ref.Kind), namespace, ref.Name))
	}
	if claim := home.ClaimName(ws); claim != "" {
		keys = append(keys, useKey(string(member.ReferenceClaim), namespace, claim))
	}
	if ws.Spec.Storage != nil && ws.Spec.Storage.CopyFrom != "" {
		keys = append(keys, useKey(string(member.ReferenceClaim), namespace, string(ws.Spec.Storage.CopyFrom)))
	}
	return append(keys,
		useKey(kindNamespace, "", namespace),
		useKey(kindStatefulSet, namespace, render.Name(ws)),
		useKey(kindPod, namespace, render.PodName(ws)))
}

// finder names the workspaces that a change to an object bears on, given its member's cache.
type finder func(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error)

func perMember(find finder) mchandler.EventHandlerFunc {
	return func(name multicluster.ClusterName, cl cluster.Cluster) mchandler.EventHandler {
		return mchandler.ForCluster(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
			requests, err := find(ctx, cl.GetCache(), changed)
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot find the workspaces that a change bears on", "member", name, "object", client.ObjectKeyFromObject(changed))
			}
			return requests
		}), name)
	}
}

func labelledWorkspace(_ context.Context, object client.Object) []reconcile.Request {
	if id := object.GetLabels()[berth.LabelWorkspaceID]; id != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: id}}}
	}
	return nil
}

// podChanges wakes a pod's workspace. A pod that has only been made waits a moment for its next step.
func podChanges(name multicluster.ClusterName, _ cluster.Cluster) mchandler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[mcreconcile.Request]
	wake := func(ctx context.Context, pod client.Object, q queue, after time.Duration) {
		for _, request := range labelledWorkspace(ctx, pod) {
			q.AddAfter(mcreconcile.Request{Request: request, ClusterName: name}, after)
		}
	}
	return handler.TypedFuncs[client.Object, mcreconcile.Request]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { wake(ctx, e.Object, q, newPodDelay) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { wake(ctx, e.Object, q, 0) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			if id := berth.LabelWorkspaceID; e.ObjectOld.GetLabels()[id] != e.ObjectNew.GetLabels()[id] {
				wake(ctx, e.ObjectOld, q, 0)
			}
			wake(ctx, e.ObjectNew, q, 0)
		},
	}
}

func wakeUsers(kind string) mchandler.EventHandlerFunc {
	return perMember(func(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error) {
		return usersOf(ctx, cache, useKey(kind, changed.GetNamespace(), changed.GetName()))
	})
}

func warnedWorkspaces(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error) {
	warning, ok := changed.(*corev1.Event)
	if !ok || !state.Informative(warning) {
		return nil, nil
	}
	return usersOf(ctx, cache, useKey(warning.InvolvedObject.Kind, warning.Namespace, warning.InvolvedObject.Name))
}

// possiblePeers names the workspaces that may have to share a node with one that has changed.
func possiblePeers(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error) {
	ws, ok := changed.(*member.AssignedWorkspace)
	if !ok || !home.SharesNamedClaims(ws) {
		return nil, nil
	}
	return usersOf(ctx, cache, useKey(kindNamespace, "", ws.Spec.Namespace))
}

// sharers names the workspaces that share a NetworkPolicy.
func sharers(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error) {
	if changed.GetName() != render.SharedName {
		return nil, nil
	}
	return usersOf(ctx, cache, useKey(kindNamespace, "", changed.GetNamespace()))
}

func usersOf(ctx context.Context, cache client.Reader, key string) ([]reconcile.Request, error) {
	var users member.AssignedWorkspaceList
	err := cache.List(ctx, &users, client.MatchingFields{indexUses: key}, client.UnsafeDisableDeepCopy)
	requests := make([]reconcile.Request, len(users.Items))
	for i := range users.Items {
		requests[i].Name = users.Items[i].Name
	}
	return requests, err
}

func workspacesOnNode(ctx context.Context, cache client.Reader, node client.Object) ([]reconcile.Request, error) {
	var pods corev1.PodList
	err := cache.List(ctx, &pods, client.MatchingFields{indexNode: node.GetName()}, client.UnsafeDisableDeepCopy)
	requests := make([]reconcile.Request, len(pods.Items))
	for i := range pods.Items {
		requests[i].Name = pods.Items[i].Labels[berth.LabelWorkspaceID]
	}
	return requests, err
}

// notOnlyStatus spares a pass after each of the reconciler's own writes. It lets through a status that
// describes another generation, such as one that someone has cleared.
func notOnlyStatus() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		ws, ok := e.ObjectNew.(*member.AssignedWorkspace)
		return !ok || ws.Status.ObservedGeneration != ws.Generation || ws.UID != e.ObjectOld.GetUID() ||
			ws.Generation != e.ObjectOld.GetGeneration() || !slices.Contains(ws.Finalizers, Finalizer) ||
			ws.Annotations[member.AnnotationErase] != e.ObjectOld.GetAnnotations()[member.AnnotationErase]
	}}
}

// notJustMade spares a pass after the reconciler has created a child. It lets through one that a broken
// watch shows late, which may have been edited meanwhile.
func notJustMade() predicate.Predicate {
	return predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool {
		return e.Object.GetGeneration() > 1 || metav1.GetControllerOfNoCopy(e.Object) == nil ||
			time.Since(e.Object.GetCreationTimestamp().Time).Abs() > quietStart
	}}
}

func readinessChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*corev1.Node)
		after, _ := e.ObjectNew.(*corev1.Node)
		return before == nil || after == nil || isDown(before) != isDown(after)
	}}
}

func isDown(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}
