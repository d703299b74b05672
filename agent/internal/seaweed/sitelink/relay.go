package sitelink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
)

const relayTimeout = 20 * time.Second

// Relay is the way through the hub to another member's filer.
type Relay struct {
	// HubName is in the hub's certificate, which one of the CAs has signed.
	HubName string
	CAs     []byte
	Proxy   *url.URL
	Token   string
}

// Dial takes the URL of one of the filer's ports at the hub. The hub sees only TLS go through.
func (r Relay) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(r.CAs)
	transport := &http.Transport{Proxy: http.ProxyURL(r.Proxy), TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: r.HubName}}
	if r.Proxy != nil && r.Proxy.Scheme == "https" { // net/http uses this for the hop to the proxy alone
		public, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		public.AppendCertsFromPEM(r.CAs)
		transport.DialTLSContext = (&tls.Dialer{Config: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: public}}).DialContext
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	//nolint:bodyclose // The library owns the response's body.
	socket, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: transport}, HTTPHeader: http.Header{"Authorization": {"Bearer " + r.Token}},
	})
	if err != nil && response != nil && response.Body != nil {
		cause, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("the hub's relay answered %s: %s", response.Status, cause)
	} else if err != nil {
		return nil, fmt.Errorf("reaching the hub's relay: %w", err)
	}
	return websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary), nil
}
