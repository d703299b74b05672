package uplink

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"

	"github.com/berth-project/berth/pkg/link"
)

// Peer is what a connection to the hub has established.
type Peer struct {
	// Member is the name by which the hub knows this cluster.
	Member string
	// Authority is the pinned CA in PEM, or empty if something in between presents another certificate.
	Authority string
}

// announcePeer has the transport tell of each hub that it accepts, before anything is read from it.
func announcePeer(transport *http.Transport, id identity, tell func(Peer)) {
	if tell == nil {
		return
	}
	verify := transport.TLSClientConfig.VerifyConnection
	transport.TLSClientConfig.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state); err != nil {
			return err
		}
		peer := Peer{Member: id.member}
		for _, certificate := range state.PeerCertificates {
			if link.PinOf(certificate) == id.pin {
				peer.Authority = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
			}
		}
		tell(peer)
		return nil
	}
}
