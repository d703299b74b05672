package link_test

import (
	"encoding/base64"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/berth-project/berth/pkg/link"
)

// connectProxy tunnels to the target alone, for the user "agent" with the password "secret".
func connectProxy(target string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("agent:secret")) || r.Host != target {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}
}

// The server here has no certificate of the hub's, like a proxy that inspects TLS, or an ingress.
func TestRoutesThroughACompanyNetwork(t *testing.T) {
	front := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer front.Close()
	companyCA := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	hub := &url.URL{Scheme: "https", Host: front.Listener.Addr().String()}
	plain, secure := httptest.NewServer(connectProxy(hub.Host)), httptest.NewTLSServer(connectProxy(hub.Host))
	defer plain.Close()
	defer secure.Close()
	through := func(scheme string, proxy *httptest.Server, password string) *url.URL {
		return &url.URL{Scheme: scheme, Host: proxy.Listener.Addr().String(), User: url.UserPassword("agent", password)}
	}

	for name, tc := range map[string]struct {
		route   link.Route
		refusal string
	}{
		"an unknown CA":       {link.Route{}, "not from the CA that the join token pins"},
		"the company's CA":    {link.Route{ExtraCAs: companyCA}, ""},
		"a damaged bundle":    {link.Route{ExtraCAs: []byte("-----BEGIN")}, "holds no PEM certificate"},
		"a proxy":             {link.Route{ExtraCAs: companyCA, Proxy: through("http", plain, "secret")}, ""},
		"a proxy with TLS":    {link.Route{ExtraCAs: companyCA, Proxy: through("https", secure, "secret")}, ""},
		"an untrusted proxy":  {link.Route{Proxy: through("https", secure, "secret")}, "unknown authority"},
		"a mistyped password": {link.Route{ExtraCAs: companyCA, Proxy: through("http", plain, "mistyped")}, "407"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.route.HubURL = hub
			var got string
			if err := get(t, tc.route); err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tc.refusal) || (got == "") != (tc.refusal == "") || strings.Contains(got, "mistyped") {
				t.Errorf("got the error %q, want %q", got, tc.refusal)
			}
		})
	}
}

func get(t *testing.T, route link.Route) error {
	transport, err := route.Transport(link.Pin(strings.Repeat("0", 64)))
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, route.HubURL.String(), nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
