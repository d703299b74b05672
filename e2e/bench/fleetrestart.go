package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	newTeam       = "newcomers"
	newWorkspaces = 16
	// One member in so many has news for the restarted hub.
	membersPerNews = 20
)

// restart times a new hub from taking the lead until it has caught up. While there is none, containers
// restart on some members, so that the status which it finds is not all right already.
func (f *fleetRig) restart(ctx context.Context, details io.Writer) (figures, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	running, err := f.watchRunning(ctx, newTeam)
	if err := errors.Join(err, f.createNamespace(ctx, newTeam)); err != nil {
		return nil, err
	}
	before := f.members.Traffic()
	f.hub.stop()
	news, err := f.makeNews()
	if err != nil {
		return nil, err
	}
	launched := time.Now()
	if err := f.launchHub(ctx); err != nil {
		return nil, err
	}
	stopProfiling := f.profile(ctx, "restart")
	err = f.catchUp(ctx, launched, running, news)
	done := time.Now()
	cpu, cpuErr := f.hub.cpuTime()
	if err := errors.Join(err, stopProfiling()); err != nil {
		return nil, err
	}
	lead, leadErr := f.leadTaken(ctx, launched)
	// Whatever the hub would rewrite, it has by the time that it rests.
	f.audit.kept = []write{}
	if err := errors.Join(cpuErr, leadErr, f.awaitRest(ctx), f.checkWorkspaces(ctx)); err != nil {
		return nil, err
	}
	rewrites, err := f.withoutNewWork(ctx, f.audit.kept, news)
	peak, peakErr := f.hub.peakMiB()
	if err := errors.Join(err, peakErr); err != nil {
		return nil, err
	}
	traffic := f.members.Traffic().Since(before)
	fmt.Fprintf(details, "The restarted hub took the lead after %s, and had caught up after another %s, with %s of CPU time in all and at most %.0f MiB.\n",
		lead.Sub(launched).Round(time.Millisecond), done.Sub(lead).Round(time.Millisecond), cpu, peak)
	fmt.Fprintf(details, "Members opened %d sessions, repeated %d syncs, and got %d items for %d new workspaces. The hub made %d writes, and %d were not for those or for %d restarted containers.\n%s",
		traffic.Sessions, traffic.Repeats, traffic.Items, newWorkspaces, len(f.audit.kept), len(rewrites), len(news), tally(rewrites))
	return figures{rowRecovery: inMs(done.Sub(lead)), rowRewrites: float64(len(rewrites))}, nil
}

// makeNews returns the workspaces whose container it has restarted.
func (f *fleetRig) makeNews() (news []client.ObjectKey, err error) {
	for members := range slices.Chunk(f.members.Members, membersPerNews) {
		for _, m := range members {
			key, err := m.RestartContainer()
			if err != nil {
				return nil, err
			}
			if key.Name != "" {
				news = append(news, client.ObjectKey{Namespace: key.Namespace, Name: key.Name})
				break
			}
		}
	}
	return news, nil
}

// catchUp creates the new work as soon as the webhook answers. It returns once that is Running, every
// member has resynced, status shows the news, and no controller has anything left to look at.
func (f *fleetRig) catchUp(ctx context.Context, launched time.Time, running *sightings, news []client.ObjectKey) error {
	if err := f.clusters.Hub.AwaitAdmission(ctx); err != nil {
		return fmt.Errorf("waiting for the webhook: %w", err)
	}
	if err := inParallel(ctx, newWorkspaces, func(ctx context.Context, i int) error { return f.createWorkspace(ctx, newTeam, i) }); err != nil {
		return err
	}
	for i := range newWorkspaces {
		if _, err := f.awaitRunning(ctx, running, newTeam, workspaceName(i)); err != nil {
			return err
		}
	}
	if err := stack.Until(ctx, patience, func() error { return f.members.CheckLinked(launched) }); err != nil {
		return err
	}
	for _, key := range news {
		if err := stack.Until(ctx, patience, func() error { return f.checkRestartShown(ctx, key) }); err != nil {
			return err
		}
	}
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		metrics, err := f.scrape(ctx)
		queued, hasQueues := metrics.sum("workqueue_depth")
		working, hasWorkers := metrics.sum("controller_runtime_active_workers")
		return hasQueues && hasWorkers && queued+working == 0, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the hub's queues to empty: %w", err)
	}
	return nil
}

func (f *fleetRig) checkRestartShown(ctx context.Context, key client.ObjectKey) error {
	var ws berth.Workspace
	if err := f.clusters.Hub.Client.Get(ctx, key, &ws); err != nil {
		return err
	}
	if containers := ws.Status.PodTemplatePod.Containers; len(containers) == 0 || containers[0].Restarts == 0 {
		return fmt.Errorf("workspace %s does not show that its container restarted", key)
	}
	return nil
}

func (f *fleetRig) leadTaken(ctx context.Context, launched time.Time) (time.Time, error) {
	var lease coordinationv1.Lease
	if err := f.clusters.Hub.Client.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: hubProgram}, &lease); err != nil {
		return time.Time{}, err
	}
	if at := lease.Spec.AcquireTime; at == nil || at.Time.Before(launched) {
		return time.Time{}, fmt.Errorf("the lease was acquired at %v, before the restart", at)
	}
	return lease.Spec.AcquireTime.Time, nil
}

// withoutNewWork leaves out the writes in the new namespace, those of the counts that it raises on its
// kind and its members, and one for each piece of news.
func (f *fleetRig) withoutNewWork(ctx context.Context, written []write, news []client.ObjectKey) ([]write, error) {
	var added berth.WorkspaceList
	if err := f.clusters.Hub.Client.List(ctx, &added, client.InNamespace(newTeam)); err != nil {
		return nil, err
	}
	counting, once := sets.New(target{Resource: "workspacekinds", Subresource: "status", Name: kindName}), sets.New[target]()
	for i := range added.Items {
		counting.Insert(target{Resource: "memberclusters", Subresource: "status", Name: added.Items[i].Status.Cluster})
	}
	for _, key := range news {
		once.Insert(target{Resource: "workspaces", Subresource: "status", Namespace: key.Namespace, Name: key.Name})
	}
	return slices.DeleteFunc(slices.Clone(written), func(w write) bool {
		due := once.Has(w.Target)
		once.Delete(w.Target)
		return due || w.Target.Namespace == newTeam || counting.Has(w.Target)
	}), nil
}
