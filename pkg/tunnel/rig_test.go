package tunnel

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nkeys"
)

// roster admits the member "east" with one key.
type roster struct {
	mu  sync.Mutex
	key string
	err error
}

func (r *roster) Admits(_ context.Context, member, publicKey string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err == nil && member == "east" && publicKey == r.key, r.err
}

func (r *roster) set(key string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.key, r.err = key, err
}

// network is a listener in memory, so that tests can run on synctest's clock.
type network struct {
	accepted chan net.Conn
	closed   chan struct{}
	// losing drops all that is written, and tells neither end.
	losing atomic.Bool
	writes atomic.Int64
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.accepted:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *network) Close() error { close(n.closed); return nil }
func (*network) Addr() net.Addr { return address{} }

func (n *network) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case n.accepted <- lossy{far, n}:
		return lossy{near, n}, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

type lossy struct {
	net.Conn

	network *network
}

func (l lossy) Write(p []byte) (int, error) {
	if l.network.writes.Add(1); l.network.losing.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

// rig is a hub that knows one member.
type rig struct {
	*testing.T

	board   *Switchboard
	roster  roster
	network network
	key     nkeys.KeyPair
}

// inRig runs the test on synctest's clock, which also fails it if a goroutine is left behind.
func inRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.network.accepted, r.network.closed = make(chan net.Conn), make(chan struct{})
		server := &http.Server{Handler: r.board}
		go func() { _ = server.Serve(&r.network) }()
		t.Cleanup(func() { _ = server.Close() })
		test(r)
	})
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.key, r.roster.key = r.newKey()
	r.board = NewSwitchboard(&r.roster, nil, logr.Discard())
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newKey() (nkeys.KeyPair, string) {
	key, err := nkeys.CreateUser()
	r.must(err)
	public, err := key.PublicKey()
	r.must(err)
	return key, public
}

func (r *rig) config(open Opener) Config {
	return Config{
		HubURL: &url.URL{Scheme: "http", Host: "hub.test"}, Transport: &http.Transport{DialContext: r.network.dial},
		Member: "east", Key: r.key, Open: open,
	}
}

func (r *rig) serve(config Config) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var agent sync.WaitGroup
	agent.Go(func() { Serve(ctx, config) })
	stop = func() { cancel(); agent.Wait() }
	r.Cleanup(stop)
	return stop
}

// startAgent returns once the agent has its tunnel.
func (r *rig) startAgent(open Opener) (stop func()) {
	stop = r.serve(r.config(open))
	synctest.Wait()
	return stop
}

func (r *rig) dial(target Target) Conn {
	r.Helper()
	conn, err := r.board.Dial(r.Context(), "east", target)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) refused(target Target, want Reason) error {
	r.Helper()
	_, err := r.board.Dial(r.Context(), "east", target)
	if ReasonOf(err) != want {
		r.Fatalf("got %v, want a refusal as %s", err, want)
	}
	return err
}

func (r *rig) echoes(conn Conn) {
	r.Helper()
	_, err := io.WriteString(conn, "hello")
	r.must(err)
	got := make([]byte, len("hello"))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != "hello" {
		r.Fatalf("the echo is %q, %v", got, err)
	}
}

// breaks waits for the stream to fail.
func (r *rig) breaks(conn Conn, within time.Duration) {
	r.Helper()
	start := time.Now()
	if _, err := io.Copy(io.Discard, conn); err == nil || time.Since(start) > within {
		r.Fatalf("the stream ended after %s with %v, want a failure within %s", time.Since(start), err, within)
	}
}

// pass moves synctest's clock.
func pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func serving(session Session) Opener {
	return func(context.Context, Target) (Session, error) { return session, nil }
}

func echo(_ context.Context, conn Conn) error {
	_, err := io.CopyBuffer(conn, conn, make([]byte, 1<<10))
	return err
}
