package main

import (
	"context"
	"errors"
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
	cpu                     [parts]time.Duration
}

func (u usage) since(before usage) usage {
	u.hubWrites, u.memberWrites = u.hubWrites.since(before.hubWrites), u.memberWrites.since(before.memberWrites)
	for part, used := range before.cpu {
		u.cpu[part] -= used
	}
	return u
}

func (r *rig) usageAtRest(ctx context.Context) (u usage, err error) {
	if err := stack.Until(ctx, patience, func() error { return r.checkCounted(ctx) }); err != nil {
		return u, err
	}
	if u.hubWrites, err = writesAtRest(ctx, r.clusters.Hub.Admin); err != nil {
		return u, err
	}
	var errs [parts]error
	u.cpu[partHub], errs[partHub] = r.hub.cpuTime()
	for _, agent := range r.agents {
		used, err := agent.cpuTime()
		u.cpu[partAgents], errs[partAgents] = u.cpu[partAgents]+used, errors.Join(errs[partAgents], err)
	}
	u.cpu[partAPIServers], errs[partAPIServers] = cpuOfChildren("kube-apiserver")
	u.cpu[partEtcd], errs[partEtcd] = cpuOfChildren("etcd")
	u.cpu[partBenchmark], errs[partBenchmark] = (&process{pid: os.Getpid()}).cpuTime()
	if err := errors.Join(errs[:]...); err != nil {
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
