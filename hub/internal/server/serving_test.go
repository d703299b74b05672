package server

import (
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"
)

func TestAServingCertificateIsAlwaysGoodForAnotherMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		data, err := generateKeys(3650 * day)
		if err != nil {
			t.Fatal(err)
		}
		authority, err := parseAuthority(data[keyCA], data[keyCAKey], 3650*day)
		if err != nil {
			t.Fatal(err)
		}
		own, roots, serials := &serving{authority: authority, hosts: []string{"hub"}}, x509.NewCertPool(), map[string]bool{}
		roots.AppendCertsFromPEM(authority.PEM())
		for range 365 {
			served, err := own.certificate()
			if err != nil {
				t.Fatal(err)
			}
			leaf, err := x509.ParseCertificate(served.Certificate[0])
			if err == nil {
				_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "hub", CurrentTime: time.Now().Add(30 * day)})
			}
			if err != nil {
				t.Fatal(time.Now(), err)
			}
			serials[leaf.SerialNumber.String()] = true
			time.Sleep(day)
		}
		if len(serials) != 7 {
			t.Errorf("a year took %d certificates, want 7", len(serials))
		}
	})
}
