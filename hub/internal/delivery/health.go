package delivery

import (
	"time"

	"github.com/berth-project/berth/pkg/link"
)

// Identity is the key and the cluster that a member's name is bound to. It is zero before it joins.
type Identity struct {
	PublicKey string
	ClusterID string
}

// State is the state of a member's link.
type State int

// The states of a link.
const (
	// Awaited has not been heard since this hub took the lead, and there is still time.
	Awaited State = iota
	// NotJoined has no identity.
	NotJoined
	// Connected has reported all it holds, and is heard regularly.
	Connected
	// Silent has not been heard for the grace period.
	Silent
)

// Health describes a member's link.
type Health struct {
	State State
	// Known is true if the member has reported all it holds since this hub took the lead.
	Known bool
	Hello link.Hello
	// ClockSkewed is true if the member's clock is more than MaxClockSkew from the hub's.
	ClockSkewed bool
	// Refusal is why the member's last message was refused, if it was.
	Refusal string
}

// MaxClockSkew is the difference between clocks that is worth a warning.
const MaxClockSkew = time.Minute

// Admit lets the identity, and no other, speak as the member.
func (x *Exchange) Admit(member string, identity Identity) {
	x.changeHealth(member, func(p *peer) {
		if identity == (Identity{}) {
			p.health.State = NotJoined
		}
		if p.identity == identity {
			return
		}
		p.hangUp()
		p.identity, p.lastHeard = identity, time.Now()
		if p.health.State == NotJoined && identity != (Identity{}) {
			p.health.State = Awaited
		}
	})
}

// Expel cuts the member off and forgets its reports.
func (x *Exchange) Expel(member string) {
	x.changeHealth(member, func(p *peer) {
		p.hangUp()
		p.identity, p.health, p.lastHeard = Identity{}, Health{}, time.Now()
	})
	x.change(member, func(p *peer) []link.Key { return x.replaceMirror(p, newMirror()) })
}

// Health describes the member's link.
func (x *Exchange) Health(member string) Health {
	x.mu.Lock()
	defer x.mu.Unlock()
	if p := x.members[member]; p != nil {
		return p.health
	}
	return Health{}
}

// Silence is a time for which a member was not heard, by the hub's clock. Until is zero while it lasts.
type Silence struct{ Since, Until time.Time }

// beatsPerSecond is as many heartbeats as the hub asks of a whole fleet, while it can slow them down.
const beatsPerSecond = 200

// heartbeat is the interval that members are allowed. The caller holds the lock.
func (x *Exchange) heartbeat() time.Duration {
	return min(max(time.Duration(len(x.members))*time.Second/beatsPerSecond, link.HeartbeatInterval), link.MaxHeartbeatInterval)
}

// missedBeats is true after a gap that shows trouble before the grace period has passed. The caller holds the lock.
func (x *Exchange) missedBeats(p *peer) bool { return time.Since(p.lastHeard) > 3*x.heartbeat() }

// Silence returns the member's present or latest silence. One that was never heard has been silent
// since the hub learnt of it.
func (x *Exchange) Silence(member string) Silence {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.peer(member)
	if p.health.State != Connected || x.missedBeats(p) {
		return Silence{Since: p.lastHeard}
	}
	return p.silence
}

// SinceHeard returns the time since the member's last message, or since the hub learnt of it.
func (x *Exchange) SinceHeard(member string) time.Duration {
	x.mu.Lock()
	defer x.mu.Unlock()
	return time.Since(x.peer(member).lastHeard)
}

// SubscribeHealth calls wake whenever a member's Health changes. Wake must not block.
func (x *Exchange) SubscribeHealth(wake func(member string)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.onHealthChange = append(x.onHealthChange, wake)
}

func (x *Exchange) changeHealth(member string, edit func(*peer)) {
	x.mu.Lock()
	p := x.peer(member)
	before := p.health
	edit(p)
	changed, subscribers := p.health != before, x.onHealthChange
	x.mu.Unlock()
	if changed {
		for _, wake := range subscribers {
			wake(member)
		}
	}
}

// gracesWhenBehind lengthens the grace period while members wait to resync, which is no fault of theirs.
const gracesWhenBehind = 4

// markSilent goes by the hub's own monotonic clock alone.
func (x *Exchange) markSilent() {
	x.mu.Lock()
	grace := x.grace + x.heartbeat() - link.HeartbeatInterval // slower heartbeats take nothing from it
	if x.turns.behind() {
		grace *= gracesWhenBehind
	}
	deadline := time.Now().Add(-grace)
	overdue := func(p *peer) bool {
		return p.identity != (Identity{}) && p.health.State != Silent && p.lastHeard.Before(deadline)
	}
	var silent []string
	for name, p := range x.members {
		if overdue(p) {
			silent = append(silent, name)
		}
	}
	x.mu.Unlock()
	for _, name := range silent {
		x.changeHealth(name, func(p *peer) {
			if overdue(p) {
				p.health.State = Silent
			}
		})
	}
}
