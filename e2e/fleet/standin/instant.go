package standin

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// InstantPods takes the place of [StatefulSets], [Scheduler] and [Kubelet] in a benchmark. It gives a
// StatefulSet its pods in two writes each: one creates the pod on the node that it prefers, and one makes
// it Ready. It does not count what a node holds, remove or replace a pod, or write the set's status.
type InstantPods struct {
	// Address is as in [Kubelet].
	Address func(pod *corev1.Pod) string
}

type instantPods struct {
	InstantPods
	client kubernetes.Interface
	sets   appslisters.StatefulSetLister
	nodes  corelisters.NodeLister
}

// instantWorkers keeps up with a controller that has as many creates in flight.
const instantWorkers = 16

func (s InstantPods) install(ctx context.Context, r *runner) error {
	sets := r.informers.Apps().V1().StatefulSets()
	c := &instantPods{InstantPods: s, client: r.client, sets: sets.Lister(), nodes: r.informers.Core().V1().Nodes().Lister()}
	q := serve(ctx, r, instantWorkers, c.reconcile)
	return watch(r, sets.Informer(), func(set *appsv1.StatefulSet, _ bool) { q.Add(cache.MetaObjectToName(set)) })
}

func (c *instantPods) reconcile(ctx context.Context, key cache.ObjectName) error {
	set, err := c.sets.StatefulSets(key.Namespace).Get(key.Name)
	if err != nil {
		return err
	}
	revision, err := revisionOf(set)
	for ordinal := 0; err == nil && ordinal < int(*set.Spec.Replicas); ordinal++ {
		err = c.start(ctx, newPod(set, revision, ordinal))
	}
	return err
}

func (c *instantPods) start(ctx context.Context, want *corev1.Pod) error {
	nodes, err := c.nodes.List(labels.Everything())
	if err != nil {
		return err
	}
	node, why := pickNode(want, nodes, nil, func(*corev1.Node) string { return "" })
	if node == nil {
		return fmt.Errorf("placing pod %s: %s", want.Name, why)
	}
	want.Spec.NodeName = node.Name
	api := c.client.CoreV1().Pods(want.Namespace)
	pod, err := api.Create(ctx, want, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		pod, err = api.Get(ctx, want.Name, metav1.GetOptions{})
	}
	if err != nil || pod.Status.StartTime != nil {
		return err
	}
	markRunning(pod, c.Address, metav1.Now())
	_, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
