package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"sync"
	"time"
)

// TLS is what differs between the hub's listeners.
type TLS struct {
	// Prefer, if set, may return a certificate to serve in place of the hub's own.
	Prefer func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// ClientAuth says whether clients are asked for a certificate.
	ClientAuth tls.ClientAuthType
}

// Listen serves TLS on the listener, with a certificate for the hosts that it makes, and makes anew in good
// time. Its key is never stored.
func (a *Authority) Listen(listener net.Listener, options TLS, hosts ...string) net.Listener {
	own := &serving{authority: a, hosts: hosts}
	return tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12,
		ClientAuth: options.ClientAuth,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if options.Prefer != nil {
				if preferred, err := options.Prefer(hello); preferred != nil || err != nil {
					return preferred, err
				}
			}
			return own.certificate()
		},
	})
}

// servingLifetime is well within what browsers accept.
const servingLifetime = 90 * 24 * time.Hour

type serving struct {
	authority *Authority
	hosts     []string

	mu      sync.Mutex
	current *tls.Certificate
	issuer  *x509.Certificate
	renewAt time.Time
}

// certificate's chain includes the authority, since an agent knows only that one's hash.
func (s *serving) certificate() (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, issuer := time.Now(), s.authority.current.Load()
	if issuer == s.issuer && now.Before(s.renewAt) {
		return s.current, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a serving key: %w", err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Berth hub"},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(min(servingLifetime, issuer.NotAfter.Sub(now))),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range s.hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), s.authority.key)
	if err != nil {
		return nil, fmt.Errorf("making a serving certificate: %w", err)
	}
	s.current, s.issuer = &tls.Certificate{Certificate: [][]byte{der, issuer.Raw}, PrivateKey: key}, issuer
	s.renewAt = now.Add(servingLifetime * 2 / 3).Round(0) // by the wall clock, as the certificate's end is
	return s.current, nil
}
