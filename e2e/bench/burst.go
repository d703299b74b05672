package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/berth-project/berth/e2e/internal/stack"
)

// usage is what the rig has used since it started.
type usage struct {
	hubWrites, memberWrites writes
	hubCPU, agentCPU        time.Duration
}

// measureBurst creates many workspaces at once. Writes and CPU time count from rest until rest.
func measureBurst(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	const namespace = "burst"
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	running, err := r.watchRunning(ctx, namespace)
	if err := errors.Join(err, r.createNamespace(ctx, namespace)); err != nil {
		return nil, err
	}
	before, err := r.usageAtRest(ctx)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := inParallel(ctx, r.burst, func(ctx context.Context, i int) error { return r.createWorkspace(ctx, namespace, i) }); err != nil {
		return nil, err
	}
	var took time.Duration
	for i := range r.burst {
		at, err := r.awaitRunning(ctx, running, namespace, workspaceName(i))
		if err != nil {
			return nil, err
		}
		took = max(took, at.Sub(start))
	}
	after, err := r.usageAtRest(ctx)
	if err != nil {
		return nil, err
	}
	var peak float64
	for _, agent := range r.agents {
		mib, err := agent.peakMiB()
		if err != nil {
			return nil, err
		}
		peak = max(peak, mib)
	}

	count, hubWrites := float64(r.burst), after.hubWrites.since(before.hubWrites)
	hubCPU, agentCPU := after.hubCPU-before.hubCPU, after.agentCPU-before.agentCPU
	fmt.Fprintf(details, "\nThe burst took %s, with %s of the hub's CPU time and %s of the agents'.\n", took.Round(time.Millisecond), hubCPU, agentCPU)
	fmt.Fprintf(details, "\nWrites to the hub:\n%s", hubWrites)
	fmt.Fprintf(details, "\nWrites to the members, the stand-ins' included:\n%s", after.memberWrites.since(before.memberWrites))
	return figures{
		rowBurst:       r.inW(took) / count,
		rowHubWrites:   float64(hubWrites.total()) / count,
		rowCPU:         r.inW(hubCPU+agentCPU) / count,
		rowAgentMemory: peak,
	}, nil
}

func (r *rig) usageAtRest(ctx context.Context) (u usage, err error) {
	if err := stack.Until(ctx, patience, func() error { return r.checkCounted(ctx) }); err != nil {
		return u, err
	}
	if u.hubWrites, err = writesAtRest(ctx, r.clusters.Hub.Admin); err != nil {
		return u, err
	}
	if u.hubCPU, err = r.hub.cpuTime(); err != nil {
		return u, err
	}
	for _, agent := range r.agents {
		used, err := agent.cpuTime()
		if err != nil {
			return u, err
		}
		u.agentCPU += used
	}
	u.memberWrites = writes{}
	for _, m := range r.clusters.Members {
		if err := u.memberWrites.addServed(ctx, m.Admin); err != nil {
			return u, err
		}
	}
	return u, nil
}
