// Package server is what a hub shows to the network: its keys and certificates, its one port for
// members, and the NATS server behind that port.
package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	keysSecret    = "berth-hub-keys" //nolint:gosec // The Secret's name.
	keyCA         = "ca.crt"
	keyCAKey      = "ca.key"
	keyIssuerSeed = "nats-issuer.seed"
	keyUserSeed   = "nats-user.seed"

	authorityLifetime = 10 * 365 * 24 * time.Hour
	// backdate lets a member whose clock is behind accept a new certificate.
	backdate = 7 * 24 * time.Hour
)

// Keys are a hub's root secrets. All replicas share them, and members trust no hub without them.
type Keys struct {
	// CA is the authority's certificate in PEM.
	CA        []byte
	authority tls.Certificate
	// secret is what other keys are derived from.
	secret []byte
	// issuer signs the answers to NATS's auth callout; user is the hub's own sign-in to NATS.
	issuer, user             nkeys.KeyPair
	issuerPublic, userPublic string
}

// LoadKeys reads the hub's keys, and makes them on the first start. It never replaces them.
func LoadKeys(ctx context.Context, c client.Client, namespace string) (*Keys, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: keysSecret, Labels: map[string]string{berth.LabelInternal: "true"},
	}}
	err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		if secret.Data, err = generateKeys(); err == nil {
			err = c.Create(ctx, secret)
		}
		if apierrors.IsAlreadyExists(err) { // another replica was first
			err = c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("loading Secret %s/%s: %w", namespace, keysSecret, err)
	}
	keys, err := parseKeys(secret.Data)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s is damaged; restore it from a backup: %w", namespace, keysSecret, err)
	}
	return keys, nil
}

func generateKeys() (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Berth hub CA"},
		NotBefore:             time.Now().Add(-backdate),
		NotAfter:              time.Now().Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, certificateErr := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	privateKey, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	issuer, issuerErr := newSeed(nkeys.PrefixByteAccount)
	user, userErr := newSeed(nkeys.PrefixByteUser)
	return map[string][]byte{keyCA: certificate, keyCAKey: privateKey, keyIssuerSeed: issuer, keyUserSeed: user},
		errors.Join(certificateErr, keyErr, issuerErr, userErr)
}

func newSeed(prefix nkeys.PrefixByte) ([]byte, error) {
	pair, err := nkeys.CreatePair(prefix)
	if err != nil {
		return nil, err
	}
	return pair.Seed()
}

func parseKeys(data map[string][]byte) (keys *Keys, err error) {
	keys = &Keys{CA: data[keyCA], secret: data[keyCAKey]}
	if keys.authority, err = tls.X509KeyPair(data[keyCA], data[keyCAKey]); err != nil {
		return nil, fmt.Errorf("%s and %s: %w", keyCA, keyCAKey, err)
	}
	if keys.issuer, keys.issuerPublic, err = parseSeed(data[keyIssuerSeed]); err != nil {
		return nil, fmt.Errorf("%s: %w", keyIssuerSeed, err)
	}
	if keys.user, keys.userPublic, err = parseSeed(data[keyUserSeed]); err != nil {
		return nil, fmt.Errorf("%s: %w", keyUserSeed, err)
	}
	return keys, nil
}

func parseSeed(seed []byte) (nkeys.KeyPair, string, error) {
	pair, err := nkeys.FromSeed(seed)
	if err != nil {
		return nil, "", err
	}
	public, err := pair.PublicKey()
	return pair, public, err
}

// Derive returns a key of 32 bytes that is the same on every replica, and of no use for another purpose.
func (k *Keys) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte("berth " + purpose))
	return mac.Sum(nil)
}

// TLS is what differs between the hub's listeners.
type TLS struct {
	// Prefer, if set, may return a certificate to serve in place of the hub's own.
	Prefer func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// ClientAuth says whether clients are asked for a certificate.
	ClientAuth tls.ClientAuthType
}

// Listen serves TLS on the listener, with a new certificate for the hosts. Its key is never stored. The
// chain includes the authority, since an agent knows only that one's hash.
func (k *Keys) Listen(listener net.Listener, options TLS, hosts ...string) (net.Listener, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a serving key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Berth hub"},
		NotBefore:   time.Now().Add(-backdate),
		NotAfter:    k.authority.Leaf.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, k.authority.Leaf, key.Public(), k.authority.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("making a serving certificate: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: options.Prefer,
		ClientAuth:     options.ClientAuth,
		Certificates:   []tls.Certificate{{Certificate: [][]byte{der, k.authority.Leaf.Raw}, PrivateKey: key}},
	}), nil
}
