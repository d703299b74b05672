package home

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/pkg/operator"
)

// Limits of a walk.
const (
	walkRate     = 5000 // entries a second
	walkEntries  = 2_000_000
	walkDepth    = 64
	walkLinks    = 100_000 // files with several names that are remembered, to count each once
	walkInterval = 30 * time.Second
	// walkRest is how many times the length of a walk passes before the next.
	walkRest = 20
)

// Usage is all that the sidecar tells.
type Usage struct {
	// Used is the bytes of the workspace's files, or -1 until the first walk has ended.
	Used int64 `json:"used"`
	// Size and Free are the bytes of the file system, which may be larger than the claim.
	Size int64 `json:"size"`
	Free int64 `json:"free"`
	// Inodes is zero on a file system that has no fixed number.
	Inodes     int64 `json:"inodes"`
	FreeInodes int64 `json:"freeInodes"`
}

// UsageMain is the program of the sidecar. It serves the [Usage] of --dir until it is told to stop, and
// ends for no other cause: a sidecar that exits makes its pod unready.
func UsageMain(args []string) {
	flags := flag.NewFlagSet("usage", flag.ExitOnError)
	dir := flags.String("dir", "", "the directory to measure (required)")
	port := flags.Int("port", render.UsagePort, "the port to serve on")
	_ = flags.Parse(args) // exits on an error
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	for ctx.Err() == nil {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+strconv.Itoa(*port))
		if err == nil {
			err = operator.Serve(ctx, listener, newGauge(ctx, *dir), logr.Discard())
		}
		if err != nil {
			log.Printf("Disk use is not being reported: %v", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
	}
}

// gauge measures one directory. It walks only when asked, so a pod's start costs the disk nothing.
type gauge struct {
	dir    string
	walked atomic.Int64
	wanted chan struct{}
}

func newGauge(ctx context.Context, dir string) *gauge {
	g := &gauge{dir: dir, wanted: make(chan struct{}, 1)}
	g.walked.Store(-1)
	go g.walkOnDemand(ctx)
	return g
}

// ServeHTTP answers at once. The parameter "alone" is the size of a claim that holds nothing else: if
// the file system is no larger, it is the claim's own, and knows what is used without a walk.
func (g *gauge) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(g.dir, &stat); err != nil {
		http.Error(w, "the volume does not answer", http.StatusServiceUnavailable)
		return
	}
	//nolint:unconvert // The types differ by platform.
	block, blocks, unused, usage := int64(stat.Bsize), int64(stat.Blocks), int64(stat.Bfree), Usage{
		Used: g.walked.Load(), Free: int64(stat.Bavail) * int64(stat.Bsize), Inodes: int64(stat.Files), FreeInodes: int64(stat.Ffree),
	}
	usage.Size = blocks * block
	if alone, _ := strconv.ParseInt(request.URL.Query().Get("alone"), 10, 64); usage.Size > 0 && usage.Size-usage.Size/20 <= alone {
		usage.Used = (blocks - unused) * block
	} else {
		select {
		case g.wanted <- struct{}{}:
		default:
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(usage) //nolint:errchkjson // Only the connection can fail.
}

func (g *gauge) walkOnDemand(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.wanted:
		}
		began := time.Now()
		if used, err := walk(ctx, g.dir, walkEntries); err == nil {
			g.walked.Store(used)
		} else if ctx.Err() == nil {
			log.Printf("Cannot measure the home: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(walkInterval, walkRest*time.Since(began))):
		}
	}
}

type walker struct {
	pace  *rate.Limiter
	left  int
	links map[uint64]bool
	bytes int64
}

// walk adds up the space that up to limit entries under path take. It follows no link, and leaves out
// what it may not read.
func walk(ctx context.Context, path string, limit int) (int64, error) {
	dir, err := os.OpenRoot(path)
	if err != nil {
		return 0, fmt.Errorf("opening the home: %w", err)
	}
	w := &walker{pace: rate.NewLimiter(walkRate/batch, 1), left: limit, links: map[uint64]bool{}}
	w.add(ctx, dir, 0)
	return w.bytes, ctx.Err()
}

func (w *walker) add(ctx context.Context, dir *os.Root, depth int) {
	defer dir.Close()
	_ = eachEntry(dir, func(entry fs.DirEntry) bool {
		if w.left <= 0 || w.left%batch == 0 && w.pace.Wait(ctx) != nil {
			return false
		}
		w.left--
		if info, err := entry.Info(); err == nil {
			w.count(info)
		}
		if entry.IsDir() && depth < walkDepth {
			if below, err := dir.OpenRoot(entry.Name()); err == nil {
				w.add(ctx, below, depth+1)
			}
		}
		return true
	})
}

func (w *walker) count(info fs.FileInfo) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return
	}
	if stat.Nlink > 1 && !info.IsDir() {
		if w.links[stat.Ino] {
			return
		}
		if len(w.links) < walkLinks {
			w.links[stat.Ino] = true
		}
	}
	w.bytes += stat.Blocks * 512
}
