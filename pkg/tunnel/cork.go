package tunnel

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
)

// cork gathers the writes of one WebSocket message. Above TLS it saves records, as a client masks and
// writes 4 KiB at a time. Below TLS it saves a system call, and a wake-up of the peer, for each record.
type cork struct {
	io.ReadWriteCloser

	mu sync.Mutex
	// held is nil unless writes are being gathered.
	held *bytes.Buffer
}

var corkBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// gather passes on what write writes in one piece. A nil cork only calls it.
func (c *cork) gather(write func() error) error {
	if c == nil {
		return write()
	}
	held, _ := corkBuffers.Get().(*bytes.Buffer)
	defer corkBuffers.Put(held)
	held.Reset()
	c.mu.Lock()
	c.held = held
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		_, err = c.ReadWriteCloser.Write(held.Bytes())
	}
	c.held = nil
	return err
}

func (c *cork) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.ReadWriteCloser.Write(p)
	}
	return c.held.Write(p)
}

// corks are those of one socket. Either may be nil.
type corks struct{ aboveTLS, belowTLS *cork }

func (c *corks) gather(write func() error) error {
	return c.belowTLS.gather(func() error { return c.aboveTLS.gather(write) })
}

// corkedConn is a connection that TLS will run on.
type corkedConn struct {
	net.Conn

	cork *cork
}

func withCork(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return corkedConn{conn, &cork{ReadWriteCloser: conn}}, nil
}

func (c corkedConn) Write(p []byte) (int, error) { return c.cork.Write(p) }

func (c *corks) findBelow(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if corked, ok := conn.(corkedConn); ok {
		c.belowTLS = corked.cork
	}
}

// Listen wraps the listener below a port's TLS, so that tunnels to it need fewer system calls.
func Listen(listener net.Listener) net.Listener { return corkingListener{listener} }

// Gather sends the TLS records that write causes with one system call, if the connection came from
// [Listen]. Calls for one connection must not overlap.
func Gather(conn net.Conn, write func() error) error {
	var found corks
	found.findBelow(conn)
	return found.gather(write)
}

type corkingListener struct{ net.Listener }

func (l corkingListener) Accept() (net.Conn, error) { return withCork(l.Listener.Accept()) }

// corkFinder finds the cork of the connection that it hands over.
type corkFinder struct {
	http.ResponseWriter

	found *corks
}

func (f corkFinder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(f.ResponseWriter).Hijack()
	f.found.findBelow(conn)
	return conn, buffers, err
}

// corkingTransport puts corks on the one connection that it upgrades.
type corkingTransport struct {
	base  *http.Transport
	corks *corks
}

func (t corkingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := t.base.Clone()
	defer transport.CloseIdleConnections()
	if dial := transport.DialContext; dial != nil {
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			return withCork(dial(ctx, network, address))
		}
	}
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { t.corks.findBelow(got.Conn) }}
	response, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil {
		return nil, err
	}
	if upgraded, ok := response.Body.(io.ReadWriteCloser); ok {
		t.corks.aboveTLS = &cork{ReadWriteCloser: upgraded}
		response.Body = t.corks.aboveTLS
	}
	return response, nil
}
