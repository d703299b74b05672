package mover

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// unwatchedPatience is how long a queued mover waits with nobody watching: homes are saved without the agent too.
	unwatchedPatience = 10 * time.Second
	progressInterval  = time.Second
	lingerLimit       = 300 * time.Millisecond
)

// board holds a mover's status, and serves it to a [Client].
type board struct {
	keyFile string
	// finish ends TaskWatch's watching.
	finish func()

	mu         sync.Mutex
	status     Status
	changed    chan struct{}
	watchers   int
	watched    time.Time
	progressed time.Time
	// served is the latest revision that a watcher was sent.
	served int64
}

func newBoard(status Status, keyFile string, finish func()) *board {
	status.Revision = time.Now().UnixMicro()
	return &board{keyFile: keyFile, finish: finish, status: status, changed: make(chan struct{})}
}

func (b *board) get() Status {
	status, _ := b.next()
	return status
}

// next returns the status, and a channel that is closed when it changes.
func (b *board) next() (Status, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status, b.changed
}

func (b *board) update(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.status
	if change(&b.status); b.status != before {
		b.status.Revision++
		close(b.changed)
		b.changed = make(chan struct{})
	}
}

func (b *board) enter(phase Phase) {
	b.update(func(s *Status) { s.Phase, s.Progress, b.progressed = phase, "", time.Now() })
}

// progress shows the text, unless the phase or the last one is too recent: each change is written to an API server.
func (b *board) progress(text func() string) {
	b.update(func(s *Status) {
		if time.Since(b.progressed) >= progressInterval {
			s.Progress, b.progressed = text(), time.Now()
		}
	})
}

// queue returns once the mover is admitted, or nobody is there to admit it.
func (b *board) queue(ctx context.Context) error {
	b.update(func(s *Status) { s.Phase, s.Progress = PhaseQueued, "waiting for other transfers on the node" })
	began := time.Now()
	for {
		status, changed := b.next()
		b.mu.Lock()
		alone := b.watchers == 0 && min(time.Since(b.watched), time.Since(began)) >= unwatchedPatience
		b.mu.Unlock()
		if status.Phase != PhaseQueued || alone {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-time.After(time.Second):
		}
	}
}

func (b *board) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	key, err := os.ReadFile(b.keyFile)
	offered := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
	if err != nil || len(key) == 0 || subtle.ConstantTimeCompare(key, []byte(offered)) != 1 {
		http.Error(w, "this needs the mover's key", http.StatusUnauthorized)
		return
	}
	b.count(+1)
	defer b.count(-1)
	switch request.Method + " " + request.URL.Path {
	case "GET /status":
		after, _ := strconv.ParseInt(request.URL.Query().Get("after"), 10, 64)
		b.await(request.Context(), after)
	case "POST /admit":
		b.update(admit)
	case "POST /finish":
		b.finish()
	default:
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	b.mu.Lock()
	status := b.status
	b.served = status.Revision
	b.mu.Unlock()
	_ = json.NewEncoder(w).Encode(status) // only the connection can fail
}

// linger gives a watcher that is between two requests time to get the last status. The kubelet would be slower to tell.
func (b *board) linger() {
	for began := time.Now(); time.Since(began) < lingerLimit; time.Sleep(time.Millisecond) {
		b.mu.Lock()
		owed := b.served != b.status.Revision && (b.watchers > 0 || time.Since(b.watched) < lingerLimit)
		b.mu.Unlock()
		if !owed {
			return
		}
	}
}

func admit(s *Status) {
	if s.Phase != PhaseQueued {
		return
	}
	s.Phase, s.Progress = PhaseSaving, ""
	if s.Task == TaskRestore {
		s.Phase = PhaseRestoring
	}
}

func (b *board) count(watchers int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers, b.watched = b.watchers+watchers, time.Now()
}

func (b *board) await(ctx context.Context, revision int64) {
	if status, changed := b.next(); status.Revision == revision {
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(MaxWait):
		}
	}
}

// amount writes bytes as a quantity, such as 1.2Gi.
func amount(bytes int64) string {
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1024 && unit < 4; unit++ {
		value /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + "KMGTP"[unit:unit+1] + "i"
}
