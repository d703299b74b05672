package access

import (
	"bytes"
	"encoding/base64"
	"testing"
	"time"
	"unicode/utf8"
)

// The edit is laid over the sealed bytes with exclusive or, and lengthens them if it is longer.
func FuzzSealedToken(f *testing.F) {
	f.Add("session", "ada", "link", []byte{})
	f.Add("session", `"},"x":1`, "session", []byte{0, 0, 1})
	f.Add("", "", "\x00", append(make([]byte, 100), 1))
	sealer, err := NewSealer(make([]byte, 32))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, purpose, value, otherPurpose string, edit []byte) {
		expires := time.Now().Add(time.Hour).Truncate(time.Millisecond)
		text := seal(sealer, purpose, value, expires)
		if got, until, ok := unseal[string](sealer, purpose, text); !ok || !until.Equal(expires) || (got != value && utf8.ValidString(value)) {
			t.Errorf("%q until %v opens as %q until %v, %t", value, expires, got, until, ok)
		}
		refuses := func(what, purpose, text string) {
			if got, _, ok := unseal[string](sealer, purpose, text); ok || got != "" {
				t.Errorf("%s opens as %q", what, got)
			}
		}
		refuses("text that was never sealed", purpose, value)
		refuses("a token that has expired", purpose, seal(sealer, purpose, value, time.Now()))
		if otherPurpose != purpose {
			refuses("a token for another purpose", otherPurpose, text)
		}
		sealed, err := base64.RawURLEncoding.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		edited := make([]byte, max(len(sealed), len(edit)))
		copy(edited, sealed)
		for i, mask := range edit {
			edited[i] ^= mask
		}
		if !bytes.Equal(edited, sealed) {
			refuses("a token that was changed", purpose, base64.RawURLEncoding.EncodeToString(edited))
		}
	})
}
