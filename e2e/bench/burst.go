package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// burst is what many workspaces cost that were created at once.
type burst struct {
	count int
	took  time.Duration
	// used counts from rest until rest.
	used usage
}

func measureBurst(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	b, err := r.runBurst(ctx, "burst", r.burst, details)
	if err != nil {
		return nil, err
	}
	r.burstTook = b.took
	var peak float64
	for _, agent := range r.agents {
		mib, err := agent.peakMiB()
		if err != nil {
			return nil, err
		}
		peak = max(peak, mib)
	}
	count := float64(b.count)
	return figures{
		rowBurst:       inMs(b.took) / count,
		rowHubWrites:   float64(b.used.hubWrites.total()) / count,
		rowCPU:         inMs(b.used.cpu[partHub]+b.used.cpu[partAgents]) / count,
		rowAgentMemory: peak,
	}, nil
}

// measureScale compares a large burst with the usual one, which it runs first if that has not run.
func measureScale(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	if r.burstTook == 0 {
		if _, err := measureBurst(ctx, r, details); err != nil {
			return nil, err
		}
	}
	for _, m := range r.clusters.Members {
		if err := r.addNodes(ctx, m, m.Name+"-more", r.largeBurst); err != nil {
			return nil, err
		}
	}
	large, err := r.runBurst(ctx, "large-burst", r.largeBurst, details)
	if err != nil {
		return nil, err
	}
	return figures{rowScale: (large.took.Seconds() / float64(large.count)) / (r.burstTook.Seconds() / float64(r.burst))}, nil
}

func (r *rig) runBurst(ctx context.Context, namespace string, count int, details io.Writer) (burst, error) {
	b := burst{count: count}
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	running, err := r.watchRunning(ctx, namespace)
	if err := errors.Join(err, r.createNamespace(ctx, namespace)); err != nil {
		return b, err
	}
	before, err := r.usageAtRest(ctx)
	if err != nil {
		return b, err
	}
	stopProfiling := r.profile(ctx, namespace)
	b.took, err = r.startAll(ctx, running, namespace, count)
	if err := errors.Join(err, stopProfiling()); err != nil {
		return b, err
	}
	after, err := r.usageAtRest(ctx)
	if err != nil {
		return b, err
	}
	b.used = after.since(before)
	r.describe(details, b)
	return b, nil
}

// startAll returns the time from before the first create until the last workspace was Running.
func (r *rig) startAll(ctx context.Context, running *sightings, namespace string, count int) (took time.Duration, err error) {
	start := time.Now()
	if err := inParallel(ctx, count, func(ctx context.Context, i int) error { return r.createWorkspace(ctx, namespace, i) }); err != nil {
		return 0, err
	}
	for i := range count {
		at, err := r.awaitRunning(ctx, running, namespace, workspaceName(i))
		if err != nil {
			return 0, err
		}
		took = max(took, at.Sub(start))
	}
	return took, nil
}

func (r *rig) describe(details io.Writer, b burst) {
	fmt.Fprintf(details, "\nA burst of %d took %s.\n", b.count, b.took.Round(time.Millisecond))
	b.used.cpu.describe(details, b.count)
	fmt.Fprintf(details, "\nWrites to the hub:\n%s", b.used.hubWrites)
	fmt.Fprintf(details, "\nWrites to the members, the stand-in's included:\n%s", b.used.memberWrites)
}
