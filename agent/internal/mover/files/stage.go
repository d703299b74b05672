package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/agent/internal/mover/repository"
)

// holeBytes is the length of the aligned runs of zeros that are left as holes.
const holeBytes = 4096

var zeros [holeBytes]byte

// piece is a blob's place in a file.
type piece struct {
	path           string
	offset, length int64
}

// pieces ends early at a blob that the index lacks, which for a wanted file has already failed the plan.
func (p *Plan) pieces(path string, file *repository.Node) iter.Seq2[repository.ID, piece] {
	return func(yield func(repository.ID, piece) bool) {
		var offset int64
		for _, blob := range file.Content {
			length, err := p.repo.Length(blob)
			if err != nil || !yield(blob, piece{path, offset, length}) {
				return
			}
			offset += length
		}
	}
}

// read fills the buffer, and reports whether the piece is the blob.
func (at piece) read(blob repository.ID, buffer *[]byte) bool {
	file, err := os.OpenFile(at.path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	*buffer = slices.Grow((*buffer)[:0], int(at.length))[:at.length]
	_, err = file.ReadAt(*buffer, at.offset)
	return err == nil && blob.Names(*buffer)
}

// write leaves holes for zeros, unless the place may hold something else.
func (at piece) write(data []byte, dense bool) error {
	file, err := os.OpenFile(at.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	start := 0
	for i := 0; i < len(data) && !dense && err == nil; {
		end := min(len(data), i+holeBytes-int((at.offset+int64(i))%holeBytes))
		if bytes.Equal(data[i:end], zeros[:end-i]) {
			_, err = file.WriteAt(data[start:i], at.offset+int64(start))
			start = end
		}
		i = end
	}
	if err == nil {
		_, err = file.WriteAt(data[start:], at.offset+int64(start))
	}
	return errors.Join(err, file.Close())
}

// need is a blob that must be written.
type need struct {
	targets []piece
	// sources may already hold it.
	sources []piece
}

type stager struct {
	needs map[repository.ID]*need
	// resumed has the staged files that an earlier attempt began.
	resumed  map[string]bool
	written  atomic.Int64
	progress func(bytes int64)
}

// stagedName depends on the content, so that an attempt resumes only what it would have written itself.
func stagedName(e entry) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %v", e.name, e.node.Content)))
}

// Stage writes each new file into a directory on the tree's mount, and leaves the tree alone. It fetches only
// the blobs that neither the tree nor an earlier attempt has. progress is called concurrently.
func (p *Plan) Stage(ctx context.Context, dir string, progress func(bytes int64)) error {
	s := &stager{needs: map[repository.ID]*need{}, resumed: map[string]bool{}, progress: progress}
	if err := s.prepare(ctx, p, dir); err != nil {
		return fmt.Errorf("preparing files on the volume: %w", err)
	}
	if len(s.needs) > 0 && p.have != nil {
		s.findSources(p, p.tree.Dir, p.have)
	}
	missing, err := s.reuse(ctx)
	if err != nil {
		return err
	}
	return p.repo.Fetch(ctx, missing, s.write)
}

func (s *stager) prepare(ctx context.Context, p *Plan, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	earlier, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	unused := map[string]bool{}
	for _, file := range earlier {
		unused[dir+"/"+file.Name()] = true
	}
	for _, e := range p.create {
		if e.node.Type != repository.File || e.linkTo != "" {
			continue
		}
		staged := dir + "/" + stagedName(e)
		if unused[staged] {
			s.resumed[staged] = true
			delete(unused, staged)
		}
		size := s.add(p, e, staged)
		file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE, 0o600) //nolint:gosec // The name is a hash.
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(size), file.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	for path := range unused {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// add notes the blobs of a file, and returns its size.
func (s *stager) add(p *Plan, e entry, staged string) (size int64) {
	for blob, at := range p.pieces(staged, e.node) {
		n := s.needs[blob]
		if n == nil {
			n = &need{}
			s.needs[blob] = n
			if s.resumed[staged] {
				n.sources = append(n.sources, at)
			}
			if p.have == nil {
				n.sources = append(n.sources, piece{p.tree.abs(e.name), at.offset, at.length})
			}
		}
		n.targets = append(n.targets, at)
		size += at.length
	}
	return size
}

func (s *stager) findSources(p *Plan, dir string, have *repository.Node) {
	for _, child := range have.Children {
		path := dir + "/" + child.Name
		s.findSources(p, path, child)
		for blob, at := range p.pieces(path, child) {
			if n := s.needs[blob]; n != nil && len(n.sources) < 2 {
				n.sources = append(n.sources, at)
			}
		}
	}
}

// reuse writes the blobs that are on the volume, and returns the others.
func (s *stager) reuse(ctx context.Context) (missing []repository.ID, err error) {
	var mu sync.Mutex
	buffers := sync.Pool{New: func() any { return new([]byte) }}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for blob, n := range s.needs {
		group.Go(func() error {
			buffer, _ := buffers.Get().(*[]byte)
			defer buffers.Put(buffer)
			for _, source := range n.sources {
				if ctx.Err() == nil && source.read(blob, buffer) {
					return s.write(blob, *buffer)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, blob)
			return ctx.Err()
		})
	}
	err = group.Wait()
	return missing, err
}

func (s *stager) write(blob repository.ID, data []byte) error {
	var buffer []byte
	for _, at := range s.needs[blob].targets {
		err := at.write(data, false)
		// After a loss of power, what should be a hole may hold anything.
		if err == nil && s.resumed[at.path] && !at.read(blob, &buffer) {
			err = at.write(data, true)
		}
		if errno, ok := errors.AsType[unix.Errno](err); ok {
			err = errno
		}
		if err != nil {
			return fmt.Errorf("writing to the home's volume: %w", err)
		}
		s.progress(s.written.Add(at.length))
	}
	return nil
}
