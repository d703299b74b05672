package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/simmember"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	fleetBenchmark = "fleet"
	// teamSize is the workspaces in one namespace.
	teamSize = 100
)

type fleetOptions struct {
	members, nodes, workspaces int
	rest                       time.Duration
}

func (o *fleetOptions) addFlags() {
	flag.IntVar(&o.members, "fleet-members", 1000, "the simulated members of the large fleet")
	flag.IntVar(&o.nodes, "fleet-nodes", 50, "the nodes of each")
	flag.IntVar(&o.workspaces, "fleet-workspaces", 20_000, "the workspaces that run on that fleet")
	flag.DurationVar(&o.rest, "fleet-rest", time.Minute, "how long that fleet is watched at rest")
}

func (o *fleetOptions) validate() error {
	if min(o.members, o.nodes, o.workspaces) < 1 || max(o.members, o.nodes) > 2000 || o.workspaces > maxCount || o.rest < time.Second {
		return fmt.Errorf("-fleet-members and -fleet-nodes must be from 1 to 2000, -fleet-workspaces from 1 to %d, and -fleet-rest at least 1s", maxCount)
	}
	return nil
}

// measureFleet fills a hub of its own with simulated members and workspaces, watches it at rest, and restarts it.
func measureFleet(ctx context.Context, o options, details io.Writer) (measured figures, err error) {
	fmt.Fprintln(os.Stderr, "Running", fleetBenchmark)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	f := &fleetRig{rig: rig{options: o, fail: fail}}
	defer func() { err = f.stop(err) }()
	if err := f.start(ctx); err != nil {
		return nil, fmt.Errorf("starting the fleet's hub: %w", errors.Join(err, context.Cause(ctx)))
	}
	measured = figures{}
	for _, step := range []func(context.Context, io.Writer) (figures, error){f.fill, f.rest, f.restart} {
		found, err := step(ctx, details)
		if maps.Copy(measured, found); err != nil {
			return measured, fmt.Errorf("%s: %w", fleetBenchmark, errors.Join(err, context.Cause(ctx)))
		}
	}
	return measured, nil
}

// fill connects the members and has the hub place every workspace, as it does any other.
func (f *fleetRig) fill(ctx context.Context, details io.Writer) (_ figures, err error) {
	start, size := time.Now(), f.fleet
	f.members, err = simmember.Start(ctx, simmember.Options{
		Client: f.clusters.Hub.Client, Namespace: stack.Namespace, HubURL: "https://" + f.port, Members: size.members, Nodes: size.nodes,
	})
	if err != nil {
		return nil, err
	}
	team := func(i int) string { return fmt.Sprint("team-", i) }
	err = inParallel(ctx, 1+(size.workspaces-1)/teamSize, func(ctx context.Context, i int) error { return f.createNamespace(ctx, team(i)) })
	if err := errors.Join(err, f.awaitRest(ctx)); err != nil {
		return nil, err
	}
	joined := time.Now()
	err = inParallel(ctx, size.workspaces, func(ctx context.Context, i int) error { return f.createWorkspace(ctx, team(i/teamSize), i) })
	if err := errors.Join(err, f.awaitAllRunning(ctx)); err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "\n%d members of %d nodes were Ready after %s, and %d workspaces Running after another %s.\n",
		size.members, size.nodes, joined.Sub(start).Round(time.Second), size.workspaces, time.Since(joined).Round(time.Second))
	metrics, err := f.scrape(ctx)
	if err != nil {
		return nil, err
	}
	decisions := metrics.histogram("berth_hub_placement_seconds")
	if decisions.count() < float64(size.workspaces) {
		fmt.Fprintf(details, "The hub timed only %g placement decisions.\n", decisions.count())
		return nil, nil
	}
	fmt.Fprintf(details, "Of %g placement decisions, half took at most %s, and 99%% at most %s.\n", decisions.count(), decisions.bound(0.5), decisions.bound(0.99))
	return figures{rowDecision: inMs(decisions.bound(0.99))}, nil
}

