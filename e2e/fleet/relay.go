package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

type relayState int

const (
	relayOpen relayState = iota
	relayCut
	relayBlackholed
)

// Relay is a TCP proxy on loopback that fails on request. Put one between two controllers that run in
// the test's process, to stand for the network between their clusters. It is safe for concurrent use.
type Relay struct {
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond // signals a change of state
	state   relayState
	closed  bool
	target  string
	// generation ends when the relay is cut or closed, which resets the connections that began in it.
	generation    context.Context
	endGeneration context.CancelFunc
}

// NewRelay listens on a free port and forwards to target, a host:port. While the target is empty or
// does not answer, connections are reset.
func NewRelay(target string) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", hostPort(loopback, 0))
	if err != nil {
		return nil, fmt.Errorf("start relay: %w", err)
	}
	r := &Relay{listener: listener, target: target}
	r.changed = sync.NewCond(&r.mu)
	r.generation, r.endGeneration = context.WithCancel(context.Background())
	r.running.Go(r.accept)
	return r, nil
}

// Addr returns the host:port to dial. It never changes.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// SetTarget sends new connections to another host:port, such as that of a restarted server.
func (r *Relay) SetTarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// Cut resets every connection, and each new one until [Relay.Heal].
func (r *Relay) Cut() { r.enter(relayCut) }

// Blackhole lets nothing through, not even a close, and tells neither end. A dial still succeeds.
// As when a network drops packets and TCP sends them again, [Relay.Heal] resumes each stream where it
// stopped; call [Relay.Cut] first to lose what was sent meanwhile.
func (r *Relay) Blackhole() { r.enter(relayBlackholed) }

// Heal ends a [Relay.Cut] or a [Relay.Blackhole].
func (r *Relay) Heal() { r.enter(relayOpen) }

// Close resets every connection and frees the port.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Cut()
	_ = r.listener.Close() // fails only when repeated
	r.running.Wait()
}

func (r *Relay) enter(state relayState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case state == relayCut || r.closed:
		r.endGeneration()
	case r.state == relayCut:
		r.generation, r.endGeneration = context.WithCancel(context.Background())
	}
	r.state = state
	r.changed.Broadcast()
}

// pass waits out a blackhole, and reports whether a connection of that generation may go on.
func (r *Relay) pass(generation context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.state == relayBlackholed && generation.Err() == nil {
		r.changed.Wait()
	}
	return generation.Err() == nil
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		r.mu.Lock()
		generation := r.generation
		r.mu.Unlock()
		r.running.Go(func() { r.serve(generation, client) })
	}
}

func (r *Relay) serve(generation context.Context, client net.Conn) {
	server, err := r.dial(generation)
	if err != nil {
		reset(client)
		return
	}
	abort := func() { reset(client); reset(server) }
	defer context.AfterFunc(generation, abort)()
	var directions sync.WaitGroup
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		directions.Go(func() {
			if !r.forward(generation, ends[0], ends[1]) {
				abort()
			}
		})
	}
	directions.Wait()
	_, _ = client.Close(), server.Close()
}

func (r *Relay) dial(generation context.Context) (net.Conn, error) {
	if !r.pass(generation) {
		return nil, generation.Err()
	}
	r.mu.Lock()
	target := r.target
	r.mu.Unlock()
	return new(net.Dialer).DialContext(generation, "tcp", target)
}

// forward copies one direction, and reports whether it came to an orderly end.
func (r *Relay) forward(generation context.Context, from, to net.Conn) bool {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if !r.pass(generation) {
			return false
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return false
		}
		if readErr != nil {
			tcp, ok := to.(*net.TCPConn)
			return errors.Is(readErr, io.EOF) && ok && tcp.CloseWrite() == nil
		}
	}
}

// reset closes a connection with an RST. It may be closed already.
func reset(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
