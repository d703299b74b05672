package mover

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/berth-project/berth/agent/internal/mover/repository"
	"github.com/berth-project/berth/pkg/store"
)

const (
	connectTimeout = 10 * time.Second
	// stallTimeout ends a transfer in which no byte moves. It exceeds store.MaxWait.
	stallTimeout = time.Minute
)

// connection is a holder's way to the store.
type connection struct {
	*store.Client
	grant store.Grant
	// repo is opened by the first restore.
	repo *repository.Repository
}

// connect keeps the first grant that fits, since the Secret may go on to a later epoch's.
func (m *mover) connect() error {
	if m.store != nil {
		return nil
	}
	data, err := os.ReadFile(filepath.Join(m.Config, GrantFile))
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("waiting for the store's credentials")
	}
	var grant store.Grant
	if err == nil {
		err = json.Unmarshal(data, &grant)
	}
	if err != nil {
		return fmt.Errorf("reading the store's credentials: %w", err)
	}
	if grant.Home != m.Home || grant.Holder.Epoch != m.Epoch {
		return fmt.Errorf("waiting for the store's credentials for epoch %d; those here are for epoch %d of %q", m.Epoch, grant.Holder.Epoch, grant.Home)
	}
	address, err := url.Parse(m.Store)
	if err != nil {
		return stuck(fmt.Errorf("reading the store's address: %w", err))
	}
	authorities, err := os.ReadFile(filepath.Join(m.Config, CAFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading the store's certificate authorities: %w", err)
	}
	transport := stallGuard{next: newTransport(address, authorities, m.ServerName), timeout: stallTimeout}
	m.store = &connection{Client: store.NewClient(address, transport, grant), grant: grant}
	return nil
}

// record returns the home's record and this copy's role. It waits for a revision other than the one given, which may be zero.
func (m *mover) record(ctx context.Context, revision int64) (*store.Record, store.Role, error) {
	if err := m.connect(); err != nil {
		return nil, store.RoleNone, err
	}
	record, err := m.store.Wait(ctx, revision) // no record has revision zero
	if err != nil {
		return nil, store.RoleNone, err
	}
	return &record, record.Role(m.store.grant.Holder), nil
}

func newTransport(address *url.URL, authorities []byte, serverName string) *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authorities)
	dialer := &net.Dialer{Timeout: connectTimeout}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.DialContext,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 8,
		DisableCompression:  true,
		TLSClientConfig: &tls.Config{
			MinVersion:         tls.VersionTLS12,
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does the checking.
			VerifyConnection: func(state tls.ConnectionState) error {
				return verify(state.PeerCertificates, roots, serverName, address.Hostname())
			},
		},
	}
	if proxy, _ := transport.Proxy(&http.Request{URL: address}); proxy != nil && proxy.Scheme == "https" {
		// With a proxy, net/http uses this for the hop to the proxy alone.
		public, err := x509.SystemCertPool()
		if err != nil {
			public = x509.NewCertPool()
		}
		public.AppendCertsFromPEM(authorities)
		transport.DialTLSContext = (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: public}}).DialContext
	}
	return transport
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, serverName, host string) error {
	if len(chain) == 0 {
		return errors.New("the store sent no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, DNSName: host, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if serverName != "" && chain[0].VerifyHostname(serverName) == nil {
		options.DNSName = serverName
	}
	_, err := chain[0].Verify(options)
	return err
}

// stallGuard fails a request that hangs, however long a healthy one takes.
type stallGuard struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (g stallGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(g.timeout, func() { cancel(fmt.Errorf("no data moved for %s", g.timeout)) })
	moved, end := func() { timer.Reset(g.timeout) }, func() { timer.Stop(); cancel(nil) }
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{ReadCloser: request.Body, moved: moved, closed: func() {}}
	}
	response, err := g.next.RoundTrip(request)
	if err != nil {
		end()
		return nil, err
	}
	response.Body = &watchedBody{ReadCloser: response.Body, moved: moved, closed: end}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	moved, closed func()
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	defer b.moved()
	return b.ReadCloser.Read(buffer)
}

func (b *watchedBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}
