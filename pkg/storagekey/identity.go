package storagekey

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"time"
)

// serverName is in the certificate of each of a store's servers, so Berth's own clients need not know their addresses.
const serverName = "berth-storage"

// Identity is a certificate that a store accepts, its key, and the store's authority, all in PEM.
type Identity struct {
	Authority   []byte `json:"authority"`
	Certificate []byte `json:"certificate"`
	PrivateKey  []byte `json:"privateKey"`
}

// Identity returns the holder's identity, which is the same each time and lasts as long as the key.
// With hosts, which are names or addresses, it is also that of a server.
func (k Key) Identity(holder string, hosts ...string) (Identity, error) {
	authority, authorityKey := k.template("authority")
	authority.IsCA, authority.BasicConstraintsValid, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	leaf, leafKey := k.template("holder/" + holder)
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if len(hosts) > 0 {
		leaf.ExtKeyUsage, leaf.DNSNames = append(leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth), []string{serverName}
	}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, address)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	// Ed25519 signs without the random numbers.
	authorityDER, authorityErr := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, authority, leafKey.Public(), authorityKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(leafKey)
	if err := errors.Join(authorityErr, leafErr, keyErr); err != nil {
		return Identity{}, fmt.Errorf("making the certificate of %s: %w", holder, err)
	}
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return Identity{encode("CERTIFICATE", authorityDER), encode("CERTIFICATE", leafDER), encode("PRIVATE KEY", keyDER)}, nil
}

func (k Key) template(name string) (*x509.Certificate, ed25519.PrivateKey) {
	return &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes(k.derive("serial/" + name)[:16]),
		Subject:      pkix.Name{CommonName: name},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC), // RFC 5280's "never"
	}, ed25519.NewKeyFromSeed(k.derive("key/" + name))
}

// TLS returns a configuration, for a client or a server, that talks only to the store's own.
func (i Identity) TLS() (*tls.Config, error) {
	certificate, err := tls.X509KeyPair(i.Certificate, i.PrivateKey)
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM(i.Authority) {
		return nil, errors.Join(errors.New("the store's certificate is damaged"), err)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate},
		ServerName: serverName, RootCAs: roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}
