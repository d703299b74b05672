package server

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/link"
)

// backdate lets a member whose clock is behind accept a new certificate.
const backdate = 7 * 24 * time.Hour

// Authority is the hub's CA. Its certificate is renewed and its key is not, so members' pins hold, and an
// earlier certificate vouches for all that a later one does.
type Authority struct {
	key      crypto.Signer
	lifetime time.Duration
	current  atomic.Pointer[x509.Certificate]
}

func parseAuthority(certificate, key []byte, lifetime time.Duration) (*Authority, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", keyCA, keyCAKey, err)
	}
	a := &Authority{lifetime: lifetime}
	a.key, _ = pair.PrivateKey.(crypto.Signer) // as all keys that parse are
	a.current.Store(pair.Leaf)
	return a, nil
}

// signAuthority returns a CA's certificate in PEM. keyID is that of an earlier one, or nil.
func signAuthority(key crypto.Signer, keyID []byte, lifetime time.Duration) ([]byte, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Berth hub CA"}, SubjectKeyId: keyID,
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return certutil.EncodeCertificates(&x509.Certificate{Raw: der})
}

// PEM returns the present certificate.
func (a *Authority) PEM() []byte {
	encoded, _ := certutil.EncodeCertificates(a.current.Load()) // it only writes to memory
	return encoded
}

func (a *Authority) Pin() link.Pin     { return link.PinOf(a.current.Load()) }
func (a *Authority) Expiry() time.Time { return a.current.Load().NotAfter }

// Interval is how often to call Renew, and to look at copies of the certificate.
func (a *Authority) Interval() time.Duration { return min(time.Hour, a.lifetime/20) }

// Supersedes reports whether a copy of the certificate needs replacing. One that another replica has just
// renewed does not.
func (a *Authority) Supersedes(bundle []byte) bool {
	certificates, err := certutil.ParseCertsPEM(bundle)
	return err != nil || link.PinOf(certificates[0]) != a.Pin() || certificates[0].NotAfter.Before(a.Expiry())
}

// Renew replaces the certificate in the hub's Secret once it has a third of its lifetime left, or takes the
// one that another replica has put there.
func (a *Authority) Renew(ctx context.Context, c client.Client, namespace string) error {
	if time.Until(a.Expiry()) > a.lifetime/3 {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var secret corev1.Secret
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: keysSecret}, &secret); err != nil {
			return err
		}
		stored, err := parseAuthority(secret.Data[keyCA], secret.Data[keyCAKey], a.lifetime)
		if err != nil || stored.Pin() != a.Pin() {
			return errors.Join(errors.New("it no longer holds this hub's CA; restore it, or restart the hub"), err)
		}
		if time.Until(stored.Expiry()) <= a.lifetime/3 {
			if secret.Data[keyCA], err = signAuthority(a.key, a.current.Load().SubjectKeyId, a.lifetime); err != nil {
				return err
			}
			if err := c.Update(ctx, &secret); err != nil {
				return err
			}
		}
		renewed, err := certutil.ParseCertsPEM(secret.Data[keyCA])
		if err == nil {
			a.current.Store(renewed[0])
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("renewing the CA in Secret %s/%s: %w", namespace, keysSecret, err)
	}
	return nil
}
