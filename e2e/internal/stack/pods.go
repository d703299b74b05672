package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-project/berth/agent"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Pod stands in for what runs in a workspace's pods. What it leaves unset fails.
type Pod struct {
	// Ports maps the pod's ports to the addresses of a test's servers.
	Ports map[uint16]string
	// Exec runs a command; see [ExecIn].
	Exec func(ctx context.Context, command agent.PodCommand) error
	// Logs returns a log whose reads fail once the context has ended.
	Logs func(ctx context.Context, options *corev1.PodLogOptions) (io.ReadCloser, error)
}

// Pods is what a member's agent finds in its pods. Its zero value is ready, and safe for concurrent use.
type Pods struct {
	mu          sync.Mutex
	byWorkspace map[types.NamespacedName]Pod
	addresses   map[types.NamespacedName]netip.Addr
	workspaces  map[netip.Addr]types.NamespacedName
}

// Set says what runs in the workspace's pod, and in any that replaces it. The name must fit in a label.
func (p *Pods) Set(namespace, name string, pod Pod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byWorkspace == nil {
		p.byWorkspace = map[types.NamespacedName]Pod{}
	}
	p.byWorkspace[types.NamespacedName{Namespace: namespace, Name: name}] = pod
}

func workspaceOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[berth.LabelWorkspaceName]}
}

func (p *Pods) in(pod *corev1.Pod) Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byWorkspace[workspaceOf(pod)]
}

// address gives each workspace an address of its own, by which dial knows it. Nothing listens there.
func (p *Pods) address(pod *corev1.Pod) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.addresses == nil {
		p.addresses, p.workspaces = map[types.NamespacedName]netip.Addr{}, map[netip.Addr]types.NamespacedName{}
	}
	workspace := workspaceOf(pod)
	if !p.addresses[workspace].IsValid() {
		n := len(p.addresses) + 1
		next := netip.AddrFrom4([4]byte{127, 1 + byte(n>>16), byte(n >> 8), byte(n)})
		p.addresses[workspace], p.workspaces[next] = next, workspace
	}
	return p.addresses[workspace].String()
}

func (p *Pods) dial(ctx context.Context, network, address string) (net.Conn, error) {
	asked, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	server := p.byWorkspace[p.workspaces[asked.Addr()]].Ports[asked.Port()]
	p.mu.Unlock()
	if server == "" {
		return nil, fmt.Errorf("nothing listens at %s", address)
	}
	return new(net.Dialer).DialContext(ctx, network, server)
}

// Exec implements [agent.PodRunner].
func (p *Pods) Exec(ctx context.Context, pod *corev1.Pod, command agent.PodCommand) error {
	if run := p.in(pod).Exec; run != nil {
		return run(ctx, command)
	}
	return fmt.Errorf("pod %s runs no commands", pod.Name)
}

// Logs implements [agent.PodRunner].
func (p *Pods) Logs(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	if logs := p.in(pod).Logs; logs != nil {
		return logs(ctx, options)
	}
	return nil, fmt.Errorf("pod %s has no log", pod.Name)
}

// ExecIn returns a [Pod.Exec] that runs commands on this machine, with the directory as their home.
func ExecIn(home string) func(context.Context, agent.PodCommand) error {
	return func(ctx context.Context, command agent.PodCommand) error {
		cmd := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin"}
		cmd.Stdout, cmd.Stderr, cmd.WaitDelay = command.Stdout, command.Stderr, 5*time.Second
		// With cmd.Stdin, Wait would wait for the input to end.
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		cmd.Cancel = stdin.Close // as in a container, a command whose caller has gone sees its input end
		if err := cmd.Start(); err != nil {
			return err
		}
		go func() {
			defer stdin.Close()
			if command.Stdin != nil {
				_, _ = io.Copy(stdin, command.Stdin)
			}
		}()
		err = cmd.Wait()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = &agent.PodExitError{Code: exit.ExitCode()}
		}
		return cmp.Or(ctx.Err(), err)
	}
}
