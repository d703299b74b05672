package homestack

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// cannotStart is the exit code of a container whose command does not exist.
const cannotStart = 128

// execute runs a container once. The end of the context stands for SIGTERM.
func (p *pod) execute(ctx context.Context, c *corev1.Container, started func()) corev1.ContainerStateTerminated {
	switch {
	case len(c.Command) > 0 && c.Command[0] == "/berth-mover":
		exit, err := p.runMover(ctx, c, started)
		if err != nil {
			return corev1.ContainerStateTerminated{ExitCode: cannotStart, Message: err.Error()}
		}
		return exit
	case p.Spec.RestartPolicy == corev1.RestartPolicyNever: // it only has images pulled
		return corev1.ContainerStateTerminated{ExitCode: cannotStart}
	case c.Name == member.MainContainer:
		var home string
		if i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == member.HomeVolume }); i >= 0 {
			home = p.onHost(c, c.VolumeMounts[i].MountPath)
		}
		p.kubelet.workloads.of(workspaceOf(p.Pod))(ctx, p.kubelet.member.Name, home, started)
	default:
		idle(ctx, "", "", started)
	}
	return corev1.ContainerStateTerminated{}
}

func (p *pod) runMover(ctx context.Context, c *corev1.Container, started func()) (exit corev1.ContainerStateTerminated, err error) {
	result := filepath.Join(p.dir, c.Name+".result")
	if err := os.WriteFile(result, nil, 0o600); err != nil {
		return exit, err
	}
	args := slices.Clone(c.Command[1:])
	for i, arg := range args {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--result":
			args[i] = flag + "=" + result
		case "--dir", "--config", "--scratch":
			args[i] = flag + "=" + p.onHost(c, value)
		case "--listen":
			if value, err = p.listenAt(value); err != nil {
				return exit, err
			}
			args[i] = flag + "=" + value
		}
	}
	cmd := exec.CommandContext(p.grace, p.kubelet.mover, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"BERTH_RESTIC=" + p.kubelet.restic}, p.kubelet.output, p.kubelet.output
	if err := cmd.Start(); err != nil {
		return exit, err
	}
	p.track(c.Name, cmd.Process)
	defer p.track(c.Name, nil)
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	started()
	if cmd.Wait() != nil {
		exit.ExitCode = 1
	}
	message, err := os.ReadFile(result)
	exit.Message = string(message)
	return exit, err
}

// listenAt returns the address on this machine that stands for one of the pod's.
func (p *pod) listenAt(inPod string) (string, error) {
	port, err := netip.ParseAddrPort(p.address.String() + inPod)
	if err != nil {
		return "", err
	}
	free, err := new(net.ListenConfig).Listen(p.grace, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers[port.Port()] = free.Addr().String()
	return free.Addr().String(), free.Close()
}

func (p *pod) serverAt(port uint16) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.processes) == 0 { // another program may have the port by now
		return ""
	}
	return p.servers[port]
}

func (p *pod) track(container string, process *os.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.processes[container] = process; process == nil {
		delete(p.processes, container)
	}
}

func (p *pod) movers() []*os.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.processes))
}
