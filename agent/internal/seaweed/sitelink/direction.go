package sitelink

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

const (
	pulseInterval = 2 * time.Second
	saveInterval  = 10 * time.Second
	// After a change has failed, the others are copied for this long before all are tried again.
	firstRetry, lastRetry = 5 * time.Second, 5 * time.Minute
	// maxLine holds the log line of a change to a file with thousands of pieces.
	maxLine = 16 << 20
)

// What filer.sync logs once all changes up to a time are done with, and when it gives up on one.
var (
	progressLine = regexp.MustCompile(`^I\d+ \S+ filer_sync\.go:\d+ sync \S+ to \S+ progressed to (\S+ \S+ \S+ \S+)`)
	failureLine  = regexp.MustCompile(`^E\d+ \S+ filer_sync_jobs\.go:\d+ process `)
)

// checkpoint is how far a direction has come, by the source's clock.
type checkpoint struct {
	// Began is from before the first copy.
	Began time.Time `json:"began"`
	// Copied is zero until that is done, and then the time before which every change has been copied.
	Copied time.Time `json:"copied,omitzero"`
}

// direction copies one way.
type direction struct {
	Config

	what     string
	from, to *door

	mu sync.Mutex
	checkpoint
	// ahead is how far that clock is ahead of this one, if known.
	ahead *time.Duration
	// unreachable is the trouble with either filer, and failure that with a change.
	unreachable, failure string
}

func (d *direction) bucketPath() string { return path.Join(seaweed.BucketsPath, d.Bucket) }

// checkpointPath is at the target, so that one which has been erased gets a full copy again.
func (d *direction) checkpointPath() string {
	return path.Join("/etc/berth/links", d.Name, d.Bucket, d.what+"-"+d.RemoteName)
}

func (d *direction) edit(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *direction) status() (status seaweed.LinkStatus) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if problem := cmp.Or(d.unreachable, d.failure); problem != "" {
		status.Problem = d.what + ": " + problem
	}
	if d.ahead != nil && !d.Copied.IsZero() {
		status.Lag = new(max(0, time.Since(d.Copied)+*d.ahead))
	}
	return status
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (d *direction) run(ctx context.Context) error {
	for !d.note(d.load(ctx)) && ctx.Err() == nil {
		sleep(ctx, pulseInterval)
	}
	changes, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	source := newFeed(d.from, d.bucketPath(), d.Began)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return source.serve(ctx, changes) })
	group.Go(func() error { d.pulse(ctx); return nil })
	for retry := firstRetry; ctx.Err() == nil; sleep(ctx, time.Second) {
		if advanced := d.sync(ctx, d.from.address(changes), retry); advanced {
			retry = firstRetry
		} else {
			retry = min(2*retry, lastRetry)
		}
	}
	return group.Wait()
}

// note keeps the outcome of talking to the filers, and reports whether it was good.
func (d *direction) note(err error) bool {
	d.edit(func() {
		if d.unreachable = ""; err != nil {
			d.unreachable = "a store cannot be reached: " + err.Error()
		}
	})
	return err == nil
}

// load reads the checkpoint, or stores a first one. If it is damaged, all is copied again.
func (d *direction) load(ctx context.Context) error {
	answer, err := d.to.client.Ask(ctx, seaweed.Call{Method: http.MethodGet, Server: filerName, Path: d.checkpointPath()})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var stored checkpoint
	if err == nil && json.Unmarshal(answer.Body, &stored) == nil && !stored.Began.IsZero() {
		d.edit(func() { d.checkpoint = stored })
		return nil
	}
	if answer, err = d.from.client.Ask(ctx, seaweed.Call{Method: http.MethodGet, Server: filerName, Path: "/healthz"}); err != nil {
		return err
	}
	d.edit(func() { d.checkpoint = checkpoint{Began: answer.Date} })
	return d.save(ctx)
}

func (d *direction) save(ctx context.Context) error {
	var now checkpoint
	d.edit(func() { now = d.checkpoint })
	encoded, err := json.Marshal(now)
	if err == nil {
		_, err = d.to.client.Ask(ctx, seaweed.Call{Method: http.MethodPut, Server: filerName, Path: d.checkpointPath(), Body: bytes.NewReader(encoded)})
	}
	return err
}

// pulse keeps changes coming, so that progress is reported while nobody writes, and saves that progress.
// filer.sync passes over the directory that it uses.
func (d *direction) pulse(ctx context.Context) {
	marker := seaweed.Call{Server: filerName, Path: path.Join(d.bucketPath(), ".uploads", "berth-link-"+d.Name)}
	for saved := time.Now(); ctx.Err() == nil; sleep(ctx, pulseInterval) {
		marker.Method = http.MethodPut
		answer, err := d.from.client.Ask(ctx, marker)
		if marker.Method = http.MethodDelete; err == nil {
			d.edit(func() { d.ahead = new(time.Until(answer.Date)) })
			_, err = d.from.client.Ask(ctx, marker)
		}
		if err == nil && time.Since(saved) >= saveInterval {
			if err = d.save(ctx); err == nil {
				saved = time.Now()
			}
		}
		d.note(err)
	}
}

// sync runs filer.sync from the checkpoint until it ends, or until some time after a change has failed.
// It reports whether the checkpoint has advanced.
func (d *direction) sync(ctx context.Context, source string, retry time.Duration) (advanced bool) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var from int64
	d.edit(func() { from = max(1, d.Copied.UnixMilli()) }) // 0 would mean filer.sync's own checkpoint
	cmd := d.Weed(ctx, "filer.sync", "-isActivePassive", "-a.fromTsMs="+strconv.FormatInt(from, 10), "-concurrency=8", "-chunkConcurrency=4",
		"-a="+source, "-a.path="+d.bucketPath(), "-a.filerProxy", "-b="+d.to.address(d.to.rpc), "-b.path="+d.bucketPath(), "-b.filerProxy")
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		advanced = d.follow(log, func() { time.AfterFunc(retry, stop) })
		stop()
		err = cmd.Wait()
	}
	slog.Info("filer.sync has ended", "direction", d.what, "cause", err)
	return advanced
}

// follow reads filer.sync's log to its end. The checkpoint stops at the first change that fails.
func (d *direction) follow(log io.Reader, onFailure func()) (advanced bool) {
	lines, failed := bufio.NewScanner(log), false
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		line := lines.Text()
		if progress := progressLine.FindStringSubmatch(line); progress != nil {
			at, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", progress[1])
			d.edit(func() {
				if err == nil && !failed && at.After(d.Copied) && at.After(d.Began) {
					d.Copied, d.failure, advanced = at, "", true
				}
			})
			continue
		}
		fmt.Fprintln(os.Stderr, line)
		if failureLine.MatchString(line) && !failed {
			failed = true
			d.edit(func() { d.failure = "a change cannot be copied, and is tried again; see the pod's log" })
			onFailure()
		}
	}
	return advanced
}
