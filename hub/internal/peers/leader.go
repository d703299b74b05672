package peers

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

// Door is one of the leader's two HTTP servers, as other replicas reach it.
type Door tunnel.Service

// The doors: that of the hub's port, and that of its webhooks and aggregated API.
const (
	Port Door = "LeaderPort"
	API  Door = "LeaderAPI"
)

// headerClient carries the address that a request first came from.
const headerClient = "Berth-Client"

var errNoLeader = errors.New("no replica leads")

func (m *Mesh) leads() bool {
	select {
	case <-m.elected:
		return true
	default:
		return false
	}
}

func (m *Mesh) leader(ctx context.Context) string {
	var lease coordinationv1.Lease
	_ = m.leases.Get(ctx, client.ObjectKey{Namespace: m.Roster.Namespace, Name: m.Lease}, &lease) // without one, nobody leads
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// AtLeader returns a handler that serves a request with own if this replica leads, and otherwise passes it
// to the leader's door. With no mesh, that is own.
func (m *Mesh) AtLeader(at Door, own http.Handler) http.Handler {
	if m == nil {
		return own
	}
	proxy := &httputil.ReverseProxy{
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		// A stream costs less than finding out that a kept one leads to an earlier leader.
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, ExpectContinueTimeout: time.Second,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				leader := m.leader(ctx)
				if leader == "" {
					return nil, errNoLeader
				}
				return m.Switchboard.Dial(ctx, leader, tunnel.Target{ID: string(at), Service: tunnel.Service(at)})
			},
		},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", "leader"
			p.Out.Header.Set(headerClient, p.In.RemoteAddr)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.Header().Set("Retry-After", "2")
			http.Error(w, "the hub is choosing a leader; try again in a few seconds", http.StatusServiceUnavailable)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.leads() {
			own.ServeHTTP(w, r)
		} else {
			proxy.ServeHTTP(w, r)
		}
	})
}

// Serve answers what other replicas pass to a door, until the context ends.
func (m *Mesh) Serve(ctx context.Context, at Door, handler http.Handler) error {
	return operator.Serve(ctx, m.doors[at], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = r.Header.Get(headerClient)
		handler.ServeHTTP(w, r)
	}), m.Log)
}

// door is a listener whose connections are streams.
type door struct {
	streams chan net.Conn
	closed  chan struct{}
	close   func()
}

func newDoor() *door {
	d := &door{streams: make(chan net.Conn), closed: make(chan struct{})}
	d.close = sync.OnceFunc(func() { close(d.closed) })
	return d
}

// admit is a session that lasts until the server has closed its stream.
func (d *door) admit(ctx context.Context, conn tunnel.Conn) error {
	served, end := context.WithCancel(ctx)
	defer end()
	select {
	case d.streams <- watchedConn{conn, end}:
		<-served.Done()
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.streams:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	d.close()
	return nil
}

func (*door) Addr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "replicas"} }

type watchedConn struct {
	tunnel.Conn

	closed func()
}

func (c watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
