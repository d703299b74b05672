package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// patience is how long a wait goes on while no workspace makes progress.
const patience = time.Minute

// sightings records, by workspace name, when watches first showed something to be so.
type sightings struct {
	// what completes "workspace NAME has no".
	what    string
	first   sync.Map
	changed chan struct{}
}

func newSightings(what string) *sightings {
	return &sightings{what: what, changed: make(chan struct{}, 1)}
}

// watch feeds s with the namespace's objects that match, until the context ends.
func watch[T client.Object](ctx context.Context, s *sightings, config *rest.Config, namespace string, kind T, matches func(T) bool) error {
	objects, err := cache.New(config, cache.Options{Scheme: operator.NewScheme(), DefaultNamespaces: map[string]cache.Config{namespace: {}}})
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	see := func(seen any) {
		if object, ok := seen.(T); ok && matches(object) {
			s.record(workspaceOf(object))
		}
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, next any) { see(next) }}); err != nil {
		return err
	}
	go objects.Start(ctx) //nolint:errcheck // It fails only if it is started twice.
	if !objects.WaitForCacheSync(ctx) {
		return fmt.Errorf("watching for a %s: %w", s.what, ctx.Err())
	}
	return nil
}

func workspaceOf(object client.Object) string {
	if assigned, ok := object.(*member.AssignedWorkspace); ok {
		return assigned.Spec.Name
	}
	return cmp.Or(object.GetLabels()[berth.LabelWorkspaceName], object.GetName())
}

func (s *sightings) record(workspace string) {
	if _, known := s.first.LoadOrStore(workspace, time.Now()); !known {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}

// await returns the time of the workspace's sighting. Only one goroutine may call it.
func (s *sightings) await(ctx context.Context, workspace string) (time.Time, error) {
	for {
		value, _ := s.first.Load(workspace)
		if at, seen := value.(time.Time); seen {
			return at, nil
		}
		select {
		case <-s.changed:
		case <-time.After(patience):
			return time.Time{}, fmt.Errorf("workspace %s has no %s, and no other got one for %s", workspace, s.what, patience)
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("workspace %s has no %s: %w", workspace, s.what, ctx.Err())
		}
	}
}

func (r *rig) watchRunning(ctx context.Context, namespace string) (*sightings, error) {
	running := newSightings("Running state")
	return running, watch(ctx, running, r.clusters.Hub.Admin, namespace, &berth.Workspace{},
		func(ws *berth.Workspace) bool { return ws.Status.State == berth.WorkspaceRunning })
}

// awaitRunning returns when the workspace was first Running, or else what the hub says of it.
func (r *rig) awaitRunning(ctx context.Context, running *sightings, namespace, name string) (time.Time, error) {
	at, err := running.await(ctx, name)
	var ws berth.Workspace
	if err != nil && r.clusters.Hub.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &ws) == nil {
		err = fmt.Errorf("%w; it is %q: %s", err, ws.Status.State, ws.Status.StateMessage)
	}
	return at, err
}
