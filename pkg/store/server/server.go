// Package server is Berth's snapshot store: one restic repository and one record for each home, kept in a
// directory or in an S3 bucket.
//
// One process should serve a store. A second one, as during a restart, cannot damage it, since records change
// by compare-and-swap and a prune holds restic's lock, but it learns of the first one's changes late.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/restic/chunker"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
	"github.com/berth-project/berth/pkg/store/internal/restic"
)

// The defaults of a Config.
const (
	DefaultRetention = 30 * 24 * time.Hour
	DefaultReserve   = 256 << 20
	DefaultRestic    = "/restic"
)

// Config describes a store.
type Config struct {
	// Key is the secret from which passwords and tokens derive. Required.
	Key store.RootKey
	// Dir is the directory that holds the store. Either it or S3.URL is required.
	Dir string
	S3  S3
	// Restic is the path of the program that prunes, verifies and clones.
	Restic string
	// Retention is how long old snapshots and deleted homes are kept.
	Retention time.Duration
	// Reserve is the bytes of Dir's volume that snapshots leave free, so that records, restores and prunes
	// work in a store that is full.
	Reserve int64
	// Admits, if set, says whether a member's grants work at all.
	Admits func(ctx context.Context, member string) bool
	// RemoteAdmin lets a [store.Admin] keep the records.
	RemoteAdmin bool
	// Now is the store's clock. The default is time.Now.
	Now func() time.Time
	Log logr.Logger
}

// S3 is a bucket that supports conditional writes.
type S3 struct {
	// URL is https://HOST/BUCKET or https://HOST/BUCKET/PREFIX.
	URL string
	// Region is asked of the bucket if it is empty.
	Region                       string
	AccessKeyID, SecretAccessKey string
	// CAs, in PEM, replace the system's authorities.
	CAs []byte
	// Dial, if set, makes every connection, with no proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Server is a store. Its errors are [store.Error]s.
type Server struct {
	config     Config
	files      files.Backend
	routes     *http.ServeMux
	polynomial func() (chunker.Pol, error)

	loader loader
	// bound is true once the store is known to bear the key's fingerprint.
	bound atomic.Bool
	// uploading is the size of the uploads under way, and refusedAt when one last found no room.
	uploading atomic.Int64
	refusedAt atomic.Pointer[time.Time]
	seeds     chan struct{}

	mu          sync.Mutex
	homes       map[string]*home
	subscribers []func(store.Record)
}

// New checks the configuration and returns a server, which reads its records when first used.
func New(config Config) (*Server, error) {
	config.Restic = cmp.Or(config.Restic, DefaultRestic)
	config.Retention = cmp.Or(config.Retention, DefaultRetention)
	config.Reserve = cmp.Or(config.Reserve, DefaultReserve)
	if config.Now == nil {
		config.Now = time.Now
	}
	if err := config.Key.Validate(); err != nil {
		return nil, err
	}
	if config.Retention < 0 || config.Reserve < 0 {
		return nil, fmt.Errorf("a store's retention (%s) and reserve (%d) cannot be negative", config.Retention, config.Reserve)
	}
	s := &Server{config: config, homes: map[string]*home{}, seeds: make(chan struct{}, 1)}
	// All homes cut files at the same places, so that a clone shares its first snapshot's chunks.
	s.polynomial = sync.OnceValues(func() (chunker.Pol, error) { return restic.Polynomial(config.Key.Password("/chunker")) })
	s.routes = s.newRoutes()
	var err error
	switch {
	case (config.Dir == "") == (config.S3.URL == ""):
		err = errors.New("a store needs either a directory or an S3 URL, and not both")
	case config.Dir != "":
		s.files, err = files.NewDir(config.Dir)
	default:
		s.files, err = files.NewS3(files.S3Config(config.S3))
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Grant returns what the holder needs to use the home. It works while the record lists the holder.
func (s *Server) Grant(id string, holder store.Holder) store.Grant {
	return s.config.Key.Grant(id, holder)
}

// Subscribe has the function called after each change to a record. Calls may overlap, and must not block
// or change a record.
func (s *Server) Subscribe(changed func(store.Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers = append(s.subscribers, changed)
}

func (s *Server) announce(record store.Record) {
	s.mu.Lock()
	subscribers := slices.Clone(s.subscribers)
	s.mu.Unlock()
	for _, changed := range subscribers {
		changed(clone(record))
	}
}

// now is in UTC and without a monotonic reading, so that a time equals itself once stored and read back.
func (s *Server) now() time.Time { return s.config.Now().UTC().Round(0) }

// failure explains a backend's error.
func (s *Server) failure(doing string, err error) error {
	if _, explained := errors.AsType[*store.Error](err); explained || err == nil {
		return err
	}
	if errors.Is(err, files.ErrFull) {
		s.refusedAt.Store(new(s.now()))
		return store.ErrFull.Errorf("the snapshot store is full: an admin must give %s more room, or shorten the store's retention", s.files)
	}
	return store.ErrUnavailable.Errorf("the snapshot store failed at %s in %s: %v", doing, s.files, err)
}
