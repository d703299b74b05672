package homestack

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Workload stands in for a workspace's main container. It calls ready once it serves, and returns some
// time after the context ends, which stands for SIGTERM.
type Workload func(ctx context.Context, member, home string, ready func())

// Workloads says what runs in each workspace, on any member. Its zero value runs nothing but waits.
type Workloads struct{ byWorkspace sync.Map }

// Set holds for the workspace's next pod.
func (w *Workloads) Set(workspace types.NamespacedName, run Workload) {
	w.byWorkspace.Store(workspace, run)
}

func (w *Workloads) of(workspace types.NamespacedName) Workload {
	found, _ := w.byWorkspace.Load(workspace)
	if run, set := found.(Workload); set {
		return run
	}
	return idle
}

func idle(ctx context.Context, _, _ string, ready func()) {
	ready()
	<-ctx.Done()
}
