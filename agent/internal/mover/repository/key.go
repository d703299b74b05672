package repository

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"

	"golang.org/x/crypto/poly1305" //nolint:staticcheck // restic's format uses it on its own.
	"golang.org/x/crypto/scrypt"
)

var errChecksum = errors.New("its content does not match its checksum")

// key opens what restic seals with AES-256-CTR and Poly1305-AES.
type key struct {
	content, nonce cipher.Block
	multiplier     []byte
}

func newKey(encrypt, k, r []byte) (key, error) {
	content, contentErr := aes.NewCipher(encrypt)
	nonce, nonceErr := aes.NewCipher(k)
	return key{content: content, nonce: nonce, multiplier: r}, errors.Join(contentErr, nonceErr)
}

// unlock returns the master key in a key file.
func unlock(file []byte, password string) (key, error) {
	var locked struct {
		N, R, P    int
		Salt, Data []byte
	}
	if err := json.Unmarshal(file, &locked); err != nil {
		return key{}, err
	}
	derived, err := scrypt.Key([]byte(password), locked.Salt, locked.N, locked.R, locked.P, 64)
	if err != nil {
		return key{}, err
	}
	outer, err := newKey(derived[:32], derived[32:48], derived[48:])
	if err != nil {
		return key{}, err
	}
	plain, err := outer.open(locked.Data)
	if err != nil {
		return key{}, err
	}
	var master struct {
		MAC     struct{ K, R []byte }
		Encrypt []byte
	}
	if err := json.Unmarshal(plain, &master); err != nil {
		return key{}, err
	}
	return newKey(master.Encrypt, master.MAC.K, master.MAC.R)
}

// open authenticates a nonce, ciphertext and tag, and decrypts in place.
func (k key) open(sealed []byte) ([]byte, error) {
	if len(sealed) < aes.BlockSize+poly1305.TagSize {
		return nil, errChecksum
	}
	end := len(sealed) - poly1305.TagSize
	nonce, text, tag := sealed[:aes.BlockSize], sealed[aes.BlockSize:end], sealed[end:]
	var once [32]byte
	copy(once[:16], k.multiplier)
	k.nonce.Encrypt(once[16:], nonce)
	if !poly1305.Verify((*[poly1305.TagSize]byte)(tag), text, &once) {
		return nil, errChecksum
	}
	cipher.NewCTR(k.content, nonce).XORKeyStream(text, text)
	return text, nil
}
