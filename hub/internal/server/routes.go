package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

// Routes make an embedded NATS server one of a cluster.
type Routes struct {
	// Address is the HOST:PORT at which this server takes routes. If it is empty, there is no cluster.
	Address string
	// Others are the servers that were there first. Later ones dial this one.
	Others []string
}

func (r Routes) addTo(options *natsserver.Options, keys *Keys) error {
	if r.Address == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(r.Address) // what is malformed has no port
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || host == "" {
		return fmt.Errorf("the address for NATS routes must look like 10.0.0.7:6222, not %q", r.Address)
	}
	trust, err := sharedKeyTLS(ed25519.NewKeyFromSeed(keys.Derive("nats routes")))
	if err != nil {
		return fmt.Errorf("making the certificate for NATS routes: %w", err)
	}
	options.Cluster = natsserver.ClusterOpts{
		Name: "berth", Host: host, Port: int(number), TLSConfig: trust, TLSTimeout: 5, AuthTimeout: 5,
		NoAdvertise: true, PoolSize: -1, PingInterval: 2 * time.Second, MaxPingsOut: 3,
	}
	// A server with no port for clients never starts to route. Nothing uses this one.
	options.DontListen, options.Host, options.Port = false, "127.0.0.1", natsserver.RANDOM_PORT
	for _, other := range r.Others {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: other})
	}
	return nil
}

// sharedKeyTLS is for both ends of a connection between holders of one key. It has no name to match and no date to renew.
func sharedKeyTLS(key ed25519.PrivateKey) (*tls.Config, error) {
	template := &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does the checking.
		VerifyConnection: func(state tls.ConnectionState) error {
			if theirs, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); !ok || !theirs.Equal(key.Public()) {
				return errors.New("the peer is no replica of this hub")
			}
			return nil
		},
	}, err
}
