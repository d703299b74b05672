package store

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// Grant is all that a holder needs to use a home. It works while the record lists the holder.
type Grant struct {
	Home   string `json:"home"`
	Holder Holder `json:"holder"`
	// Token is sent as a bearer token, or as the password of basic authentication.
	Token string `json:"token"`
	// Password opens the home's restic repository.
	Password string `json:"password"`
}

// RootKey is the secret from which a store's passwords and tokens derive. It is text, and used as such,
// so that a shell can derive a password.
type RootKey string

const rootKeyBytes = 32

// NewRootKey returns a random key.
func NewRootKey() RootKey {
	key := make([]byte, rootKeyBytes)
	_, _ = rand.Read(key) // never fails
	return RootKey(hex.EncodeToString(key))
}

// Validate checks that the key has the form that NewRootKey gives.
func (k RootKey) Validate() error {
	if raw, err := hex.DecodeString(string(k)); err != nil || len(raw) != rootKeyBytes {
		return fmt.Errorf("a store's root key must be %d hexadecimal digits and nothing else", 2*rootKeyBytes)
	}
	return nil
}

// Fingerprint identifies the key without revealing it.
func (k RootKey) Fingerprint() string { return k.derive("fingerprint")[:16] }

// Password returns the password of a home's repository.
func (k RootKey) Password(home string) string { return k.derive("password/" + home) }

// AdminToken returns the token of an [Admin].
func (k RootKey) AdminToken() string { return k.derive("admin") }

// Grant returns the holder's grant, which is the same each time.
func (k RootKey) Grant(home string, holder Holder) Grant {
	return Grant{Home: home, Holder: holder, Token: k.token(home, holder), Password: k.Password(home)}
}

// Verify returns the holder for which the token was made, if it was made for the home.
func (k RootKey) Verify(home, token string) (Holder, bool) {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 || !ValidID(home) {
		return Holder{}, false
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 64)
	holder := Holder{Member: parts[2], Epoch: epoch}
	if err != nil || !hmac.Equal([]byte(token), []byte(k.token(home, holder))) {
		return Holder{}, false
	}
	return holder, true
}

func (k RootKey) token(home string, holder Holder) string {
	subject := fmt.Sprintf("%d.%s", holder.Epoch, holder.Member)
	return k.derive("token/"+home+"/"+subject) + "." + subject
}

func (k RootKey) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}
