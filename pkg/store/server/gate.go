package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	// maxRequests is how many requests one repository serves at once. A run of restic makes five.
	maxRequests = 64
	// quietFor is how long a repository must have been unused before it is pruned. It covers a reader that
	// holds no lock.
	quietFor = 10 * time.Second
	// patience is how long a holder waits for a prune before that gives way.
	patience = time.Minute
)

var errInterrupted = errors.New("a holder needs the repository")

// gate keeps a repository's holders and the store's own work on it out of each other's way.
type gate struct {
	mu       sync.Mutex
	requests int
	usedAt   time.Time
	job      *job
}

type job struct {
	exclusive bool
	cancel    context.CancelCauseFunc
	done      chan struct{}
}

// enter admits a request, once no exclusive job runs. Call leave after it.
func (g *gate) enter(ctx context.Context) error {
	for {
		g.mu.Lock()
		running := g.job
		if running == nil || !running.exclusive {
			defer g.mu.Unlock()
			if g.requests >= maxRequests {
				return store.ErrUnavailable.Errorf("a home's repository serves %d requests at once", maxRequests)
			}
			g.requests++
			return nil
		}
		g.mu.Unlock()
		select {
		case <-running.done:
		case <-time.After(patience):
			running.cancel(errInterrupted)
		case <-ctx.Done():
			return store.ErrUnavailable.Errorf("the home's repository is being pruned")
		}
	}
}

func (g *gate) leave(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests--
	g.usedAt = now
}

// begin starts a job, unless another runs or an exclusive one would disturb a holder. Call end after it.
func (g *gate) begin(ctx context.Context, exclusive bool, now time.Time) (_ context.Context, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != nil || (exclusive && (g.requests > 0 || now.Sub(g.usedAt) < quietFor)) {
		return ctx, false
	}
	ctx, cancel := context.WithCancelCause(ctx)
	g.job = &job{exclusive: exclusive, cancel: cancel, done: make(chan struct{})}
	return ctx, true
}

func (g *gate) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.job.cancel(nil)
	close(g.job.done)
	g.job = nil
}

// interrupt makes a job give way at once.
func (g *gate) interrupt() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != nil {
		g.job.cancel(errInterrupted)
	}
}
