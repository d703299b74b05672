// Package repository reads snapshots from a restic repository, following restic's design document.
//
// restic has no library, and its own restore neither says exactly what differs between two snapshots nor
// is safe over an existing tree. This package only reads, and checks each blob against its SHA-256.
package repository

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/berth-project/berth/pkg/store"
)

// maxObjectBytes bounds a file or blob that is held in memory. The largest are the listings of huge directories.
const maxObjectBytes = 1 << 30

// ID is the SHA-256 of a blob or of a repository's file.
type ID [sha256.Size]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Names reports whether this is the data's id.
func (id ID) Names(data []byte) bool { return sha256.Sum256(data) == id }

func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("%q is not an id", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Repository remembers the index and the directories that it has read, so that a later snapshot costs only
// its difference. It is not safe for concurrent use.
type Repository struct {
	client *store.Client
	key    key
	zstd   *zstd.Decoder

	indexed map[ID]bool
	blobs   map[ID]location
	trees   map[ID][]*Node
}

// Open finds the key that the password opens.
func Open(ctx context.Context, client *store.Client, password string) (*Repository, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObjectBytes))
	if err != nil {
		return nil, err
	}
	r := &Repository{client: client, zstd: decoder, indexed: map[ID]bool{}, blobs: map[ID]location{}, trees: map[ID][]*Node{}}
	ids, err := r.list(ctx, "keys")
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		file, err := r.get(ctx, "keys/"+id.String(), nil)
		if err != nil {
			return nil, err
		}
		if r.key, err = unlock(file, password); err == nil {
			return r, nil
		}
	}
	return nil, store.ErrDamaged.Errorf("the home's password opens none of the %d keys of its repository", len(ids))
}

func damaged(what string, id ID, cause error) error {
	return store.ErrDamaged.Errorf("the store's %s %.8s is damaged: %v", what, id.String(), cause)
}

func (r *Repository) get(ctx context.Context, path string, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.client.Repository().JoinPath(path).String(), nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := r.client.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reaching the store at %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	switch ranged := header.Get("Range") != ""; {
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return nil, store.ErrDamaged.Errorf("the store's file %s is damaged: it is too short", path)
	case ranged && response.StatusCode != http.StatusPartialContent, !ranged && response.StatusCode != http.StatusOK:
		err := store.ResponseError(response)
		if errors.Is(err, store.ErrNotFound) && !strings.HasPrefix(path, "index/") { // a prune replaces those
			return nil, store.ErrDamaged.Errorf("the store's file %s is missing", path)
		}
		return nil, err
	}
	var body []byte
	if size := response.ContentLength; size >= 0 && size <= maxObjectBytes {
		body = make([]byte, size)
		_, err = io.ReadFull(response.Body, body)
	} else {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxObjectBytes))
	}
	if err != nil {
		return nil, fmt.Errorf("reading from the store at %s: %w", request.URL.Host, err)
	}
	return body, nil
}

func (r *Repository) list(ctx context.Context, kind string) ([]ID, error) {
	body, err := r.get(ctx, kind+"/", http.Header{"Accept": {"application/vnd.x.restic.rest.v2"}})
	if err != nil {
		return nil, err
	}
	var files []struct{ Name ID }
	if err := json.Unmarshal(body, &files); err != nil {
		return nil, fmt.Errorf("reading the store's list of %s: %w", kind, err)
	}
	ids := make([]ID, len(files))
	for i, file := range files {
		ids[i] = file.Name
	}
	return ids, nil
}

// document returns the JSON in an index or snapshot file.
func (r *Repository) document(ctx context.Context, kind string, id ID) ([]byte, error) {
	sealed, err := r.get(ctx, kind+"/"+id.String(), nil)
	if err != nil {
		return nil, err
	}
	if !id.Names(sealed) {
		return nil, damaged(kind+" file", id, errChecksum)
	}
	const compressed = 2
	plain, err := r.key.open(sealed)
	if err == nil && len(plain) > 0 && plain[0] == compressed {
		plain, err = r.zstd.DecodeAll(plain[1:], nil)
	}
	if err != nil {
		return nil, damaged(kind+" file", id, err)
	}
	return plain, nil
}
