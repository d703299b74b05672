package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/berth-project/berth/pkg/link"
)

// account is the NATS account of the hub and all members.
const account = "BERTH"

// Broker is the NATS server or cluster that carries the link: an embedded one, or one reached by WebSocket.
type Broker struct {
	url       *url.URL
	transport http.RoundTripper
	embedded  *natsserver.Server
}

// ExternalBroker returns the NATS server at a ws or wss URL. The CAs, in PEM, replace the system's.
func ExternalBroker(address string, authorities []byte) (*Broker, error) {
	target, err := url.Parse(address)
	if err != nil || (target.Scheme != "ws" && target.Scheme != "wss") || target.Host == "" {
		return nil, fmt.Errorf("the NATS URL %q is not that of a WebSocket listener, such as wss://nats.example.com:443", address)
	}
	target.Scheme = map[string]string{"ws": "http", "wss": "https"}[target.Scheme]
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(authorities) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the NATS CA bundle holds no PEM certificate")
		}
	}
	return &Broker{url: target, transport: &http.Transport{TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second}}, nil
}

// EmbeddedBroker starts a NATS server that stores nothing, and that members reach only through [Broker.Handler].
func EmbeddedBroker(keys *Keys, routes Routes, log logr.Logger) (*Broker, error) {
	shared := natsserver.NewAccount(account)
	options := &natsserver.Options{
		DontListen:   true,
		NoSigs:       true,
		PingInterval: 15 * time.Second,
		AuthTimeout:  3,
		Accounts:     []*natsserver.Account{shared},
		Nkeys:        []*natsserver.NkeyUser{{Nkey: keys.userPublic, Account: shared}},
		AuthCallout:  &natsserver.AuthCallout{Issuer: keys.issuerPublic, Account: account, AuthUsers: []string{keys.userPublic}},
	}
	if err := routes.addTo(options, keys); err != nil {
		return nil, err
	}
	embedded, err := natsserver.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configuring NATS: %w", err)
	}
	embedded.SetLogger(natsLog{log}, false, false)
	embedded.Start()
	if !embedded.ReadyForConnections(10 * time.Second) {
		embedded.Shutdown()
		return nil, errors.New("the embedded NATS server did not start")
	}
	return &Broker{url: &url.URL{Host: "embedded"}, embedded: embedded}, nil
}

// Close stops an embedded server.
func (b *Broker) Close() {
	if b.embedded != nil {
		b.embedded.Shutdown()
		b.embedded.WaitForShutdown()
	}
}

// Recheck closes a member's connections to an embedded server whose key is no longer admitted. On an external
// server they stay open, and the hub neither hears nor addresses them.
func (b *Broker) Recheck(ctx context.Context, member string, members Members) {
	if b.embedded == nil {
		return
	}
	open, err := b.embedded.Connz(&natsserver.ConnzOptions{Subscriptions: true, Limit: math.MaxInt32})
	if err != nil {
		return // only options can be wrong
	}
	for _, conn := range open.Conns {
		if conn.Name != member || slices.Contains(conn.Subs, natsserver.AuthCalloutSubject) {
			continue
		}
		var key string
		if len(conn.Subs) > 0 {
			key = strings.TrimPrefix(conn.Subs[0], link.Address{Member: member}.DownSubject())
		}
		if admitted, err := members.Admits(ctx, member, key); err == nil && !admitted {
			_ = b.embedded.DisconnectClientByID(conn.Cid) // it may have gone already
		}
	}
}

// Connect signs the hub in. The connection keeps trying until it is closed.
func (b *Broker) Connect(keys *Keys, log logr.Logger) (*nats.Conn, error) {
	logLimit := &rate.Sometimes{Interval: 10 * time.Second}
	complain := func(_ *nats.Conn, err error) {
		if err != nil {
			logLimit.Do(func() { log.Error(err, "The hub's connection to NATS failed", "host", b.url.Host) })
		}
	}
	options := []nats.Option{
		nats.DisconnectErrHandler(complain),
		nats.ReconnectErrHandler(complain),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { complain(conn, err) }),
	}
	if b.embedded != nil {
		options = append(options, nats.InProcessServer(b.embedded))
	}
	return link.Connect(b.url.String(), b.transport, link.ServerName, keys.user, new(link.Pace), options...)
}

// Handler passes members' WebSockets on to the broker, and nothing else.
func (b *Broker) Handler() http.Handler {
	var pass http.Handler = &httputil.ReverseProxy{
		Transport: b.transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = new(*b.url), "" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "the hub cannot reach its NATS server", http.StatusBadGateway)
		},
	}
	if b.embedded != nil {
		pass = http.HandlerFunc(b.splice)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			http.Error(w, "this path takes only agents' WebSockets", http.StatusUpgradeRequired)
			return
		}
		pass.ServeHTTP(w, r)
	})
}

// natsLog gives the embedded server the hub's logger.
type natsLog struct{ log logr.Logger }

func (l natsLog) Tracef(string, ...any)           {}
func (l natsLog) Debugf(string, ...any)           {}
func (l natsLog) Noticef(format string, v ...any) { l.log.V(1).Info(fmt.Sprintf(format, v...)) }
func (l natsLog) Warnf(format string, v ...any)   { l.log.V(1).Info(fmt.Sprintf(format, v...)) }
func (l natsLog) Errorf(format string, v ...any)  { l.log.Info(fmt.Sprintf(format, v...)) }
func (l natsLog) Fatalf(format string, v ...any)  { l.log.Error(nil, fmt.Sprintf(format, v...)) }
