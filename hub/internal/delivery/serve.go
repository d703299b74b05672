package delivery

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-project/berth/pkg/link"
)

// inboxParts is how many parts may wait for one member's receiver: two of the largest messages. Beyond
// it they are dropped, so a member that floods the hub delays only itself.
const inboxParts = 64

// partsPerSecond is how fast that receiver works, which bounds the CPU that one member can take.
const partsPerSecond = 1000

// Conn is the part of a NATS connection that the Exchange needs.
type Conn interface {
	link.Publisher
	Subscribe(subject string, handler nats.MsgHandler) (*nats.Subscription, error)
}

// line talks to one identity of a member. Its receiver always runs, and its sender while something is due.
type line struct {
	member   string
	writer   *link.Writer
	inbox    chan *nats.Msg
	receipts chan link.Message
	stop     context.CancelFunc

	// The Exchange's lock guards sending. Only the sender touches sent and retry.
	startSender func()
	sending     bool
	sent        uint64
	retry       *time.Timer
}

// Serve talks to members until the context ends. Only the leader calls it.
func (x *Exchange) Serve(ctx context.Context, conn Conn) error {
	var lines sync.WaitGroup
	subscription, err := conn.Subscribe(link.AllUpSubjects, func(part *nats.Msg) { x.route(ctx, conn, part, &lines) })
	if err != nil {
		return fmt.Errorf("subscribing to members: %w", err)
	}
	ticker := time.NewTicker(min(x.grace/4, time.Second))
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			x.markSilent()
		case <-ctx.Done():
		}
	}
	_ = subscription.Unsubscribe() // fails only if the connection is closed already
	x.mu.Lock()                    // route starts lines under the lock, and no more once ctx has ended
	for _, p := range x.members {
		p.hangUp()
	}
	x.mu.Unlock()
	lines.Wait()
	return nil
}

// route hands a part to its sender's line. The sender is whoever NATS allowed to use the subject.
func (x *Exchange) route(ctx context.Context, conn Conn, part *nats.Msg, lines *sync.WaitGroup) {
	from, _ := link.Sender(part.Subject)
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.members[from.Member]
	if p == nil || p.identity.PublicKey != from.PublicKey || ctx.Err() != nil {
		x.metrics.refused.WithLabelValues("stranger").Inc()
		return
	}
	if p.line == nil {
		lineCtx, stop := context.WithCancel(ctx)
		l := &line{
			member:   p.name,
			writer:   link.NewWriter(conn, from.DownSubject()),
			inbox:    make(chan *nats.Msg, inboxParts),
			receipts: make(chan link.Message, 4),
			stop:     stop,
		}
		l.startSender = func() { lines.Go(func() { x.send(l) }) }
		p.line = l
		lines.Go(func() { x.receive(lineCtx, l) })
	}
	select {
	case p.line.inbox <- part:
	default:
		x.metrics.refused.WithLabelValues("flood").Inc()
	}
}

func (p *peer) hangUp() {
	p.endSession()
	if p.line != nil {
		p.line.stop()
		p.line = nil
	}
}
