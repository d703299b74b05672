package link

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"regexp"
	"strings"
)

// Pin identifies the hub's certificate authority: the SHA-256 of its public key, in hexadecimal.
type Pin string

// PinOf returns the pin of a certificate.
func PinOf(certificate *x509.Certificate) Pin {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Pin(hex.EncodeToString(sum[:]))
}

// Token lets one cluster join under one name, once, and tells it which hub to trust.
type Token struct {
	Member string
	Secret string
	Pin    Pin
}

var tokenForm = regexp.MustCompile(`^berth1\.([a-z0-9-]{1,63})\.([A-Z2-7]{26,64})\.([0-9a-f]{64})$`)

// Encode returns the token as people pass it on.
func (t Token) Encode() string {
	return "berth1." + t.Member + "." + t.Secret + "." + string(t.Pin)
}

// ParseToken reads an encoded token. White space around it is ignored.
func ParseToken(text string) (Token, error) {
	parts := tokenForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Token{}, errors.New("the join token is cut short or is not one; copy the whole token that `berth join` made, which starts with berth1")
	}
	return Token{Member: parts[1], Secret: parts[2], Pin: Pin(parts[3])}, nil
}

// JoinRequest is posted as JSON to [JoinPath]. The hub answers 204, or an error status with the reason
// as plain text. Repeating a request that succeeded succeeds again.
type JoinRequest struct {
	Member string `json:"member"`
	Secret string `json:"secret"`
	// PublicKey is the public half of the NATS user key that the agent made for itself.
	PublicKey string `json:"publicKey"`
	// ClusterID is the UID of the member's kube-system namespace.
	ClusterID string `json:"clusterID"`
}
