package access

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// frontProxyConfigMap is where an API server says how it identifies itself to aggregated APIs.
	frontProxyConfigMap = "extension-apiserver-authentication"
	frontProxyRefresh   = 30 * time.Second
)

// ErrNotFromAPIServer is for a request whose headers nobody vouches for.
var ErrNotFromAPIServer = errors.New("the request did not come through the hub's API server")

// FrontProxy knows the user of a request that the hub's API server has passed on.
type FrontProxy struct {
	reader client.Reader

	mu    sync.Mutex
	trust *frontProxyTrust
	read  time.Time
}

// NewFrontProxy takes a reader with no cache.
func NewFrontProxy(reader client.Reader) *FrontProxy { return &FrontProxy{reader: reader} }

// Identify believes the request's headers only if it came with the API server's client certificate.
func (f *FrontProxy) Identify(r *http.Request) (User, error) {
	if r.Context().Value(fromReplicaKey{}) != nil {
		return vouchedFor(r)
	}
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return User{}, ErrNotFromAPIServer
	}
	trust, err := f.load(r.Context())
	if err != nil {
		return User{}, err
	}
	return trust.identify(r.TLS.PeerCertificates, r.Header)
}

func (f *FrontProxy) load(ctx context.Context) (*frontProxyTrust, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < frontProxyRefresh {
		return f.trust, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var published corev1.ConfigMap
	err := f.reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: frontProxyConfigMap}, &published)
	if err == nil {
		f.trust, err = parseTrust(published.Data)
	}
	if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s/%s: %w", metav1.NamespaceSystem, frontProxyConfigMap, err)
	}
	f.read = time.Now()
	return f.trust, nil
}

type frontProxyTrust struct {
	roots *x509.CertPool
	// names are the common names that the certificate may have. None means any.
	names []string

	userHeaders, uidHeaders, groupHeaders, extraPrefixes []string
}

func parseTrust(data map[string]string) (*frontProxyTrust, error) {
	trust := &frontProxyTrust{roots: x509.NewCertPool()}
	if !trust.roots.AppendCertsFromPEM([]byte(data["requestheader-client-ca-file"])) {
		return nil, errors.New("it names no authority; the API server needs --requestheader-client-ca-file")
	}
	for key, list := range map[string]*[]string{
		"requestheader-allowed-names":        &trust.names,
		"requestheader-username-headers":     &trust.userHeaders,
		"requestheader-uid-headers":          &trust.uidHeaders,
		"requestheader-group-headers":        &trust.groupHeaders,
		"requestheader-extra-headers-prefix": &trust.extraPrefixes,
	} {
		if text := data[key]; text != "" {
			if err := json.Unmarshal([]byte(text), list); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	return trust, nil
}

func (t *frontProxyTrust) identify(chain []*x509.Certificate, header http.Header) (User, error) {
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil || (len(t.names) > 0 && !slices.Contains(t.names, chain[0].Subject.CommonName)) {
		return User{}, ErrNotFromAPIServer
	}
	user := User{Name: firstHeader(header, t.userHeaders), UID: firstHeader(header, t.uidHeaders), Extra: map[string][]string{}}
	if user.Name == "" {
		return User{}, ErrNotFromAPIServer
	}
	for _, name := range t.groupHeaders {
		user.Groups = append(user.Groups, header.Values(name)...)
	}
	for name, values := range header {
		for _, prefix := range t.extraPrefixes {
			if escaped, found := strings.CutPrefix(strings.ToLower(name), strings.ToLower(prefix)); found {
				key, err := url.PathUnescape(escaped)
				if err != nil {
					key = escaped
				}
				user.Extra[key] = append(user.Extra[key], values...)
			}
		}
	}
	return user, nil
}

func firstHeader(header http.Header, names []string) string {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			return value
		}
	}
	return ""
}
