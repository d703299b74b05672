package link

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const connectTimeout = 4 * time.Second

// Connect signs in to NATS with the key, over a WebSocket at the URL. It returns at once, and the
// connection keeps trying and reconnecting until it is closed. Nothing is buffered in between. It counts
// as dead when nothing has come for some time longer than the pace.
func Connect(webSocketURL string, transport http.RoundTripper, name string, key nkeys.KeyPair, pace *Pace, options ...nats.Option) (*nats.Conn, error) {
	publicKey, err := key.PublicKey()
	if err != nil {
		return nil, fmt.Errorf("reading the NATS key: %w", err)
	}
	dialer := &webSocketDialer{url: webSocketURL, transport: transport, pace: pace}
	conn, err := nats.Connect("nats://"+ServerName, append([]nats.Option{
		nats.Name(name),
		nats.Nkey(publicKey, key.Sign),
		nats.SetCustomDialer(dialer),
		nats.SkipHostLookup(),
		nats.Timeout(connectTimeout),
		// The library's defaults give up for good.
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(300 * time.Millisecond),
		nats.ReconnectJitter(time.Second, time.Second),
		nats.ReconnectBufSize(-1),
		nats.FlusherTimeout(10 * time.Second),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	dialer.owner.Store(conn)
	return conn, nil
}

// webSocketDialer makes the WebSocket with net/http, which knows proxies, and not with nats.go's own
// client, which does not. It ignores the addresses that a NATS cluster advertises.
type webSocketDialer struct {
	url       string
	transport http.RoundTripper
	pace      *Pace
	owner     atomic.Pointer[nats.Conn]
}

func (d *webSocketDialer) Dial(_, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	//nolint:bodyclose // The library owns the response's body.
	socket, _, err := websocket.Dial(ctx, d.url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: d.transport}})
	if err != nil {
		return nil, err
	}
	return watch(abruptConn{websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket}, d.pace, d.ping), nil
}

func (d *webSocketDialer) ping() {
	if conn := d.owner.Load(); conn != nil && conn.IsConnected() {
		_ = conn.FlushTimeout(deadAfter) // any answer will do
	}
}

// SkipTLSHandshake tells nats.go that TLS is already below the WebSocket.
func (*webSocketDialer) SkipTLSHandshake() bool { return true }

// abruptConn closes without a closing handshake, which would delay reconnecting on a dead link.
type abruptConn struct {
	net.Conn

	socket *websocket.Conn
}

func (c abruptConn) Close() error {
	err := c.socket.CloseNow()
	_ = c.Conn.Close() // only stops its timers by now
	return err
}