// awaitAllRunning goes by the hub's own count, since a watch of all workspaces would slow it down.
func (f *fleetRig) awaitAllRunning(ctx context.Context) error {
	most, progressed := 0.0, time.Now()
	return wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		metrics, err := f.scrape(ctx)
		running := metrics[`berth_hub_workspaces{state="Running"}`]
		if running > most {
			most, progressed = running, time.Now()
		} else if time.Since(progressed) > patience {
			return false, fmt.Errorf("%g of %d workspaces are Running, and no more came to be for %s", running, f.created.Load(), patience)
		}
		return running == float64(f.created.Load()), err
	})
}

// awaitRest waits for the writes that the hub puts off, and then for a time without any.
func (f *fleetRig) awaitRest(ctx context.Context) error {
	var wanting error
	err := wait.PollUntilContextTimeout(ctx, quiet, 3*patience, false, func(ctx context.Context) (bool, error) {
		recent, err := f.audit.next()
		if wanting = fmt.Errorf("the hub still writes:\n%s", tally(recent)); len(recent) == 0 {
			wanting = errors.Join(f.members.CheckLinked(time.Time{}), f.checkCounted(ctx), f.checkMembers(ctx))
		}
		return wanting == nil, err
	})
	if err != nil {
		return fmt.Errorf("waiting for rest: %w", errors.Join(err, wanting))
	}
	return nil
}

// checkMembers fails unless every member is Ready, and their status counts all nodes and workspaces.
func (f *fleetRig) checkMembers(ctx context.Context) error {
	var members berth.MemberClusterList
	if err := f.clusters.Hub.Client.List(ctx, &members); err != nil {
		return err
	}
	var placed int32
	for i := range members.Items {
		m := &members.Items[i]
		if !meta.IsStatusConditionTrue(m.Status.Conditions, berth.ConditionReady) || int(m.Status.Nodes) != f.fleet.nodes || m.Status.OrphanCount > 0 {
			return fmt.Errorf("member %s has the status %+v", m.Name, m.Status)
		}
		placed += m.Status.Workspaces
	}
	if placed != f.created.Load() {
		return fmt.Errorf("the members count %d of %d workspaces", placed, f.created.Load())
	}
	return nil
}

// checkWorkspaces fails unless the API server itself shows every workspace Running.
func (f *fleetRig) checkWorkspaces(ctx context.Context) error {
	for page := ""; ; {
		var list berth.WorkspaceList
		if err := f.clusters.Hub.Client.List(ctx, &list, client.Limit(1000), client.Continue(page)); err != nil {
			return err
		}
		for i := range list.Items {
			if ws := &list.Items[i]; ws.Status.State != berth.WorkspaceRunning {
				return fmt.Errorf("workspace %s/%s is %q: %s", ws.Namespace, ws.Name, ws.Status.State, ws.Status.StateMessage)
			}
		}
		if page = list.Continue; page == "" {
			return nil
		}
	}
}

// rest watches the hub that has just placed everything, and so has all that this leaves in its memory.
func (f *fleetRig) rest(ctx context.Context, details io.Writer) (figures, error) {
	if err := f.awaitRest(ctx); err != nil {
		return nil, err
	}
	stopProfiling := f.profile(ctx, "rest")
	start := time.Now()
	before, err := f.hub.cpuTime()
	if err != nil {
		return nil, err
	}
	var most float64
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		mib, err := f.hub.residentMiB()
		most = max(most, mib)
		return time.Since(start) >= f.fleet.rest, err
	})
	after, cpuErr := f.hub.cpuTime()
	took := time.Since(start)
	peak, peakErr := f.hub.peakMiB()
	written, auditErr := f.audit.next()
	metrics, scrapeErr := f.scrape(ctx)
	if err := errors.Join(err, cpuErr, peakErr, auditErr, scrapeErr, stopProfiling(), f.members.CheckLinked(time.Time{})); err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "At rest the hub has %g goroutines and %.0f MiB of live heap. Its memory peaked at %.0f MiB.\n%s",
		metrics["go_goroutines"], metrics["go_gc_heap_live_bytes"]/(1<<20), peak, tally(written))
	return figures{rowRestMemory: most, rowRestCPU: 100 * float64(after-before) / float64(took), rowRestWrites: float64(len(written))}, nil
}
