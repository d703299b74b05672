package homestack

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// Kubelet runs a member's pods, with init containers, sidecars and restarts in the real one's order.
type Kubelet struct {
	member              *stack.Member
	root, mover, restic string
	output              *os.File
	workloads           *Workloads

	mu   sync.Mutex
	pods map[types.UID]*pod
	// holds is who may not start a pod.
	holds map[types.NamespacedName]chan struct{}
}

func (k *Kubelet) start(ctx context.Context) (stop func() error, err error) {
	clients, err := kubernetes.NewForConfig(k.member.Admin)
	if err != nil {
		return nil, err
	}
	k.pods, k.holds = map[types.UID]*pod{}, map[types.NamespacedName]chan struct{}{}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	observe := func(object any) {
		seen, ok := object.(*corev1.Pod)
		if !ok || seen.Spec.NodeName == "" {
			return
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		p := k.pods[seen.UID]
		if p == nil {
			n := len(k.pods) + 1
			p = newPod(ctx, k, seen, netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}))
			k.pods[seen.UID] = p
			running.Go(func() { p.run(ctx) })
		}
		if seen.DeletionTimestamp != nil {
			p.terminate()
		}
	}
	factory := informers.NewSharedInformerFactory(clients, 0)
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: observe, UpdateFunc: func(_, object any) { observe(object) }, DeleteFunc: observe,
	})
	factory.Start(ctx.Done())
	return func() error {
		cancel()
		factory.Shutdown()
		running.Wait()
		return nil
	}, err
}

// dial reaches the mover of the pod with the address. Nothing else in a pod listens.
func (k *Kubelet) dial(ctx context.Context, network, address string) (net.Conn, error) {
	asked, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for _, p := range k.matching(func(p *pod) bool { return p.address == asked.Addr() }) {
		if server := p.serverAt(asked.Port()); server != "" {
			return new(net.Dialer).DialContext(ctx, network, server)
		}
	}
	return nil, fmt.Errorf("nothing listens at %s", address)
}

func (k *Kubelet) matching(matches func(*pod) bool) (found []*pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range k.pods {
		if matches(p) {
			found = append(found, p)
		}
	}
	return found
}

func workspaceOf(p *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Labels[berth.LabelWorkspaceName]}
}

// Movers returns the processes that work for the workspace now.
func (k *Kubelet) Movers(workspace types.NamespacedName) (movers []*os.Process) {
	for _, p := range k.matching(func(p *pod) bool { return workspaceOf(p.Pod) == workspace }) {
		movers = append(movers, p.movers()...)
	}
	return movers
}

// Hold keeps the workspace's new pods from starting until release is called, which may be done again.
func (k *Kubelet) Hold(workspace types.NamespacedName) (release func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	hold := make(chan struct{})
	k.holds[workspace] = hold
	return sync.OnceFunc(func() { close(hold) })
}

func (k *Kubelet) awaitRelease(ctx context.Context, workspace types.NamespacedName) {
	k.mu.Lock()
	hold := k.holds[workspace]
	k.mu.Unlock()
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
		}
	}
}
