package homestack

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pod is one pod's life on a node.
type pod struct {
	*corev1.Pod

	kubelet *Kubelet
	address netip.Addr
	dir     string
	// wanted ends when the pod is deleted, and grace when its containers are killed.
	wanted, grace   context.Context
	terminate, kill func()
	// volumes maps each volume's name to its directory.
	volumes map[string]string

	mu        sync.Mutex
	status    corev1.PodStatus
	servers   map[uint16]string
	processes map[string]*os.Process
}

func newPod(ctx context.Context, k *Kubelet, seen *corev1.Pod, address netip.Addr) *pod {
	p := &pod{
		Pod: seen.DeepCopy(), kubelet: k, address: address, dir: filepath.Join(k.root, "pods", string(seen.UID)),
		servers: map[uint16]string{}, processes: map[string]*os.Process{},
	}
	p.grace, p.kill = context.WithCancel(ctx)
	p.wanted, p.terminate = context.WithCancel(p.grace)
	context.AfterFunc(p.wanted, func() { time.AfterFunc(time.Duration(*p.Spec.TerminationGracePeriodSeconds)*time.Second, p.kill) })
	p.status = corev1.PodStatus{Phase: corev1.PodPending, StartTime: new(metav1.Now()), PodIP: address.String()}
	waiting := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for i := range containers {
			all = append(all, corev1.ContainerStatus{Name: containers[i].Name, Image: containers[i].Image,
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}})
		}
		return all
	}
	p.status.InitContainerStatuses, p.status.ContainerStatuses = waiting(p.Spec.InitContainers), waiting(p.Spec.Containers)
	return p
}

func (p *pod) run(ctx context.Context) {
	defer p.kill()
	p.kubelet.awaitRelease(p.wanted, workspaceOf(p.Pod))
	if p.mount(p.wanted) == nil {
		p.runContainers(ctx)
	}
	<-p.wanted.Done()
	_ = os.RemoveAll(p.dir) // what is left goes with the stack
	_ = p.kubelet.member.Client.Delete(ctx, p.DeepCopy(), client.GracePeriodSeconds(0), client.Preconditions{UID: &p.UID})
}

func (p *pod) runContainers(ctx context.Context) {
	// Sidecars are told to stop only once the other containers have ended.
	accompanying, dismiss := context.WithCancel(p.grace)
	var sidecars, containers sync.WaitGroup
	containers.Go(func() {
		for i := range p.Spec.InitContainers {
			c := &p.Spec.InitContainers[i]
			if c.RestartPolicy == nil {
				p.keepRunning(ctx, p.wanted, c, corev1.RestartPolicyOnFailure, func() {})
			} else if p.wanted.Err() == nil {
				started := make(chan struct{})
				announce := sync.OnceFunc(func() { close(started) })
				sidecars.Go(func() {
					defer announce()
					p.keepRunning(ctx, accompanying, c, corev1.RestartPolicyAlways, announce)
				})
				<-started
			}
		}
		for i := range p.Spec.Containers {
			containers.Go(func() { p.keepRunning(ctx, p.wanted, &p.Spec.Containers[i], p.Spec.RestartPolicy, func() {}) })
		}
	})
	containers.Wait()
	dismiss()
	sidecars.Wait()
	p.publish(ctx, func() {
		p.status.Phase = corev1.PodSucceeded
		if slices.ContainsFunc(p.status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Terminated == nil || c.State.Terminated.ExitCode != 0
		}) {
			p.status.Phase = corev1.PodFailed
		}
	})
}

// keepRunning runs a container, again as the policy says, until signal ends.
func (p *pod) keepRunning(ctx, signal context.Context, c *corev1.Container, policy corev1.RestartPolicy, started func()) {
	const backOff = 200 * time.Millisecond
	for p.wanted.Err() == nil {
		exit := p.execute(signal, c, func() {
			p.setState(ctx, c.Name, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
			started()
		})
		p.setState(ctx, c.Name, corev1.ContainerState{Terminated: &exit})
		if policy == corev1.RestartPolicyNever || (policy == corev1.RestartPolicyOnFailure && exit.ExitCode == 0) {
			return
		}
		select {
		case <-p.wanted.Done():
		case <-time.After(backOff):
		}
	}
}

func (p *pod) setState(ctx context.Context, name string, state corev1.ContainerState) {
	p.publish(ctx, func() {
		for _, all := range [][]corev1.ContainerStatus{p.status.InitContainerStatuses, p.status.ContainerStatuses} {
			if i := slices.IndexFunc(all, func(c corev1.ContainerStatus) bool { return c.Name == name }); i >= 0 {
				all[i].State, all[i].Ready, all[i].Started = state, state.Running != nil, new(state.Running != nil)
			}
		}
		if slices.ContainsFunc(p.status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready }) {
			p.status.Phase = corev1.PodRunning
		}
	})
}

func (p *pod) publish(ctx context.Context, change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	truth := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}
	ready := truth[!slices.ContainsFunc(p.status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })]
	p.status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodInitialized, Status: truth[p.status.Phase != corev1.PodPending]},
		{Type: corev1.ContainersReady, Status: ready}, {Type: corev1.PodReady, Status: ready},
	}
	// With the UID, the patch misses a newer pod of the same name.
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{metav1.ObjectMeta{UID: p.UID}, p.status})
	if err == nil {
		err = p.kubelet.member.Client.Status().Patch(ctx, p.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
	if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
		p.kubelet.member.Log.Error(err, "Cannot write a pod's status", "pod", p.Name)
	}
}
