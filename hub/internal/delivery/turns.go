package delivery

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/pkg/link"
)

const (
	// resyncsAtOnce keeps the hub busy although each resync takes a few round trips.
	resyncsAtOnce = 32
	// longestTurn is how long a slow member keeps others waiting. Its own resync goes on.
	longestTurn = time.Second
)

// turns lets only a few members resync at a time, by putting off the answer to the others' hellos. If a
// whole fleet sent its reports at once, all would be answered too late, and send them again.
type turns struct {
	taken chan struct{}
	// waited is when a member last got a turn for which it had to wait.
	waited atomic.Pointer[time.Time]
}

func newTurns() *turns { return &turns{taken: make(chan struct{}, resyncsAtOnce)} }

// behind is true while members wait for their turns, and a little longer.
func (t *turns) behind() bool {
	at := t.waited.Load()
	return at != nil && time.Since(*at) < link.HeartbeatInterval
}

// turn is one member's. The zero turn is over.
type turn struct {
	ends   time.Time
	expiry *time.Timer
	giveUp func()
}

// await returns a turn, in the order of asking, or the zero turn if the context ends.
func (t *turns) await(ctx context.Context) turn {
	select {
	case t.taken <- struct{}{}:
	default:
		select {
		case t.taken <- struct{}{}:
			t.waited.Store(new(time.Now()))
		case <-ctx.Done():
			return turn{}
		}
	}
	giveUp := sync.OnceFunc(func() { <-t.taken })
	return turn{time.Now().Add(longestTurn), time.AfterFunc(longestTurn, giveUp), giveUp}
}

func (t *turn) over() bool { return !time.Now().Before(t.ends) }

func (t *turn) end() {
	if t.giveUp != nil {
		t.expiry.Stop()
		t.giveUp()
		*t = turn{}
	}
}
