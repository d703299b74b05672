package standin

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Kubelet makes each scheduled pod Running and Ready in one write, and finishes its deletion.
// It leaves a started pod's status alone, so a test may write a crash there.
type Kubelet struct {
	// Hold, if set, is asked before a pod starts and before its deletion finishes. While it returns
	// true the pod waits, with any change that Hold made to its status, and Hold is asked again ten
	// times a second. It gets a copy, and is called for several pods at once.
	Hold func(pod *corev1.Pod) bool
	// Address, if set, gives a pod its address in place of 127.0.0.1. It is called for several pods at once.
	Address func(pod *corev1.Pod) string
}

type kubelet struct {
	Kubelet
	client kubernetes.Interface
	pods   corelisters.PodLister
	queue  queue[cache.ObjectName]
	// held has the UIDs of pods that are yet to start, whatever status Hold gave them.
	held sync.Map
}

func (s Kubelet) install(ctx context.Context, r *runner) error {
	pods := r.informers.Core().V1().Pods()
	k := &kubelet{Kubelet: s, client: r.client, pods: pods.Lister()}
	k.queue = serve(ctx, r, workers, k.reconcile)
	return watch(r, pods.Informer(), func(pod *corev1.Pod, gone bool) {
		if gone {
			k.held.Delete(pod.UID)
		} else if pod.Spec.NodeName != "" {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	})
}

func (k *kubelet) reconcile(ctx context.Context, key cache.ObjectName) error {
	cached, err := k.pods.Pods(key.Namespace).Get(key.Name)
	if err != nil {
		return err
	}
	if !k.hasWork(cached) {
		return nil
	}
	api, pod := k.client.CoreV1().Pods(key.Namespace), cached.DeepCopy()
	switch {
	case k.Hold != nil && k.Hold(pod):
		k.held.Store(pod.UID, true)
		k.queue.AddAfter(key, pollInterval)
		if !equality.Semantic.DeepEqual(pod.Status, cached.Status) {
			_, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		}
	case pod.DeletionTimestamp != nil:
		options := exactly(pod)
		options.GracePeriodSeconds = new(int64(0))
		err = api.Delete(ctx, pod.Name, options)
	default:
		markRunning(pod, k.Address, metav1.Now())
		if _, err = api.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err == nil {
			k.held.Delete(pod.UID)
		}
	}
	return err
}

func (k *kubelet) hasWork(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	if pod.DeletionTimestamp != nil {
		// With no grace left, only finalizers keep the pod.
		return pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0
	}
	_, held := k.held.Load(pod.UID)
	return !finished(pod) && (held || pod.Status.Phase == corev1.PodPending && pod.Status.StartTime == nil)
}

const nodeAddress = "127.0.0.1"

func markRunning(pod *corev1.Pod, addressOf func(*corev1.Pod) string, now metav1.Time) {
	address := nodeAddress
	if addressOf != nil {
		address = addressOf(pod)
	}
	status := &pod.Status
	status.Phase, status.StartTime, status.Reason, status.Message = corev1.PodRunning, &now, "", ""
	status.HostIP, status.HostIPs = nodeAddress, []corev1.HostIP{{IP: nodeAddress}}
	status.PodIP, status.PodIPs = address, []corev1.PodIP{{IP: address}}
	for _, condition := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		setCondition(status, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		state := runningStatus(container, now)
		if policy := container.RestartPolicy; policy == nil || *policy != corev1.ContainerRestartPolicyAlways {
			state.Started = new(false)
			state.State = corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now},
			}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, state)
	}
	for i := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, runningStatus(&pod.Spec.Containers[i], now))
	}
}

func runningStatus(container *corev1.Container, now metav1.Time) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
	}
}
