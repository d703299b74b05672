package tunnel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-logr/logr"
	"github.com/libp2p/go-yamux/v5"
	"github.com/nats-io/nkeys"

	"github.com/berth-project/berth/pkg/operator"
)

// redialPause is the least wait before dialling again. As much as thrice that is added at random, so
// that a fleet does not return all at once.
const redialPause = 300 * time.Millisecond

// Session serves one stream, and must return once the context ends. If it returns an error, the hub
// sees the stream fail and not end.
type Session func(ctx context.Context, conn Conn) error

// Opener prepares a stream to the target, or refuses it; an error that is no [RefusedError] counts as
// [Failed]. The context bounds only the opening. A session that it returns is always run, once.
type Opener func(ctx context.Context, target Target) (Session, error)

// Config is what a member's end of a tunnel needs.
type Config struct {
	// HubURL is the hub's address, and Transport the way to it.
	HubURL    *url.URL
	Transport *http.Transport
	// Member and Key are what the member joined as.
	Member string
	Key    nkeys.KeyPair
	Open   Opener
	// Connected, if set, is told when the tunnel opens and ends.
	Connected func(bool)
	Log       logr.Logger
}

// Serve keeps a tunnel to the hub and serves its streams. No failure ends it: it returns when the
// context has ended, and every session with it.
func Serve(ctx context.Context, config Config) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	if config.Connected == nil {
		config.Connected = func(bool) {}
	}
	for logged := false; ; {
		conn, err := config.connect(ctx)
		if err == nil {
			config.Log.Info("Opened the tunnel to the hub")
			config.Connected(true)
			err = config.accept(conn, &sessions)
			config.Connected(false)
			logged = false
		} else if !logged && ctx.Err() == nil {
			config.Log.Error(err, "Cannot open the tunnel to the hub; retrying")
			logged = true
		}
		if !logged && ctx.Err() == nil {
			config.Log.Info("The tunnel to the hub ended", "cause", err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(redialPause + rand.N(3*redialPause)): //nolint:gosec // It need only differ.
		}
	}
}

func (c *Config) connect(ctx context.Context) (*socket, error) {
	patience, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var below corks
	//nolint:bodyclose // The library owns the response's body.
	ws, _, err := websocket.Dial(patience, c.HubURL.JoinPath(Path).String(), &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: corkingTransport{c.Transport, &below}},
		Subprotocols: []string{subprotocol},
	})
	if err != nil {
		return nil, err
	}
	conn := newSocket(ctx, ws, below)
	defer context.AfterFunc(patience, func() { conn.end(patience.Err()) })()
	if err := c.prove(conn); err != nil {
		conn.end(err)
		return nil, fmt.Errorf("signing in: %w", err)
	}
	return conn, nil
}

func (c *Config) prove(conn *socket) error {
	asked, err := receive[challenge](conn)
	if err != nil {
		return err
	}
	publicKey, keyErr := c.Key.PublicKey()
	signature, signErr := c.Key.Sign(asked.signed(c.Member))
	if err := errors.Join(keyErr, signErr); err != nil {
		return err
	}
	if err := send(conn, proof{Member: c.Member, PublicKey: publicKey, Signature: signature}); err != nil {
		return err
	}
	answered, err := receive[answer](conn)
	if err == nil && answered.Refused != nil {
		return answered.Refused
	}
	return err
}

// accept serves streams until the tunnel ends, and returns why it did.
func (c *Config) accept(conn *socket, sessions *sync.WaitGroup) error {
	defer conn.Close()
	unread := newBacklog()
	// The hub keeps to maxStreams, but counts a stream as closed a little before this end does.
	mux, err := yamux.Client(&metered{socket: conn, backlog: unread}, muxConfig(2*maxStreams), new(budget).newShare)
	if err != nil {
		return err
	}
	defer mux.Close()
	for {
		accepted, err := mux.AcceptStream()
		if err != nil {
			return err
		}
		sessions.Go(func() { c.serve(conn, unread, newStream(accepted, nil)) })
	}
}

func (c *Config) serve(tunnel *socket, unread *backlog, conn *stream) {
	ctx, cancel := context.WithCancel(tunnel.alive)
	defer cancel()
	// A session that waits for its server would never find out that its stream has ended.
	grace := time.AfterFunc(math.MaxInt64, cancel)
	defer grace.Stop()
	defer conn.abort()
	_ = conn.SetReadDeadline(time.Now().Add(openTimeout)) // never fails
	target, err := receive[Target](conn)
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	sessions := unread.open(tunnel, conn, target.ID, func() { grace.Reset(lingerTimeout) })
	session, err := c.open(ctx, target, sessions)
	if err != nil {
		refusal := &RefusedError{Reason: Failed, Message: operator.Truncate(err.Error(), maxRefusal)}
		if reason := ReasonOf(err); reason != "" {
			refusal.Reason = reason
		}
		_ = send(conn, answer{Refused: refusal}) // if the hub has gone, nobody is left to tell
		_ = conn.Close()
		return
	}
	if err := send(conn, answer{}); err != nil {
		cancel() // the session still runs, to let go of what it holds
	}
	if err := session(ctx, conn); err != nil {
		c.Log.V(1).Info("A stream failed", "namespace", target.Namespace, "name", target.Name, "service", target.Service, "cause", err.Error())
		return
	}
	_ = conn.Close()
}

func (c *Config) open(ctx context.Context, target Target, sessions int) (Session, error) {
	if sessions > maxWorkspaceSessions && target.Service != ServiceUse {
		return nil, Refuse(Busy, "the server of workspace %s/%s has yet to let go of %d connections; try again later", target.Namespace, target.Name, maxWorkspaceSessions)
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	return c.Open(ctx, target)
}
