//go:build e2e

package kind_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// proxy is a company's CONNECT proxy: it wants a password, and allows one address.
type proxy struct {
	url           *url.URL
	authorization string
	allowed       string
	tunnels       atomic.Int32 // open now
}

// gateway returns the host's own address on the clusters' network.
func (s *suite) gateway(t *testing.T) string {
	out, err := kindstack.Docker(t.Context(), "inspect", "--format={{range .NetworkSettings.Networks}}{{.Gateway}} {{end}}", s.Node(west))
	must(t, err)
	first, _, _ := strings.Cut(out, " ")
	address, err := netip.ParseAddr(first)
	must(t, err)
	return address.String()
}

func startProxy(t *testing.T, host, allowed string) *proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatalf("the proxy must listen on the clusters' network, so Docker cannot be in a virtual machine: %v", err)
	}
	const user = "berth"
	password := "p@ss/" + rand.Text() // needs escaping in a URL
	p := &proxy{
		url:           &url.URL{Scheme: "http", User: url.UserPassword(user, password), Host: listener.Addr().String()},
		authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)),
		allowed:       allowed,
	}
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return t.Context() }}
	go server.Serve(listener) //nolint:errcheck // It ends when the test closes it.
	t.Cleanup(func() { server.Close() })
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != p.authorization:
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect || r.Host != p.allowed:
		w.WriteHeader(http.StatusForbidden)
	default:
		p.tunnel(w, r)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	target, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(r.Context(), "tcp", p.allowed)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer target.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	p.tunnels.Add(1)
	defer p.tunnels.Add(-1)
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(target, buffered)
		target.Close()
	}()
	_, _ = io.Copy(caller, target)
}
