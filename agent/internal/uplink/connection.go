package uplink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-project/berth/pkg/link"
)

const (
	ackTimeout = 2 * time.Second
	// slowestLink, in bytes a second, lengthens the wait for the Ack of a large page.
	slowestLink = 50 << 10
	// syncAttempts lets a busy hub be late without costing it a resync.
	syncAttempts = 3
	sessionRetry = time.Second
	// redialAfter is longer than an election. A replica that brings no answer for so long may be cut off from the leader.
	redialAfter = 25 * time.Second
)

var (
	errRestart  = errors.New("the session has ended")
	errNoAnswer = errors.New("the hub's port is open, but no leading hub answers; see the hub's log")
)

// connection is the link under one identity.
type connection struct {
	config  Config
	hello   link.Hello
	outbox  *outbox
	status  *status
	metrics metrics

	writer *link.Writer
	pace   link.Pace
	// interrupted is signalled when NATS connects or disconnects; messages may have been lost.
	interrupted chan struct{}
	acks        chan link.Message
	deliveries  chan link.Message
	session     atomic.Pointer[string]
	// natsError is why NATS is not connected.
	natsError atomic.Pointer[error]
	seq       uint64
}

func newConnection(config Config, hello link.Hello, reports *outbox, status *status, metrics metrics) *connection {
	return &connection{
		config: config, hello: hello, outbox: reports, status: status, metrics: metrics,
		interrupted: make(chan struct{}, 1),
		acks:        make(chan link.Message, 16),
		deliveries:  make(chan link.Message, 4),
		// An Ack meant for an earlier run of the agent must not match a request of this one.
		seq: rand.Uint64N(1 << 48), //nolint:gosec // It need only differ.
	}
}

func (c *connection) run(ctx context.Context, id identity) error {
	conn, err := c.connect(id)
	if err != nil {
		return err
	}
	defer conn.Close()
	var inbox sync.WaitGroup
	defer inbox.Wait()
	inbox.Go(func() { c.receiveDeliveries(ctx) })

	for answered := time.Now(); ctx.Err() == nil; {
		err := c.converse(ctx)
		if c.session.Swap(nil) != nil || !errors.Is(err, errNoAnswer) {
			answered = time.Now()
		} else if time.Since(answered) > redialAfter {
			answered, _ = time.Now(), conn.ForceReconnect() // fails only if it is closed
		}
		c.metrics.connected.Set(0)
		if cause := c.natsError.Load(); cause != nil && !conn.IsConnected() {
			err = *cause
		}
		c.status.linked(err)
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
	return nil
}

func (c *connection) connect(id identity) (*nats.Conn, error) {
	key, err := id.key()
	if err != nil {
		return nil, err
	}
	publicKey, err := key.PublicKey()
	if err != nil {
		return nil, fmt.Errorf("reading the agent's key: %w", err)
	}
	transport, err := c.config.Route.Transport(id.pin)
	if err != nil {
		return nil, err
	}
	announcePeer(transport, id, c.config.Met)
	interrupt := func(*nats.Conn) { signal(c.interrupted) }
	note := func(_ *nats.Conn, err error) { c.noteNATSError(id, err) }
	conn, err := link.Connect(c.config.Route.HubURL.JoinPath(link.NATSPath).String(), transport, id.member, key, &c.pace,
		nats.ConnectHandler(interrupt),
		nats.ReconnectHandler(interrupt),
		nats.DisconnectErrHandler(func(conn *nats.Conn, err error) { note(conn, err); interrupt(conn) }),
		nats.ReconnectErrHandler(note),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { note(conn, err) }),
	)
	if err != nil {
		return nil, err
	}
	address := link.Address{Member: id.member, PublicKey: publicKey}
	c.writer = link.NewWriter(conn, address.UpSubject())
	var reader link.Reader
	if _, err := conn.Subscribe(address.DownSubject(), func(part *nats.Msg) { c.route(&reader, part) }); err != nil {
		conn.Close()
		return nil, fmt.Errorf("subscribing to the hub: %w", err)
	}
	return conn, nil
}

func (c *connection) noteNATSError(id identity, err error) {
	switch {
	case err == nil:
		return
	case errors.Is(err, nats.ErrAuthorization):
		err = fmt.Errorf("the hub does not accept this agent's key for member %q; if it has left, run `berth join %[1]s` again: %w", id.member, err)
	default:
		err = fmt.Errorf("cannot reach the hub at %s: %w", c.config.Route.HubURL, err)
	}
	c.natsError.Store(&err)
}

// route never blocks. What it drops, the other side sends again.
func (c *connection) route(reader *link.Reader, part *nats.Msg) {
	message, complete, err := reader.Read(part)
	destination := c.acks
	switch {
	case err != nil && message.Ack == nil: // a refusal is worth reading in any protocol version
		c.config.Log.Error(err, "Dropped a message from the hub")
		return
	case err == nil && !complete:
		return
	case message.Delivery != nil:
		destination = c.deliveries
	}
	select {
	case destination <- message:
	default:
	}
}

// converse runs one session: a hello, everything the member holds, and then changes and heartbeats.
func (c *connection) converse(ctx context.Context) error {
	ack, err := c.request(ctx, link.Message{Hello: &c.hello}, ackTimeout)
	if err != nil {
		return err
	}
	c.session.Store(&ack.Session)
	c.metrics.sessions.Inc()
	c.outbox.rewind()
	heartbeat := time.NewTimer(0)
	defer heartbeat.Stop()
	for due := true; ; {
		page, size, err := c.outbox.next(ctx)
		if err != nil {
			return err
		}
		if due || size > 0 {
			if err := c.sync(ctx, ack.Session, page, size); err != nil {
				return err
			}
			heartbeat.Reset(link.UntilBeat(c.pace.Interval()))
		}
		if due = page.Digest == nil; due {
			continue
		}
		c.status.linked(nil)
		c.metrics.connected.Set(1)
		select {
		case <-c.outbox.ready:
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
		page.SentAt = c.config.Now()
		if _, err = c.request(ctx, link.Message{Session: session, Sync: &page}, timeout); !errors.Is(err, errNoAnswer) {
			break
		}
	}
	c.metrics.reports.Add(float64(len(page.Reports) + len(page.Gone)))
	return err
}

func (c *connection) request(ctx context.Context, message link.Message, timeout time.Duration) (link.Message, error) {
	c.seq++
	message.Seq = c.seq
	if err := c.writer.Write(message); err != nil {
		return link.Message{}, fmt.Errorf("sending to the hub at %s: %w", c.config.Route.HubURL, err)
	}
	deadline := time.After(timeout)
	for {
		select {
		case answer := <-c.acks:
			switch {
			case answer.Seq != message.Seq || answer.Ack == nil:
			case answer.Ack.Resync:
				return answer, errRestart
			case answer.Ack.Refusal != "":
				return answer, fmt.Errorf("the hub refused a message: %s", answer.Ack.Refusal)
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
