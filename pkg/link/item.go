package link

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
)

// Limits on what crosses the link.
const (
	// MaxItemBytes bounds an item's body. It holds any object that etcd does.
	MaxItemBytes = 3 << 20
	// MaxReportBytes bounds a report.
	MaxReportBytes = 256 << 10
	// MaxMessageBytes bounds a whole message.
	MaxMessageBytes = 8 << 20
)

// Kind names a sort of object that crosses the link.
type Kind string

// Key identifies an object on one member.
type Key struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// ID tells apart objects that had the same name at different times. Only workspaces have one.
	ID string `json:"id,omitempty"`
}

// String names the object for people.
func (k Key) String() string {
	if k.Namespace == "" {
		return fmt.Sprintf("%s %q", k.Kind, k.Name)
	}
	return fmt.Sprintf("%s %q", k.Kind, k.Namespace+"/"+k.Name)
}

// Item is an order to a member: store this object, or delete it.
type Item struct {
	Key `json:",inline"`

	// Epoch fences orders: a member refuses one older than what it holds.
	Epoch int64 `json:"epoch,omitempty"`
	// Revision is a hash of the order's content, so a restarted or restored hub arrives at the same one.
	Revision string `json:"revision,omitempty"`
	Deleted  bool   `json:"deleted,omitempty"`
	// Uses lists the objects that this one needs. They are kept while it is.
	Uses []Key           `json:"uses,omitempty"`
	Body json.RawMessage `json:"body,omitempty"`
}

// NewItem returns an order to store the body.
func NewItem[Body ItemBody](key Key, epoch int64, uses []Key, body Body) (Item, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return Item{}, fmt.Errorf("encoding %s: %w", key, err)
	}
	if len(encoded) > MaxItemBytes {
		return Item{}, fmt.Errorf("%s takes %d bytes, over the limit of %d; make it smaller", key, len(encoded), MaxItemBytes)
	}
	sum := hash(key, epoch, uses, "", encoded)
	return Item{Key: key, Epoch: epoch, Revision: hex.EncodeToString(sum[:12]), Uses: uses, Body: encoded}, nil
}

// Report is the whole state of one object on a member.
type Report struct {
	Key `json:",inline"`

	Epoch int64 `json:"epoch,omitempty"`
	// Revision is that of the item which the member holds. It is empty for an object that the hub did
	// not deliver, or that someone has changed since.
	Revision string          `json:"revision,omitempty"`
	Uses     []Key           `json:"uses,omitempty"`
	Body     json.RawMessage `json:"body,omitempty"`
}

// Size estimates the bytes that the report takes in a message.
func (r *Report) Size() int {
	size := r.size() + len(r.Revision) + len(r.Body)
	for _, used := range r.Uses {
		size += used.size()
	}
	return size
}

func (k Key) size() int {
	const punctuation = 64
	return punctuation + len(k.Kind) + len(k.Namespace) + len(k.Name) + len(k.ID)
}

// Validate returns an error if the hub would refuse the report.
func (r *Report) Validate() error {
	switch {
	case r.Kind == "" || r.Name == "":
		return fmt.Errorf("a report lacks its kind or name: %.100s", r.Key)
	case len(r.Kind) > 63 || len(r.Namespace) > 63 || len(r.Name) > 253 || len(r.ID) > 63:
		return fmt.Errorf("a report's key is too long: %.100s", r.Key)
	case r.Size() > MaxReportBytes:
		return fmt.Errorf("the report of %s takes %d bytes, over the limit of %d", r.Key, r.Size(), MaxReportBytes)
	}
	return nil
}

// Digest stands for a set of reports. It is the exclusive or of theirs, so one report is added or
// taken out with ^=.
type Digest uint64

// Digest returns the digest of this report alone.
func (r *Report) Digest() Digest {
	sum := hash(r.Key, r.Epoch, r.Uses, r.Revision, r.Body)
	return Digest(binary.BigEndian.Uint64(sum[:]))
}

func hash(key Key, epoch int64, uses []Key, revision string, body []byte) [sha256.Size]byte {
	text := strconv.AppendInt(make([]byte, 0, 2<<10), epoch, 10) // on the stack, which most bodies fit
	text = key.appendTo(appendQuoted(text, revision))
	for _, used := range uses {
		text = used.appendTo(text)
	}
	return sha256.Sum256(append(text, body...))
}

func (k Key) appendTo(text []byte) []byte {
	return appendQuoted(text, string(k.Kind), k.Namespace, k.Name, k.ID)
}

func appendQuoted(text []byte, words ...string) []byte {
	for _, word := range words {
		text = strconv.AppendQuote(append(text, ' '), word)
	}
	return text
}
