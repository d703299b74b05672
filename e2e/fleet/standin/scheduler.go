package standin

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Scheduler binds pods to nodes by resource requests, node selector, required and preferred node
// affinity, taints and cordons, and marks a pod that fits nowhere Unschedulable. When [Volumes] runs
// too, a pod waits for its claims and follows their volumes' node affinity. It knows nothing of pod
// affinity, topology spread, host ports or preemption.
type Scheduler struct{}

type scheduler struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	storage *storage // nil if claims are ignored
	queue   queue[cache.ObjectName]

	mu sync.Mutex
	// placed and used count a pod from the moment its node is chosen, before the cache shows it.
	placed  map[types.UID]placement
	used    map[string]amounts
	waiting map[cache.ObjectName]bool
}

type placement struct {
	node     string
	requests amounts
}

func (Scheduler) install(ctx context.Context, r *runner) error {
	core := r.informers.Core().V1()
	s := &scheduler{
		client: r.client, pods: core.Pods().Lister(), nodes: core.Nodes().Lister(),
		placed: map[types.UID]placement{}, used: map[string]amounts{}, waiting: map[cache.ObjectName]bool{},
	}
	s.queue = serve(ctx, r, workers, s.reconcile)
	err := errors.Join(
		watch(r, core.Pods().Informer(), s.observe),
		watch(r, core.Nodes().Informer(), func(*corev1.Node, bool) { s.wake() }),
	)
	if !r.bindsVolumes {
		return err
	}
	s.storage = newStorage(r)
	return errors.Join(err,
		watch(r, core.PersistentVolumeClaims().Informer(), func(*corev1.PersistentVolumeClaim, bool) { s.wake() }),
		watch(r, core.PersistentVolumes().Informer(), func(*corev1.PersistentVolume, bool) { s.wake() }),
		watch(r, r.informers.Storage().V1().StorageClasses().Informer(), func(*storagev1.StorageClass, bool) { s.wake() }),
	)
}

func (s *scheduler) observe(pod *corev1.Pod, gone bool) {
	switch {
	case gone || finished(pod):
		s.release(pod)
	case pod.Spec.NodeName == "":
		s.queue.Add(cache.MetaObjectToName(pod))
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reserveLocked(pod, pod.Spec.NodeName)
	}
}

func (s *scheduler) reserveLocked(pod *corev1.Pod, node string) {
	if _, ok := s.placed[pod.UID]; ok {
		return
	}
	requests := requestsOf(pod)
	s.placed[pod.UID] = placement{node, requests}
	if s.used[node] == nil {
		s.used[node] = amounts{}
	}
	for name, amount := range requests {
		s.used[node][name] += amount
	}
}

func (s *scheduler) release(pod *corev1.Pod) {
	s.mu.Lock()
	was, ok := s.placed[pod.UID]
	delete(s.placed, pod.UID)
	for name, amount := range was.requests {
		s.used[was.node][name] -= amount
	}
	s.mu.Unlock()
	if ok {
		s.wake()
	}
}

// wake gives every waiting pod another try.
func (s *scheduler) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.waiting {
		s.queue.Add(key)
	}
	clear(s.waiting)
}

func (s *scheduler) reconcile(ctx context.Context, key cache.ObjectName) error {
	d, err := s.decide(key)
	if err != nil || d.pod == nil {
		return err
	}
	api := s.client.CoreV1().Pods(key.Namespace)
	switch {
	case d.node == nil:
		pod := d.pod.DeepCopy()
		if setCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: d.why,
		}) {
			_, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		}
	case len(d.claims.unbound) > 0:
		err = s.storage.steer(ctx, d.claims, d.node)
	default:
		err = api.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: d.pod.Name, UID: d.pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: d.node.Name},
		}, metav1.CreateOptions{})
		if err != nil {
			s.release(d.pod)
		}
	}
	return err
}

// decision is a node for a pod, or why there is none. Without a pod there is nothing to do.
type decision struct {
	pod    *corev1.Pod
	claims podClaims
	node   *corev1.Node
	why    string
}

// decide reads the caches under the lock, so that a change it misses finds the pod among the waiting.
func (s *scheduler) decide(key cache.ObjectName) (decision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pod, err := s.pods.Pods(key.Namespace).Get(key.Name)
	if err != nil {
		return decision{}, err
	}
	_, placed := s.placed[pod.UID]
	if placed || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return decision{}, nil
	}
	nodes, err := s.nodes.List(labels.Everything())
	if err != nil {
		return decision{}, err
	}
	d := decision{pod: pod}
	if s.storage != nil {
		if d.claims, err = s.storage.claimsOf(pod); err != nil {
			return decision{}, err
		}
	}
	if d.claims.obstacle != "" {
		d.why = fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), d.claims.obstacle)
	} else {
		d.node, d.why = pickNode(pod, nodes, s.used, d.claims.reject)
	}
	if d.node != nil && len(d.claims.unbound) == 0 {
		s.reserveLocked(pod, d.node.Name)
	} else {
		s.waiting[key] = true
	}
	return d, nil
}
