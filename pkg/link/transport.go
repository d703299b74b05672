package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// ServerName is a name in every hub's certificate. An agent checks this name under the pinned
// authority, so the hub need not know the addresses by which members reach it.
const ServerName = "berth-hub"

// Route is how an agent reaches its hub.
type Route struct {
	// HubURL is the hub's https address.
	HubURL *url.URL
	// Proxy is the proxy to go through, with any credentials. Nil means none.
	Proxy *url.URL
	// ExtraCAs, in PEM, are trusted for the hub's host name besides the pinned authority, for a proxy
	// that inspects TLS or an ingress in front of the hub. They are trusted for an https proxy too.
	ExtraCAs []byte
}

// Transport returns a transport that talks only to the hub with the pinned authority.
func (r Route) Transport(pin Pin) (*http.Transport, error) {
	extra := x509.NewCertPool()
	if len(r.ExtraCAs) > 0 && !extra.AppendCertsFromPEM(r.ExtraCAs) {
		return nil, errors.New("the extra CA bundle holds no PEM certificate")
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	transport := &http.Transport{
		Proxy:               http.ProxyURL(r.Proxy),
		DialContext:         dialer.DialContext,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     time.Second,
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode == http.StatusOK {
				return nil
			}
			return fmt.Errorf("the proxy %s answered %q; check its credentials and that it allows the hub's address", proxy.Host, response.Status)
		},
		TLSClientConfig: &tls.Config{
			MinVersion:         tls.VersionTLS12,
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does the checking.
			VerifyConnection: func(state tls.ConnectionState) error {
				return verifyHub(state.PeerCertificates, pin, extra, r.HubURL.Hostname())
			},
		},
	}
	if r.Proxy != nil && r.Proxy.Scheme == "https" {
		// With a proxy, net/http uses this for the hop to the proxy alone.
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("loading the system's certificate authorities: %w", err)
		}
		roots.AppendCertsFromPEM(r.ExtraCAs)
		toProxy := &tls.Dialer{NetDialer: dialer, Config: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}}
		transport.DialTLSContext = toProxy.DialContext
	}
	return transport, nil
}

func verifyHub(chain []*x509.Certificate, pin Pin, extra *x509.CertPool, host string) error {
	if len(chain) == 0 {
		return errors.New("the hub sent no certificate")
	}
	options := x509.VerifyOptions{Roots: extra, DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
		if PinOf(certificate) == pin {
			options.Roots, options.DNSName = x509.NewCertPool(), ServerName
			options.Roots.AddCert(certificate)
		}
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("the certificate at %s is not from the CA that the join token pins; check that the token and the URL "+
			"are of the same hub, or give the agent the CA of the proxy in between: %w", host, err)
	}
	return nil
}
