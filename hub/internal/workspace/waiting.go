package workspace

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/berth-project/berth/hub/internal/wake"
)

// waitingRoom holds workspaces that wait. They are not polled: when anything changes that might concern
// them, they are all looked at again.
type waitingRoom struct {
	called chan struct{}
	// restEach lengthens the rest after a call for each that waits, so that many cannot crowd out other work.
	restEach time.Duration

	mu   sync.Mutex
	keys sets.Set[client.ObjectKey]
}

func newWaitingRoom(restEach time.Duration) *waitingRoom {
	return &waitingRoom{called: make(chan struct{}, 1), restEach: restEach, keys: sets.New[client.ObjectKey]()}
}

func (w *waitingRoom) enter(key client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys.Insert(key)
}

func (w *waitingRoom) leave(key client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys.Delete(key)
}

func (w *waitingRoom) size() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.keys)
}

func (w *waitingRoom) call() { ring(w.called) }

func ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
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
		keys := w.keys.UnsortedList()
		w.mu.Unlock()
		for _, key := range keys {
			queue.Add(reconcile.Request{NamespacedName: key})
		}
		select {
		case <-ctx.Done():
		case <-time.After(50*time.Millisecond + time.Duration(len(keys))*w.restEach):
		}
	}
}
