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
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
)

// Keys are a hub's root secrets. All replicas share them, and members trust no hub without them.
type Keys struct {
	Authority *Authority
	// secret is what other keys are derived from.
	secret []byte
	// issuer signs the answers to NATS's auth callout; user is the hub's own sign-in to NATS.
	issuer, user             nkeys.KeyPair
	issuerPublic, userPublic string
}

// LoadKeys reads the hub's keys, and makes them on the first start. It never replaces them.
func LoadKeys(ctx context.Context, c client.Client, namespace string, caLifetime time.Duration) (*Keys, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: keysSecret, Labels: map[string]string{berth.LabelInternal: "true"},
	}}
	err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		if secret.Data, err = generateKeys(caLifetime); err == nil {
			err = c.Create(ctx, secret)
		}
		if apierrors.IsAlreadyExists(err) { // another replica was first
			err = c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("loading Secret %s/%s: %w", namespace, keysSecret, err)
	}
	keys, err := parseKeys(secret.Data, caLifetime)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s is damaged; restore it from a backup: %w", namespace, keysSecret, err)
	}
	return keys, nil
}

func generateKeys(caLifetime time.Duration) (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, certificateErr := signAuthority(key, nil, caLifetime)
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

func parseKeys(data map[string][]byte, caLifetime time.Duration) (keys *Keys, err error) {
	keys = &Keys{secret: data[keyCAKey]}
	if keys.Authority, err = parseAuthority(data[keyCA], data[keyCAKey], caLifetime); err != nil {
		return nil, err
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
