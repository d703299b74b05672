package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// session is one run of ordered messages with an agent.
type session struct {
	id      string
	hello   link.Hello
	lastSeq uint64
	// staged collects the resync. The member's last complete mirror stands until it is whole, so a
	// resync that is cut short never makes anything look absent.
	staged *mirror
	ended  chan struct{}
}

// errResync asks the agent for a new session. It is routine, as after either side restarts.
var errResync = errors.New("start a new session")

func (p *peer) endSession() {
	if p.session != nil {
		close(p.session.ended)
		p.session = nil
	}
}

func (x *Exchange) receive(ctx context.Context, l *line) {
	var reader link.Reader
	logLimit := rate.Sometimes{Interval: 10 * time.Second}
	pace := rate.NewLimiter(partsPerSecond, partsPerSecond)
	var resync turn
	defer resync.end()
	for {
		select {
		case <-ctx.Done():
			return
		case part := <-l.inbox:
			_ = pace.Wait(ctx) // fails only when the loop is about to end
			message, complete, err := reader.Read(part)
			if complete {
				if message.Hello != nil && resync.over() {
					resync = x.turns.await(ctx)
				}
				err = x.handle(l, message)
			}
			if err != nil {
				x.refuse(l, message.Seq, err, &logLimit)
			}
			if err != nil || (message.Sync != nil && message.Sync.Digest != nil) {
				resync.end()
			}
		}
	}
}

func (x *Exchange) refuse(l *line, seq uint64, reason error, logLimit *rate.Sometimes) {
	ack := &link.Ack{Refusal: operator.Truncate(reason.Error(), 1024), Resync: errors.Is(reason, errResync)}
	if !ack.Resync {
		x.metrics.refused.WithLabelValues("invalid").Inc()
		logLimit.Do(func() { x.log.Error(reason, "Refused a message", "member", l.member) })
		x.changeHealth(l.member, func(p *peer) { p.health.Refusal = ack.Refusal })
	}
	l.answer(link.Message{Seq: seq, Ack: ack})
}

// answer drops an Ack that cannot be sent: the agent asks again.
func (l *line) answer(ack link.Message) { _ = l.writer.Write(ack) }

func (x *Exchange) handle(l *line, message link.Message) error {
	switch {
	case message.Hello != nil:
		return x.greet(l, message)
	case message.Sync != nil:
		return x.sync(l, message)
	case message.Receipt != nil:
		select {
		case l.receipts <- message:
		default:
		}
		return nil
	default:
		return errors.New("malformed message: it holds no hello, sync or receipt")
	}
}

func (x *Exchange) greet(l *line, message link.Message) error {
	id := rand.Text()
	x.mu.Lock()
	p := x.peer(l.member)
	current, bound := p.line == l, p.identity.ClusterID
	if current && message.Hello.ClusterID == bound {
		p.endSession()
		p.session = &session{id: id, hello: *message.Hello, staged: newMirror(), ended: make(chan struct{})}
	}
	x.mu.Unlock()
	if !current {
		return errResync
	}
	if message.Hello.ClusterID != bound {
		return fmt.Errorf("member %q is bound to the cluster %s, but its key was used from %.128s; join that cluster under a name of its own",
			l.member, bound, message.Hello.ClusterID)
	}
	x.metrics.sessions.Inc()
	l.answer(link.Message{Session: id, Seq: message.Seq, Ack: &link.Ack{}})
	return nil
}

func (x *Exchange) sync(l *line, message link.Message) error {
	entries, invalid := entriesOf(message.Sync.Reports)
	var fresh bool
	var heartbeat time.Duration
	var err error
	x.change(l.member, func(p *peer) (wake []link.Key) {
		s := p.session
		heartbeat = x.heartbeat()
		if p.line != l || s == nil || s.id != message.Session {
			err = fmt.Errorf("unknown session: %w", errResync)
			return nil
		}
		if fresh = message.Seq > s.lastSeq; fresh {
			s.lastSeq = message.Seq
			if err = invalid; err == nil {
				wake, err = x.apply(p, message.Sync, entries)
			}
		}
		return wake
	})
	if err != nil || !fresh {
		return err
	}
	// Only now, when subscribers have taken in the reports, does the member count as connected.
	x.changeHealth(l.member, func(p *peer) {
		if p.line != l || p.session == nil || p.session.staged != nil {
			return
		}
		if p.health.State != Connected || x.missedBeats(p) {
			p.silence = Silence{p.lastHeard, time.Now()}
		}
		p.lastHeard = time.Now()
		p.health = Health{State: Connected, Known: true, Hello: p.session.hello, ClockSkewed: skewed(message.Sync.SentAt, p.health.ClockSkewed)}
	})
	x.metrics.reports.Add(float64(len(message.Sync.Reports) + len(message.Sync.Gone)))
	l.answer(link.Message{Session: message.Session, Seq: message.Seq, Ack: &link.Ack{Heartbeat: heartbeat}})
	return nil
}

// skewed has some slack, so that a clock near the limit does not rewrite status with each heartbeat.
func skewed(sentAt time.Time, was bool) bool {
	limit := MaxClockSkew
	if was {
		limit -= MaxClockSkew / 4
	}
	return time.Since(sentAt).Abs() > limit
}

// apply takes in all of a Sync, whose reports are the entries, or none of it, and returns the keys to wake.
func (x *Exchange) apply(p *peer, sync *link.Sync, entries []entry) (wake []link.Key, err error) {
	target, set := p.held, func(key link.Key, e entry) { wake = append(wake, x.record(p, key, e)...) }
	if staged := p.session.staged; staged != nil {
		target, set = staged, staged.set
	}
	if err := target.admit(entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		set(e.report.Key, e)
	}
	for _, key := range sync.Gone {
		set(key, entry{})
	}
	switch {
	case sync.Digest == nil:
	case *sync.Digest != target.digest:
		p.endSession()
		return wake, fmt.Errorf("the hub's copy of the reports has drifted: %w", errResync)
	case p.session.staged != nil:
		wake = x.replaceMirror(p, p.session.staged)
		p.session.staged = nil
		for key := range p.unsettled {
			p.orders[key].attempts, p.orders[key].notBefore = 0, time.Time{}
		}
		p.poke()
	}
	return wake, nil
}

func (x *Exchange) replaceMirror(p *peer, next *mirror) []link.Key {
	var wake []link.Key
	for key := range p.held.entries {
		if !next.entries[key].exists() {
			wake = append(wake, x.record(p, key, entry{})...)
		}
	}
	for key, e := range next.entries {
		wake = append(wake, x.record(p, key, e)...)
	}
	return wake
}
