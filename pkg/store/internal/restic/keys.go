// Package restic knows enough of restic's repository format to start a repository and read its locks,
// and runs restic for the rest.
package restic

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/klauspost/compress/zstd"
	"github.com/restic/chunker"
	"golang.org/x/crypto/poly1305" //nolint:staticcheck // restic's format is Poly1305-AES.
	"golang.org/x/crypto/scrypt"
)

const (
	repositoryVersion = 2
	// A password is 256 random bits, so stretching it would only slow each start of restic.
	scryptN, scryptR, scryptP = 16, 1, 1

	keyBytes, saltBytes, nonceBytes = 64, 64, aes.BlockSize
	compressedMark                  = 2
	maxLockBytes                    = 1 << 20
)

// key is an AES-256 key followed by the two halves of a Poly1305-AES key.
type key []byte

func (k key) encrypt() []byte { return k[:32] }
func (k key) macK() []byte    { return k[32:48] }
func (k key) macR() []byte    { return k[48:] }

// Polynomial returns the chunker's polynomial that belongs to a secret.
func Polynomial(secret string) (chunker.Pol, error) {
	stream := sha3.NewSHAKE256()
	_, _ = stream.Write([]byte(secret)) // never fails
	return chunker.DerivePolynomial(stream)
}

// Start returns the config file and the key file of a new repository. They depend on the arguments alone,
// so that starting a repository twice, or from two processes, writes the same bytes.
func Start(password string, polynomial chunker.Pol) (config, keyFile []byte, err error) {
	master, salt := key(derive(password, "master", keyBytes)), derive(password, "salt", saltBytes)
	user, err := scrypt.Key([]byte(password), salt, scryptN, scryptR, scryptP, keyBytes)
	if err != nil {
		return nil, nil, err
	}
	type mac struct {
		K []byte `json:"k"`
		R []byte `json:"r"`
	}
	sealedMaster, err := key(user).seal(struct {
		MAC     mac    `json:"mac"`
		Encrypt []byte `json:"encrypt"`
	}{mac{master.macK(), master.macR()}, master.encrypt()})
	if err != nil {
		return nil, nil, err
	}
	keyFile, err = json.Marshal(struct {
		Username string `json:"username"`
		KDF      string `json:"kdf"`
		N        int    `json:"N"`
		R        int    `json:"r"`
		P        int    `json:"p"`
		Salt     []byte `json:"salt"`
		Data     []byte `json:"data"`
	}{"berth", "scrypt", scryptN, scryptR, scryptP, salt, sealedMaster})
	if err != nil {
		return nil, nil, err
	}
	config, err = master.seal(struct {
		Version    int         `json:"version"`
		ID         string      `json:"id"`
		Polynomial chunker.Pol `json:"chunker_polynomial"`
	}{repositoryVersion, hex.EncodeToString(derive(password, "id", sha256.Size)), polynomial})
	return config, keyFile, err
}

// ExclusiveLock reports whether the file is an exclusive lock of the repository with the password.
func ExclusiveLock(password string, file []byte) bool {
	plain, err := key(derive(password, "master", keyBytes)).open(file)
	if err != nil {
		return false
	}
	if plain[0] == compressedMark {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxLockBytes), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return false
		}
		defer decoder.Close()
		if plain, err = decoder.DecodeAll(plain[1:], nil); err != nil {
			return false
		}
	}
	var lock struct {
		Exclusive bool `json:"exclusive"`
	}
	return json.Unmarshal(plain, &lock) == nil && lock.Exclusive
}

func derive(secret, purpose string, length int) []byte {
	derived, _ := hkdf.Key(sha256.New, []byte(secret), nil, purpose, length) // fails only on a huge length
	return derived
}

// seal returns the nonce, the encrypted JSON of the document, and its MAC. The nonce derives from the key
// and the document, so two documents never share one.
func (k key) seal(document any) ([]byte, error) {
	plain, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	nonce := derive(string(k), "nonce/"+string(plain), nonceBytes)
	encrypted := k.stream(nonce, plain)
	var tag [poly1305.TagSize]byte
	poly1305.Sum(&tag, encrypted, k.oneTimeKey(nonce))
	return append(append(nonce, encrypted...), tag[:]...), nil
}

func (k key) open(sealed []byte) ([]byte, error) {
	end := len(sealed) - poly1305.TagSize
	if end <= nonceBytes {
		return nil, errors.New("the file is too short")
	}
	nonce, encrypted := sealed[:nonceBytes], sealed[nonceBytes:end]
	if !poly1305.Verify((*[poly1305.TagSize]byte)(sealed[end:]), encrypted, k.oneTimeKey(nonce)) {
		return nil, errors.New("the file was not sealed with this key")
	}
	return k.stream(nonce, encrypted), nil
}

func (k key) stream(nonce, in []byte) []byte {
	block, _ := aes.NewCipher(k.encrypt()) // the length is right
	out := make([]byte, len(in))
	cipher.NewCTR(block, nonce).XORKeyStream(out, in)
	return out
}

func (k key) oneTimeKey(nonce []byte) *[32]byte {
	var oneTime [32]byte
	copy(oneTime[:], k.macR())
	block, _ := aes.NewCipher(k.macK()) // the length is right
	block.Encrypt(oneTime[16:], nonce)
	return &oneTime
}
