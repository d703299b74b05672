// Package storagekey derives all of a StorageCluster's certificates and accounts from its one key, so that
// the hub and the member arrive at the same ones without storing or exchanging them.
package storagekey

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
)

// The entries of the Secrets that the hub delivers for a StorageCluster and a StorageGateway.
const (
	// EntryKey is the store's [Key].
	EntryKey = "key"
	// EntrySnapshots is the secret of the [SnapshotsAccount], for a store that holds the hub's snapshots.
	EntrySnapshots = "snapshots"
	// EntryUsername and EntryPassword are a gateway's [Account].
	EntryUsername = "username"
	EntryPassword = "password"
	// EntryRemote is a SiteLink's [Identity] at the other store, in JSON.
	EntryRemote = "remote"
	// EntryRelayToken and EntryHubCA let a SiteLink use the hub's relay.
	EntryRelayToken = "relay-token"
	EntryHubCA      = "hub-ca.crt"
)

// SnapshotsBucket holds the hub's snapshot store, and SnapshotsAccount is the hub's access key id for it.
const (
	SnapshotsBucket  = "berth-snapshots"
	SnapshotsAccount = "berth-hub"
)

// Region is what S3 clients sign for. A store takes any.
const Region = "us-east-1"

// Key is a store's secret. It encrypts no data, so a store can be given a new one.
type Key string

const minKeyLength = 26

// New returns a random key.
func New() Key { return Key(rand.Text() + rand.Text()) }

// Parse reads a key as a Secret holds it.
func Parse(data []byte) (Key, error) {
	key := Key(strings.TrimSpace(string(data)))
	if len(key) < minKeyLength {
		return "", fmt.Errorf("a store's key must have at least %d characters", minKeyLength)
	}
	return key, nil
}

// Account is an S3 access key, or a gateway's username and password.
type Account struct{ ID, Secret string }

// Is reports whether these are the account's, in a time that tells nothing of them.
func (a Account) Is(id, secret string) bool {
	given, own := sha256.Sum256(fmt.Appendf(nil, "%q%q", id, secret)), sha256.Sum256(fmt.Appendf(nil, "%q%q", a.ID, a.Secret))
	return a.Secret != "" && hmac.Equal(given[:], own[:])
}

// Account returns the account with which a namespace uses a bucket.
func (k Key) Account(bucket, namespace string) Account {
	grant := bucket + "/" + namespace
	return Account{ID: k.text("account/" + grant)[:20], Secret: k.text("secret/" + grant)[:40]}
}

// Fingerprint identifies the key without revealing it.
func (k Key) Fingerprint() string { return k.text("fingerprint")[:16] }

func (k Key) text(purpose string) string {
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(k.derive(purpose))
}

func (k Key) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}
