package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/berth-project/berth/e2e/internal/stack"
)

// The parts of the rig whose CPU time is told apart.
const (
	partHub = iota
	partAgents
	partAPIServers
	partEtcd
	partBenchmark
	parts
)

var partNames = [parts]string{"berth-hub", "berth-agent", "kube-apiserver", "etcd", "clients, stand-in and relay"}

// usage is what the rig has used since it started.
type usage struct {
	hubWrites, memberWrites writes
	cpu                     cpuTimes
}

type cpuTimes [parts]time.Duration

func (c cpuTimes) since(before cpuTimes) cpuTimes {
	for part, used := range before {
		c[part] -= used
	}
	return c
}

func (c cpuTimes) describe(details io.Writer, workspaces int) {
	fmt.Fprintln(details, "\nCPU time, and that per workspace:")
	for part, used := range c {
		fmt.Fprintf(details, "  %-32s %7.2f s %6.1f ms\n", partNames[part], used.Seconds(), inMs(used)/float64(workspaces))
	}
}

func (r *rig) cpuTimes() (c cpuTimes, err error) {
	var errs [parts]error
	c[partHub], errs[partHub] = r.hub.cpuTime()
	for _, agent := range r.agents {
		used, err := agent.cpuTime()
		c[partAgents], errs[partAgents] = c[partAgents]+used, errors.Join(errs[partAgents], err)
	}
	c[partAPIServers], errs[partAPIServers] = cpuOfChildren("kube-apiserver")
	c[partEtcd], errs[partEtcd] = cpuOfChildren("etcd")
	c[partBenchmark], errs[partBenchmark] = (&process{pid: os.Getpid()}).cpuTime()
	return c, errors.Join(errs[:]...)
}

func (u usage) since(before usage) usage {
	u.hubWrites, u.memberWrites = u.hubWrites.since(before.hubWrites), u.memberWrites.since(before.memberWrites)
	u.cpu = u.cpu.since(before.cpu)
	return u
}

func (r *rig) usageAtRest(ctx context.Context) (u usage, err error) {
	if err := stack.Until(ctx, patience, func() error { return r.checkCounted(ctx) }); err != nil {
		return u, err
	}
	if u.hubWrites, err = writesAtRest(ctx, r.clusters.Hub.Admin); err != nil {
		return u, err
	}
	if u.cpu, err = r.cpuTimes(); err != nil {
		return u, err
	}
	u.memberWrites = writes{}
	for _, m := range r.clusters.Members {
		if err := u.memberWrites.addServed(ctx, m.Admin); err != nil {
			return u, err
		}
	}
	return u, nil
}
