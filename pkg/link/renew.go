package link

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nkeys"
)

// RenewPath takes a [RenewRequest] as JSON. The hub answers as it does a [JoinRequest].
const RenewPath = "/link/renew"

// MaxHandovers is how many of its latest handovers an agent keeps and sends.
const MaxHandovers = 32

// Handover is one key's word that another is its member's next.
type Handover struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Signature []byte `json:"signature"`
}

// RenewRequest binds a member's name to its newest key. It has earlier handovers too, oldest first, so that
// a hub that was restored with an older key catches up.
type RenewRequest struct {
	Member    string     `json:"member"`
	Handovers []Handover `json:"handovers"`
}

// signed starts with a byte that no nonce of NATS can hold, and differs from a tunnel's challenge.
func (h Handover) signed(member string) []byte {
	return fmt.Appendf(nil, "\xffberth handover %q %q %q", member, h.From, h.To)
}

// HandOver has a member's present key name the next.
func HandOver(member string, from, to nkeys.KeyPair) (h Handover, err error) {
	var fromErr, toErr error
	h.From, fromErr = from.PublicKey()
	h.To, toErr = to.PublicKey()
	h.Signature, err = from.Sign(h.signed(member))
	return h, errors.Join(fromErr, toErr, err)
}

// Successor returns the key at the end of the handovers, if they lead there from the bound one.
func (r RenewRequest) Successor(bound string) (key string, ok bool) {
	start := slices.IndexFunc(r.Handovers, func(h Handover) bool { return h.From == bound })
	if start < 0 {
		return bound, len(r.Handovers) > 0 && r.Handovers[len(r.Handovers)-1].To == bound
	}
	key = bound
	for _, h := range r.Handovers[start:] {
		signer, err := nkeys.FromPublicKey(key)
		if err != nil || h.From != key || !nkeys.IsValidPublicUserKey(h.To) || signer.Verify(h.signed(r.Member), h.Signature) != nil {
			return "", false
		}
		key = h.To
	}
	return key, true
}
