package link

import (
	"sync/atomic"
	"time"
)

// An agent sends a [Sync] at least every HeartbeatInterval, unless the hub of a large fleet allows it up
// to MaxHeartbeatInterval.
const (
	HeartbeatInterval    = 2 * time.Second
	MaxHeartbeatInterval = 5 * time.Second
)

// Pace is the interval between one member's heartbeats. The zero Pace is HeartbeatInterval. It is safe
// for concurrent use.
type Pace struct{ allowed atomic.Int64 }

// Follow takes up the interval that the hub has allowed.
func (p *Pace) Follow(ack *Ack) { p.allowed.Store(int64(ack.Heartbeat)) }

// Interval is within the limits, whatever the hub has said.
func (p *Pace) Interval() time.Duration {
	return min(max(time.Duration(p.allowed.Load()), HeartbeatInterval), MaxHeartbeatInterval)
}

// UntilBeat returns the interval, shortened to end on a tenth of a second by the clock. The beats of a
// fleet then come in batches, and its hub wakes ten times a second instead of once for each.
func UntilBeat(interval time.Duration) time.Duration {
	const step = 100 * time.Millisecond
	return interval - time.Duration(time.Now().UnixNano())%step
}
