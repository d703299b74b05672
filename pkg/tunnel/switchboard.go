package tunnel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-logr/logr"
	"github.com/libp2p/go-yamux/v5"
	"github.com/nats-io/nkeys"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	handshakeTimeout = 8 * time.Second
	// recheckRetry is the wait after a look-up of a member has failed.
	recheckRetry = time.Second
)

var (
	errReplaced    = errors.New("the member has opened another tunnel")
	errNotAdmitted = errors.New("no such member has joined with this key")
)

// Members says who has joined.
type Members interface {
	// Admits reports whether the key may sign in as the member. When that may have changed,
	// call [Switchboard.Recheck].
	Admits(ctx context.Context, member, publicKey string) (bool, error)
}

// Dialer opens streams to members, as a [Switchboard] does.
type Dialer interface {
	Dial(ctx context.Context, member string, target Target) (Conn, error)
}

// Switchboard is the hub's end of all tunnels. Serve it at [Path].
type Switchboard struct {
	members Members
	log     logr.Logger
	tunnels prometheus.Gauge
	streams prometheus.Gauge
	refused *prometheus.CounterVec
	windows budget
	backlog *backlog

	mu    sync.Mutex
	lines map[string]*line
}

// NewSwitchboard returns a switchboard with no tunnels. The registry may be nil.
func NewSwitchboard(members Members, registry prometheus.Registerer, log logr.Logger) *Switchboard {
	factory := promauto.With(registry)
	return &Switchboard{
		members: members, log: log, lines: map[string]*line{}, backlog: newBacklog(),
		tunnels: factory.NewGauge(prometheus.GaugeOpts{Name: "berth_hub_tunnels", Help: "Members that have a tunnel to this replica."}),
		streams: factory.NewGauge(prometheus.GaugeOpts{Name: "berth_hub_tunnel_streams", Help: "Streams that are open to workspaces."}),
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_hub_tunnel_refused_total",
			Help: "Streams that could not be opened, by reason.",
		}, []string{"reason"}),
	}
}

// ServeHTTP keeps a member's tunnel until it breaks, the member leaves or the request's context ends.
func (b *Switchboard) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var below corks
	ws, err := websocket.Accept(corkFinder{w, &below}, request, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}})
	if err != nil {
		return // Accept has answered
	}
	if ws.Subprotocol() != subprotocol {
		_ = ws.Close(websocket.StatusProtocolError, "this hub speaks "+subprotocol+"; upgrade the older of hub and agent")
		return
	}
	conn := newSocket(request.Context(), ws, below)
	defer conn.Close()
	who, err := b.admit(conn)
	if err != nil {
		b.log.V(1).Info("Refused a tunnel", "from", request.RemoteAddr, "cause", err.Error())
		return
	}
	mux, err := yamux.Server(&metered{socket: conn, backlog: b.backlog}, muxConfig(0), b.windows.newShare) // a member opens no streams
	if err != nil {
		b.log.Error(err, "Could not start a tunnel", "member", who.Member)
		return
	}
	defer mux.Close()
	l := &line{
		member: who.Member, socket: conn, mux: mux, backlog: b.backlog, doubted: make(chan struct{}, 1),
		open: map[string]int{}, byService: map[workspaceService]int{},
	}
	defer b.plug(l)()
	b.log.Info("A member opened its tunnel", "member", who.Member, "from", request.RemoteAddr)
	b.watch(l, who)
	b.log.Info("A member's tunnel ended", "member", who.Member, "cause", context.Cause(conn.alive).Error())
}

// admit has the peer prove that it holds a member's key.
func (b *Switchboard) admit(conn *socket) (proof, error) {
	defer time.AfterFunc(handshakeTimeout, func() { conn.end(context.DeadlineExceeded) }).Stop()
	asked := challenge{Nonce: []byte(rand.Text())}
	if err := send(conn, asked); err != nil {
		return proof{}, err
	}
	who, err := receive[proof](conn)
	if err != nil {
		return proof{}, err
	}
	if err := b.verify(conn.alive, asked, who); err != nil {
		refusal := &RefusedError{Reason: NotConnected, Message: fmt.Sprintf("member %.63q: %v", who.Member, err)}
		_ = send(conn, answer{Refused: refusal}) // the tunnel ends either way
		return proof{}, refusal
	}
	return who, send(conn, answer{})
}

func (b *Switchboard) verify(ctx context.Context, asked challenge, who proof) error {
	key, err := nkeys.FromPublicKey(who.PublicKey)
	if err != nil || key.Verify(asked.signed(who.Member), who.Signature) != nil {
		return errors.New("the client did not prove that it has a key")
	}
	switch admitted, err := b.members.Admits(ctx, who.Member, who.PublicKey); {
	case err != nil:
		b.log.Error(err, "Could not look up a member for its tunnel")
		return errors.New("the hub could not look it up; see the hub's log")
	case !admitted:
		return errNotAdmitted
	default:
		return nil
	}
}

// watch returns when the tunnel has ended, and ends it if the member is no longer admitted. A hub that
// cannot tell leaves it open.
func (b *Switchboard) watch(l *line, who proof) {
	// The first look is for a member that left before its line could be found.
	for l.socket.alive.Err() == nil {
		var retry <-chan time.Time
		if admitted, err := b.members.Admits(l.socket.alive, who.Member, who.PublicKey); err != nil {
			retry = time.After(recheckRetry)
		} else if !admitted {
			l.socket.end(errNotAdmitted)
		}
		select {
		case <-l.socket.alive.Done():
		case <-l.doubted:
		case <-retry:
		}
	}
}

// Recheck ends the member's tunnel if its key is no longer admitted. It does not block.
func (b *Switchboard) Recheck(member string) {
	if l := b.lineOf(member); l != nil {
		select {
		case l.doubted <- struct{}{}:
		default:
		}
	}
}

// plug makes the line its member's. An earlier one is ended: its agent has given it up, or is gone.
func (b *Switchboard) plug(l *line) (unplug func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if earlier := b.lines[l.member]; earlier != nil {
		earlier.socket.end(errReplaced)
	}
	b.lines[l.member] = l
	b.tunnels.Set(float64(len(b.lines)))
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.lines[l.member] == l {
			delete(b.lines, l.member)
		}
		b.tunnels.Set(float64(len(b.lines)))
	}
}

func (b *Switchboard) lineOf(member string) *line {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines[member]
}

// Connected reports whether the member has a tunnel to this switchboard.
func (b *Switchboard) Connected(member string) bool { return b.lineOf(member) != nil }

// Dial opens a stream to a target on the member, which takes one round trip. The context bounds only
// the opening. The error is the context's, or a [RefusedError]. The caller must close the stream.
func (b *Switchboard) Dial(ctx context.Context, member string, target Target) (Conn, error) {
	conn, err := b.dial(ctx, member, target)
	if err == nil {
		return conn, nil
	}
	if reason := ReasonOf(err); reason != "" {
		b.refused.WithLabelValues(string(reason)).Inc()
	}
	return nil, err
}

func (b *Switchboard) dial(ctx context.Context, member string, target Target) (*stream, error) {
	l := b.lineOf(member)
	if l == nil {
		return nil, Refuse(NotConnected, "member %q has no tunnel to the hub; see the log of its agent", member)
	}
	if err := l.reserve(target); err != nil {
		return nil, err
	}
	b.streams.Inc()
	return l.dial(ctx, target, func() {
		l.release(target)
		b.streams.Dec()
	})
}
