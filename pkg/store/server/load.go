package server

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
)

const (
	parallelLoads = 16
	// recordTimeout bounds one read or write of a small file.
	recordTimeout = 10 * time.Second
	loadTimeout   = 5 * time.Minute
	loadBackoff   = 3 * time.Second
	probeFile     = "probe"
)

// identity ties a store to its key. It is written with the first home, so an empty store takes any key.
type identity struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"keyFingerprint"`
}

// loader remembers a failure for a while, so that a bucket that is down does not hold up every caller.
type loader struct {
	done     atomic.Bool
	mu       sync.Mutex
	err      error
	failedAt time.Time
}

// Load reads the records, unless it has before. Every other method does so too; call it to learn early of a
// key that is not the store's, which is ErrUnauthorized.
func (s *Server) Load(ctx context.Context) error {
	l := &s.loader
	if l.done.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done.Load() || time.Since(l.failedAt) < loadBackoff {
		return l.err
	}
	if err := s.loadAll(ctx); err != nil {
		if ctx.Err() == nil {
			l.err, l.failedAt = err, time.Now()
		}
		return err
	}
	l.err = nil
	l.done.Store(true)
	return nil
}

func (s *Server) loadAll(ctx context.Context) error {
	if err := s.checkIdentity(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	found, err := s.files.List(ctx, recordsFolder)
	if err != nil {
		return s.failure("listing homes", err)
	}
	if len(found) > 0 && !s.bound.Load() {
		return store.ErrDamaged.Errorf("%s holds homes but no %s, which says whose key opens them: restore that file from a backup", s.files, identityFile)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLoads)
	for _, file := range found {
		if id := strings.TrimSuffix(path.Base(file.Name), ".json"); store.ValidID(id) && file.Name == recordFile(id) {
			group.Go(func() error {
				_, err := s.fresh(ctx, s.home(id))
				return err
			})
		}
	}
	return group.Wait()
}

func (s *Server) checkIdentity(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	content, _, err := s.files.Load(ctx, identityFile)
	var stored identity
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return s.failure("reading "+identityFile, err)
	case json.Unmarshal(content, &stored) != nil || stored.Fingerprint == "":
		return store.ErrDamaged.Errorf("%s in %s cannot be read: restore it from a backup", identityFile, s.files)
	case stored.Format > store.Format:
		return store.ErrDamaged.Errorf("%s was written by a later release of Berth, in format %d: upgrade", s.files, stored.Format)
	case stored.Fingerprint != s.config.Key.Fingerprint():
		return store.ErrUnauthorized.Errorf("the snapshots in %s belong to the root key with fingerprint %s, not to this one", s.files, stored.Fingerprint)
	}
	s.bound.Store(true)
	return nil
}

// bind writes the store's identity if it has none.
func (s *Server) bind(ctx context.Context) error {
	if s.bound.Load() {
		return nil
	}
	if err := s.probeSwap(ctx); err != nil {
		return err
	}
	content, err := json.Marshal(identity{Format: store.Format, Fingerprint: s.config.Key.Fingerprint()})
	if err != nil {
		return err
	}
	if _, err := s.files.Swap(ctx, identityFile, content, ""); err != nil && !errors.Is(err, files.ErrChanged) {
		return s.failure("writing "+identityFile, err)
	}
	return s.checkIdentity(ctx)
}

// probeSwap refuses an S3 service that ignores a write's condition, as some do without a word.
func (s *Server) probeSwap(ctx context.Context) error {
	if err := s.files.Put(ctx, probeFile, strings.NewReader("1"), 1); err != nil {
		return s.failure("writing a first file", err)
	}
	for _, wrong := range []files.Version{"", "00000000000000000000000000000000"} {
		switch _, err := s.files.Swap(ctx, probeFile, []byte("2"), wrong); {
		case err == nil:
			return store.ErrUnavailable.Errorf("%s ignores If-Match or If-None-Match on writes, which the snapshot store needs: use another S3 service, or a volume", s.files)
		case !errors.Is(err, files.ErrChanged):
			return s.failure("trying a conditional write", err)
		}
	}
	return nil
}
