package repository

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/pkg/store"
)

const (
	parallelReads = 4
	// Blobs of a pack are read in one request if they are no further apart than maxGap, up to maxSpan in all.
	maxGap  = 128 << 10
	maxSpan = 8 << 20
)

// location is where a blob is. Its plain length is zero unless it is compressed.
type location struct {
	pack                  *ID
	offset, length, plain uint32
}

func (l location) end() int64 { return int64(l.offset) + int64(l.length) }

// refresh reads the index files that are new.
func (r *Repository) refresh(ctx context.Context) error {
	ids, err := r.list(ctx, "index")
	if err != nil {
		return err
	}
	fresh := slices.DeleteFunc(slices.Clone(ids), func(id ID) bool { return r.indexed[id] })
	if len(ids)-len(fresh) < len(r.indexed) { // a prune has moved blobs
		clear(r.indexed)
		clear(r.blobs)
		fresh = ids
	}
	for batch := range slices.Chunk(fresh, parallelReads) {
		documents := make([][]byte, len(batch))
		var group errgroup.Group
		for i, id := range batch {
			group.Go(func() (err error) {
				documents[i], err = r.document(ctx, "index", id)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for i, id := range batch {
			if err := r.addIndex(documents[i]); err != nil {
				return damaged("index file", id, err)
			}
			r.indexed[id] = true
		}
	}
	return nil
}

func (r *Repository) addIndex(document []byte) error {
	var index struct {
		Packs []struct {
			ID    ID
			Blobs []struct {
				ID             ID
				Offset, Length uint32
				Plain          uint32 `json:"uncompressed_length"`
			}
		}
	}
	if err := json.Unmarshal(document, &index); err != nil {
		return err
	}
	for _, pack := range index.Packs {
		id := new(pack.ID)
		for _, blob := range pack.Blobs {
			r.blobs[blob.ID] = location{pack: id, offset: blob.Offset, length: blob.Length, plain: blob.Plain}
		}
	}
	return nil
}

func (r *Repository) locate(blob ID) (location, error) {
	at, found := r.blobs[blob]
	if !found {
		return at, store.ErrDamaged.Errorf("the store's index is damaged: it lacks the blob %.8s", blob.String())
	}
	return at, nil
}

// Length returns the number of bytes in a blob of a snapshot that was loaded.
func (r *Repository) Length(blob ID) (int64, error) {
	const sealBytes = 32
	at, err := r.locate(blob)
	return cmp.Or(int64(at.plain), max(int64(at.length)-sealBytes, 0)), err
}

// span is blobs that lie close together in one pack, in order.
type span struct {
	pack     *ID
	from, to int64
	blobs    []ID
}

func (r *Repository) spans(blobs []ID) ([]span, error) {
	packs := map[*ID][]ID{}
	for _, blob := range blobs {
		at, err := r.locate(blob)
		if err != nil {
			return nil, err
		}
		packs[at.pack] = append(packs[at.pack], blob)
	}
	var spans []span
	for pack, blobs := range packs {
		slices.SortFunc(blobs, func(a, b ID) int { return cmp.Compare(r.blobs[a].offset, r.blobs[b].offset) })
		for i, blob := range blobs {
			at, last := r.blobs[blob], len(spans)-1
			if i == 0 || int64(at.offset)-spans[last].to > maxGap || at.end()-spans[last].from > maxSpan {
				spans, last = append(spans, span{pack: pack, from: int64(at.offset)}), last+1
			}
			spans[last].to, spans[last].blobs = max(spans[last].to, at.end()), append(spans[last].blobs, blob)
		}
	}
	return spans, nil
}

// Fetch passes the content of each of the distinct blobs to use, which is called concurrently and must not keep it.
func (r *Repository) Fetch(ctx context.Context, blobs []ID, use func(ID, []byte) error) error {
	spans, err := r.spans(blobs)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, s := range spans {
		group.Go(func() error { return r.fetchSpan(ctx, s, use) })
	}
	return group.Wait()
}

func (r *Repository) fetchSpan(ctx context.Context, s span, use func(ID, []byte) error) error {
	data, err := r.get(ctx, "data/"+s.pack.String(), http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", s.from, s.to-1)}})
	if err != nil {
		return err
	}
	if int64(len(data)) != s.to-s.from {
		return damaged("pack", *s.pack, errors.New("it is too short"))
	}
	var buffer []byte
	for _, blob := range s.blobs {
		at := r.blobs[blob]
		plain, err := r.key.open(data[int64(at.offset)-s.from : at.end()-s.from])
		if err == nil && at.plain != 0 {
			buffer, err = r.zstd.DecodeAll(plain, buffer[:0])
			plain = buffer
		}
		if length, _ := r.Length(blob); err == nil && (int64(len(plain)) != length || !blob.Names(plain)) {
			err = errChecksum
		}
		if err != nil {
			return damaged("pack", *s.pack, err)
		}
		if err := use(blob, plain); err != nil {
			return err
		}
	}
	return nil
}
