package workspace

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/wake"
)

// waitingRoom holds the workspaces that wait for room, a member or a claim. They are not polled: when
// anything changes that might help, they are all tried again, oldest first.
type waitingRoom struct {
	called chan struct{}

	mu      sync.Mutex
	created map[client.ObjectKey]time.Time
}

func newWaitingRoom() *waitingRoom {
	return &waitingRoom{called: make(chan struct{}, 1), created: map[client.ObjectKey]time.Time{}}
}

func (w *waitingRoom) enter(ws *berth.Workspace) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.created[client.ObjectKeyFromObject(ws)] = ws.CreationTimestamp.Time
}

func (w *waitingRoom) leave(key client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.created, key)
}

func (w *waitingRoom) call() {
	select {
	case w.called <- struct{}{}:
	default:
	}
}

func (w *waitingRoom) serve(ctx context.Context, queue wake.Queue[reconcile.Request]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.called:
		}
		w.mu.Lock()
		keys := slices.SortedFunc(maps.Keys(w.created), func(a, b client.ObjectKey) int {
			return cmp.Or(w.created[a].Compare(w.created[b]), cmp.Compare(a.Name, b.Name))
		})
		w.mu.Unlock()
		for _, key := range keys {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
		// The longer the line, the longer the rest, so that retrying it cannot crowd out other work.
		select {
		case <-ctx.Done():
		case <-time.After(50*time.Millisecond + time.Duration(len(keys))*time.Millisecond):
		}
	}
}
