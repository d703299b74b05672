package access

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Sealer lets browsers carry values that they can neither read nor change, so that the hub stores none.
type Sealer struct{ aead cipher.AEAD }

// NewSealer takes a key of 32 bytes.
func NewSealer(key []byte) (Sealer, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return Sealer{}, fmt.Errorf("making the cipher for sessions: %w", err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Sealer{aead}, err
}

type envelope[T any] struct {
	Value   T     `json:"v"`
	Expires int64 `json:"x"`
}

// seal returns text that opens only for the same purpose, and only until it expires.
func seal[T any](s Sealer, purpose string, value T, expires time.Time) string {
	plain, err := json.Marshal(envelope[T]{value, expires.UnixMilli()})
	utilruntime.Must(err)                                                                      // only structs of strings are sealed
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(purpose))) // this AEAD makes its own nonce
}

func unseal[T any](s Sealer, purpose, text string) (value T, expires time.Time, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return value, expires, false
	}
	var opened envelope[T]
	plain, err := s.aead.Open(nil, nil, sealed, []byte(purpose))
	if err != nil || json.Unmarshal(plain, &opened) != nil || time.Now().UnixMilli() >= opened.Expires {
		return value, expires, false
	}
	return opened.Value, time.UnixMilli(opened.Expires), true
}
