package localpv

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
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

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

const (
	indexNode  = "localpv.node"
	indexClaim = "localpv.claim"
	indexPhase = "localpv.phase"

	// gather is how long changes to a storage's parts collect, so that a burst costs few passes.
	gather = 200 * time.Millisecond
)

func index[Object client.Object](ctx context.Context, indexer client.FieldIndexer, example Object, name string, value func(Object) string) error {
	return indexer.IndexField(ctx, example, name, func(object client.Object) []string {
		if typed, ok := object.(Object); ok && value(typed) != "" {
			return []string{value(typed)}
		}
		return nil
	})
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		index(ctx, indexer, &member.LocalVolume{}, indexNode, func(v *member.LocalVolume) string { return v.Spec.Node }),
		index(ctx, indexer, &member.LocalVolume{}, indexClaim, func(v *member.LocalVolume) string { return string(v.Spec.Claim.UID) }),
		index(ctx, indexer, &member.LocalNode{}, indexNode, func(n *member.LocalNode) string { return n.Spec.Node }),
		index(ctx, indexer, &corev1.Pod{}, indexNode, func(pod *corev1.Pod) string {
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				return ""
			}
			return pod.Spec.NodeName
		}),
		index(ctx, indexer, &corev1.PersistentVolumeClaim{}, indexPhase, func(c *corev1.PersistentVolumeClaim) string { return string(c.Status.Phase) }),
	)
}

// finder returns the objects that a change bears on.
type finder func(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error)

func (find finder) logged(ctx context.Context, cl cluster.Cluster, changed client.Object) []reconcile.Request {
	requests, err := find(ctx, cl.GetCache(), changed)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find what a change bears on", "object", client.ObjectKeyFromObject(changed))
	}
	return requests
}

func wake(find finder) mchandler.EventHandlerFunc {
	return func(name multicluster.ClusterName, cl cluster.Cluster) mchandler.EventHandler {
		return mchandler.ForCluster(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []reconcile.Request {
			return find.logged(ctx, cl, changed)
		}), name)
	}
}

func wakeSoon(find finder) mchandler.EventHandlerFunc {
	type queue = workqueue.TypedRateLimitingInterface[mcreconcile.Request]
	return func(name multicluster.ClusterName, cl cluster.Cluster) mchandler.EventHandler {
		add := func(ctx context.Context, changed client.Object, q queue) {
			for _, request := range find.logged(ctx, cl, changed) {
				q.AddAfter(mcreconcile.Request{Request: request, ClusterName: name}, gather)
			}
		}
		return handler.TypedFuncs[client.Object, mcreconcile.Request]{
			CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, e.Object, q) },
			UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, e.ObjectNew, q) },
			DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, e.Object, q) },
		}
	}
}

func listed(ctx context.Context, cache client.Reader, list client.ObjectList, options ...client.ListOption) (requests []reconcile.Request, err error) {
	if err := cache.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(client.Object); ok {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
		}
		return nil
	})
	return requests, err
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// allStorages wakes every storage, since they compete for paths, classes and room.
func allStorages(ctx context.Context, cache client.Reader, _ client.Object) ([]reconcile.Request, error) {
	return listed(ctx, cache, &member.AssignedLocalStorageList{})
}

func pendingClaims(ctx context.Context, cache client.Reader, _ client.Object) ([]reconcile.Request, error) {
	return listed(ctx, cache, &corev1.PersistentVolumeClaimList{}, client.MatchingFields{indexPhase: string(corev1.ClaimPending)})
}

func claimOfVolume(_ context.Context, _ client.Reader, changed client.Object) ([]reconcile.Request, error) {
	if volume, ok := changed.(*member.LocalVolume); ok {
		return []reconcile.Request{request(volume.Spec.Claim.Namespace, volume.Spec.Claim.Name)}, nil
	}
	return nil, nil
}

func sameName(_ context.Context, pv client.Object) []reconcile.Request {
	return []reconcile.Request{request("", pv.GetName())}
}

func volumesOfClaim(ctx context.Context, cache client.Reader, changed client.Object) ([]reconcile.Request, error) {
	requests, err := listed(ctx, cache, &member.LocalVolumeList{}, client.MatchingFields{indexClaim: string(changed.GetUID())})
	if claim, ok := changed.(*corev1.PersistentVolumeClaim); ok && claim.Spec.VolumeName != "" {
		requests = append(requests, request("", claim.Spec.VolumeName))
	}
	return requests, err
}

func volumesOnNode(ctx context.Context, cache client.Reader, node client.Object) ([]reconcile.Request, error) {
	return listed(ctx, cache, &member.LocalVolumeList{}, client.MatchingFields{indexNode: node.GetName()})
}

func volumesOfDeleted(ctx context.Context, cache client.Reader, storage client.Object) ([]reconcile.Request, error) {
	if storage.GetDeletionTimestamp().IsZero() {
		return nil, nil
	}
	return listed(ctx, cache, &member.LocalVolumeList{}, client.MatchingLabels{member.LabelLocalStorage: storage.GetName()})
}

// nodeChanged leaves out heartbeats.
func nodeChanged() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*corev1.Node)
		after, _ := e.ObjectNew.(*corev1.Node)
		return before == nil || after == nil || plan.Ready(before) != plan.Ready(after) ||
			!maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
	}}
}
