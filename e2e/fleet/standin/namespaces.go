package standin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// Namespaces deletes everything in a deleted namespace, waits until it is gone, and then lets the
// namespace go. Scheduled pods go only if a [Kubelet] runs, and claims only with [Volumes].
type Namespaces struct{}

type namespaces struct {
	*runner
	lister corelisters.NamespaceLister
	queue  queue[string]
}

func (Namespaces) install(ctx context.Context, r *runner) error {
	informer := r.informers.Core().V1().Namespaces()
	n := &namespaces{runner: r, lister: informer.Lister()}
	n.queue = serve(ctx, r, workers, n.reconcile)
	return watch(r, informer.Informer(), func(namespace *corev1.Namespace, gone bool) {
		if !gone && namespace.DeletionTimestamp != nil {
			n.queue.Add(namespace.Name)
		}
	})
}

func (n *namespaces) reconcile(ctx context.Context, name string) error {
	namespace, err := n.lister.Get(name)
	if err != nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return err
	}
	resources, err := n.discover()
	if err != nil {
		return err
	}
	empty := true
	for _, resource := range resources {
		if resource.namespaced {
			found, err := n.sweep(ctx, resource, name)
			if err != nil {
				return err
			}
			empty = empty && !found
		}
	}
	if !empty {
		n.queue.AddAfter(name, 3*pollInterval)
		return nil
	}
	namespace = namespace.DeepCopy()
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool {
		return f == corev1.FinalizerKubernetes
	})
	_, err = n.client.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}

// sweep deletes the namespace's objects of one type, and reports whether there were any.
func (n *namespaces) sweep(ctx context.Context, resource apiResource, namespace string) (bool, error) {
	api := n.metadata.Resource(resource.GroupVersionResource).Namespace(namespace)
	list, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, ignoreNotFound(err)
	}
	for i := range list.Items {
		if obj := &list.Items[i]; obj.DeletionTimestamp == nil {
			if err := api.Delete(ctx, obj.Name, inBackground(obj)); ignoreNotFound(err) != nil {
				return true, err
			}
		}
	}
	return len(list.Items) > 0, nil
}
