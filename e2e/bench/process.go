package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	hubProgram   = "berth-hub"
	agentProgram = "berth-agent"
	// clockTick is the unit of times in /proc.
	clockTick = 10 * time.Millisecond
)

// process is a program that the benchmark has started.
type process struct {
	name string
	pid  int
	// profileAddress is set if it serves profiles.
	profileAddress string
	// stop returns once the process has ended.
	stop func()
}

func findPrograms(bin string) error {
	for _, program := range []string{hubProgram, agentProgram} {
		if _, err := os.Stat(filepath.Join(bin, program)); err != nil {
			return fmt.Errorf("%w; run make build", err)
		}
	}
	return nil
}

// launch starts a program from bin/ under its chart's ServiceAccount in the cluster. It logs under the name.
func (r *rig) launch(ctx context.Context, name, program string, cluster *stack.Cluster, args ...string) (*process, error) {
	kubeconfig := filepath.Join(r.secrets, cluster.Name)
	path, err := filepath.Abs(filepath.Join(r.bin, program))
	profileAddress, profileFlags, profileErr := r.profileFlags(ctx)
	if err := errors.Join(err, profileErr, writeKubeconfig(cluster, kubeconfig)); err != nil {
		return nil, err
	}
	defaults := []string{"--kubeconfig=" + kubeconfig, "--namespace=" + stack.Namespace, "--metrics-listen=127.0.0.1:0"}
	started, err := r.spawn(ctx, name, path, slices.Concat(defaults, profileFlags, args))
	if err != nil {
		return nil, err
	}
	started.profileAddress = profileAddress
	return started, nil
}

// spawn starts a process that logs under the name. If it ends before it is stopped, the run fails.
func (r *rig) spawn(ctx context.Context, name, path string, args []string, files ...*os.File) (*process, error) {
	logFile, err := os.Create(filepath.Join(r.logs, name+".log"))
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{} // so that no proxy or GOGC of the caller's changes the figures
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = logFile, logFile, files
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if _ = cmd.Wait(); ctx.Err() == nil {
			r.fail(fmt.Errorf("%s (%s) ended: %s", filepath.Base(path), name, cmd.ProcessState))
		}
	}()
	return &process{name: name, pid: cmd.Process.Pid, stop: func() { cancel(); <-ended }}, nil
}

func writeKubeconfig(cluster *stack.Cluster, path string) error {
	name, account, file := cluster.Name, cluster.Account, clientcmdapi.NewConfig()
	file.CurrentContext = name
	file.Clusters[name] = &clientcmdapi.Cluster{Server: account.Host, CertificateAuthorityData: account.CAData}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: account.BearerToken}
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	return clientcmd.WriteToFile(*file, path)
}

// cpuTime returns the user and system time that the process has used.
func (p *process) cpuTime() (time.Duration, error) {
	// Counted from the field after the program's name, which may hold spaces.
	const userField, systemField = 11, 12
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if len(fields) <= systemField {
		return 0, fmt.Errorf("no CPU time in %q", stat)
	}
	user, userErr := strconv.Atoi(fields[userField])
	system, systemErr := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * clockTick, errors.Join(userErr, systemErr)
}

// cpuOfChildren adds up the CPU time of the benchmark's child processes that run the program.
func cpuOfChildren(program string) (total time.Duration, err error) {
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		return 0, err
	}
	for _, path := range stats {
		var (
			pid, parent int
			state       string
		)
		stat, _ := os.ReadFile(path) // others' processes come and go
		if _, err := fmt.Sscanf(string(stat), "%d ("+program+") %s %d", &pid, &state, &parent); err != nil || parent != os.Getpid() {
			continue
		}
		used, err := (&process{pid: pid}).cpuTime()
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}

// peakMiB returns the most resident memory that the process has had.
func (p *process) peakMiB() (float64, error) { return p.memoryMiB("VmHWM:") }

func (p *process) residentMiB() (float64, error) { return p.memoryMiB("VmRSS:") }

func (p *process) memoryMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if err != nil {
		return 0, err
	}
	var kib float64
	_, rest, _ := strings.Cut(string(status), field)
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("reading the memory of %s: %w", p.name, err)
	}
	return kib / 1024, nil
}
