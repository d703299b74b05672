package stack

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/berth-project/berth/e2e/fleet"
)

// withAggregation gives API servers the certificate with which they call aggregated APIs, as kubeadm
// does. It is its own authority, and its files go in the directory.
func withAggregation(provider fleet.Envtest, dir string) (fleet.Envtest, error) {
	const name = "front-proxy-client"
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return provider, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certPEM, certErr := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	certFile, keyFile := filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")
	flags := map[string]string{
		"proxy-client-cert-file":             certFile,
		"proxy-client-key-file":              keyFile,
		"requestheader-client-ca-file":       certFile,
		"requestheader-allowed-names":        name,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}
	maps.Copy(flags, provider.APIServerFlags)
	provider.APIServerFlags = flags
	return provider, errors.Join(err, certErr, keyErr, os.WriteFile(certFile, certPEM, 0o600), os.WriteFile(keyFile, keyPEM, 0o600))
}

// redirectAggregation points the chart's APIService, which can only name a Service, at the address.
// Other objects are left as they are.
func redirectAggregation(object *unstructured.Unstructured, address string) error {
	host, port, _ := net.SplitHostPort(address)
	switch {
	case object.GetKind() == "Service" && object.GetName() == "berth-hub-webhook":
		return unstructured.SetNestedStringMap(object.Object, map[string]string{"type": "ExternalName", "externalName": host}, "spec")
	case object.GetKind() == "APIService":
		number, err := strconv.ParseInt(port, 10, 32)
		return errors.Join(err, unstructured.SetNestedField(object.Object, number, "spec", "service", "port"))
	default:
		return nil
	}
}
