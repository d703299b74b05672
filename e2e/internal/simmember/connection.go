package simmember

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/tunnel"
)

// These are the agent's, in agent/internal/uplink: they decide how hard a fleet presses a slow hub.
const (
	ackTimeout   = 2 * time.Second
	slowestLink  = 50 << 10
	syncAttempts = 3
	sessionRetry = time.Second
)

var (
	errRestart  = errors.New("the session has ended")
	errNoAnswer = errors.New("the hub does not answer")
)

// connection is a member's end of the link.
type connection struct {
	*Member

	writer      *link.Writer
	pace        link.Pace
	interrupted chan struct{}
	acks        chan link.Message
	session     atomic.Pointer[string]
	seq         uint64

	// Only the subscription touches these.
	reader    link.Reader
	delivered link.Message
}

// connect keeps the link and the tunnel up until the context ends.
func (m *Member) connect(ctx context.Context, route link.Route, pin link.Pin, running *sync.WaitGroup) error {
	transport, err := route.Transport(pin)
	if err != nil {
		return err
	}
	tunnelTransport := transport.Clone()
	c := &connection{Member: m, interrupted: make(chan struct{}, 1), acks: make(chan link.Message, 16), seq: rand.Uint64N(1 << 48)}
	interrupt := func(*nats.Conn) { signal(c.interrupted) }
	conn, err := link.Connect(route.HubURL.JoinPath(link.NATSPath).String(), transport, m.Name, m.key, &c.pace,
		nats.ConnectHandler(interrupt),
		nats.ReconnectHandler(interrupt),
		nats.DisconnectErrHandler(func(conn *nats.Conn, _ error) { interrupt(conn) }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
	)
	if err != nil {
		return err
	}
	address := link.Address{Member: m.Name, PublicKey: m.publicKey}
	c.writer = link.NewWriter(conn, address.UpSubject())
	if _, err := conn.Subscribe(address.DownSubject(), c.receive); err != nil {
		conn.Close()
		return err
	}
	running.Go(func() {
		defer conn.Close()
		c.run(ctx)
	})
	running.Go(func() {
		tunnel.Serve(ctx, tunnel.Config{
			HubURL: route.HubURL, Transport: tunnelTransport, Member: m.Name, Key: m.key, Connected: m.tunnelled.Store, Log: logr.Discard(),
			Open: func(context.Context, tunnel.Target) (tunnel.Session, error) {
				return nil, tunnel.Refuse(tunnel.NotRunning, "a simulated member has no pods")
			},
		})
	})
	return nil
}

func (c *connection) receive(part *nats.Msg) {
	message, complete, _ := c.reader.Read(part) // what is dropped, the other side sends again
	switch session := c.session.Load(); {
	case !complete:
	case message.Delivery == nil:
		select {
		case c.acks <- message:
		default:
		}
	case session != nil && message.Session == *session && (message.Session != c.delivered.Session || message.Seq > c.delivered.Seq):
		c.delivered = link.Message{Session: message.Session, Seq: message.Seq, Receipt: c.carryOut(message.Delivery.Items)}
		_ = c.writer.Write(c.delivered) // without a receipt the hub delivers again
	}
}

func (c *connection) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := c.converse(ctx)
		c.session.Store(nil)
		c.resynced.Store(nil)
		pause := sessionRetry
		if errors.Is(err, errRestart) || errors.Is(err, errNoAnswer) {
			pause /= 10
		}
		select {
		case <-time.After(pause):
		case <-c.interrupted:
		case <-ctx.Done():
		}
	}
}

// converse runs one session: a hello, everything the member holds, and then changes and heartbeats.
func (c *connection) converse(ctx context.Context) error {
	ack, err := c.request(ctx, link.Message{Hello: &c.hello}, ackTimeout)
	if err != nil {
		return err
	}
	c.session.Store(&ack.Session)
	c.sessions.Add(1)
	c.rewind()
	heartbeat := time.NewTimer(0)
	defer heartbeat.Stop()
	for due := true; ; {
		page, size := c.nextPage()
		if due || size > 0 {
			if err := c.sync(ctx, ack.Session, page, size); err != nil {
				return err
			}
			heartbeat.Reset(link.UntilBeat(c.pace.Interval()))
		}
		if due = page.Digest == nil; due {
			continue
		}
		c.resynced.CompareAndSwap(nil, new(time.Now()))
		select {
		case <-c.ready:
		case <-heartbeat.C:
			due = true
		case <-c.interrupted:
			return errRestart
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *connection) sync(ctx context.Context, session string, page link.Sync, size int) (err error) {
	timeout := ackTimeout + time.Duration(size/slowestLink)*time.Second
	for range syncAttempts {
		page.SentAt = time.Now()
		if _, err = c.request(ctx, link.Message{Session: session, Sync: &page}, timeout); !errors.Is(err, errNoAnswer) {
			break
		}
		c.repeats.Add(1)
	}
	return err
}

func (c *connection) request(ctx context.Context, message link.Message, timeout time.Duration) (link.Message, error) {
	c.seq++
	message.Seq = c.seq
	if err := c.writer.Write(message); err != nil {
		return link.Message{}, err
	}
	for deadline := time.After(timeout); ; {
		select {
		case answer := <-c.acks:
			switch {
			case answer.Seq != message.Seq || answer.Ack == nil:
			case answer.Ack.Resync:
				return answer, errRestart
			case answer.Ack.Refusal != "":
				return answer, errors.New(answer.Ack.Refusal)
			default:
				c.pace.Follow(answer.Ack)
				return answer, nil
			}
		case <-deadline:
			return link.Message{}, errNoAnswer
		case <-c.interrupted:
			return link.Message{}, errRestart
		case <-ctx.Done():
			return link.Message{}, ctx.Err()
		}
	}
}
