package mover

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

const (
	homeID   = "thesis-1"
	patience = 90 * time.Second
)

// tester is a test, a benchmark or one check of a property.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func eventually(t tester, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func tempDir(t tester) string {
	dir, err := os.MkdirTemp("", "bed")
	must(t, err)
	t.Cleanup(func() { removeTree(t, dir) })
	return dir
}

// interceptor sees each request before the store, and returns true if it has dealt with it.
type interceptor func(http.ResponseWriter, *http.Request) bool

// bed is a real store with one home. The test plays the hub.
type bed struct {
	t         tester
	config    server.Config
	store     atomic.Pointer[server.Server]
	front     *httptest.Server
	intercept atomic.Pointer[interceptor]
}

func newBed(t tester) *bed {
	b := &bed{t: t, config: server.Config{Key: store.NewRootKey(), Dir: tempDir(t), Reserve: 1}}
	b.restart(1)
	_, err := b.store.Load().Create(t.Context(), store.Record{ID: homeID, Namespace: "research", Name: "thesis"})
	must(t, err)
	b.before(nil)
	b.front = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := *b.intercept.Load(); intercept == nil || !intercept(w, r) {
			b.store.Load().ServeHTTP(w, r)
		}
	}))
	b.front.Config.ErrorLog = log.New(io.Discard, "", 0)
	b.front.StartTLS()
	t.Cleanup(func() { b.front.CloseClientConnections(); b.front.Close() })
	return b
}

// restart replaces the store's process by one that leaves so many bytes of its volume free.
func (b *bed) restart(reserve int64) {
	b.config.Reserve = reserve
	next, err := server.New(b.config)
	must(b.t, err)
	b.store.Store(next)
}

func (b *bed) before(intercept interceptor) { b.intercept.Store(&intercept) }

func unreachable(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }

// hangAt holds each request with the method whose path has the text, from the nth on.
func (b *bed) hangAt(method, text string, nth int32) (reached func() bool) {
	var seen atomic.Int32
	b.before(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || !strings.Contains(r.URL.Path, text) || seen.Add(1) < nth {
			return false
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return true
	})
	return func() bool { return seen.Load() >= nth }
}

func (b *bed) record() store.Record {
	record, err := b.store.Load().Get(b.t.Context(), homeID)
	must(b.t, err)
	return record
}

func (b *bed) update(change func(*store.Record)) {
	_, err := b.store.Load().Update(b.t.Context(), homeID, func(r *store.Record) error { change(r); return nil })
	must(b.t, err)
}

// request asks for a snapshot, and returns it.
func (b *bed) request(token string) store.SnapshotID {
	b.update(func(r *store.Record) { r.Request = token })
	eventually(b.t, "an answer", func() bool { return b.record().Answer.Request == token })
	return b.record().Answer.Snapshot
}

func (b *bed) reasons() (reasons []store.Reason) {
	for _, snapshot := range b.record().Snapshots {
		reasons = append(reasons, snapshot.Reason)
	}
	return reasons
}

// stock restores a snapshot with restic alone, and returns where.
func (b *bed) stock(id store.SnapshotID) string {
	dir := tempDir(b.t)
	command := exec.CommandContext(b.t.Context(), os.Getenv("BERTH_RESTIC"), "restore", string(id), "--no-cache", "--no-lock", "--target", dir)
	command.Env = []string{"RESTIC_REPOSITORY=" + filepath.Join(b.config.Dir, "homes", homeID), "RESTIC_PASSWORD=" + b.config.Key.Password(homeID)}
	if output, err := command.CombinedOutput(); err != nil {
		b.t.Fatalf("restic restore: %v: %s", err, output)
	}
	return dir
}

// site is a member's copy of the home.
type site struct {
	*bed
	Options
	member string
}

func (b *bed) site(member string) *site {
	s := &site{bed: b, member: member, Options: Options{
		Home: homeID, Dir: tempDir(b.t), Config: tempDir(b.t), Scratch: tempDir(b.t), Store: b.front.URL,
	}}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.front.Certificate().Raw})
	must(b.t, errors.Join(os.WriteFile(filepath.Join(s.Config, CAFile), authority, 0o600), os.WriteFile(filepath.Join(s.Config, KeyFile), []byte("key"), 0o600)))
	return s
}

// started returns a site on which a new home has started.
func (b *bed) started(member string) *site {
	s := b.site(member).activate()
	s.run(TaskRestore)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.Dir, "home", name) }

func (s *site) holder() store.Holder { return store.Holder{Member: s.member, Epoch: s.Epoch} }

func (s *site) renew() {
	s.Epoch = s.record().LastEpoch + 1
	grant, err := json.Marshal(s.config.Key.Grant(homeID, s.holder()))
	must(s.t, errors.Join(err, os.WriteFile(filepath.Join(s.Config, GrantFile), grant, 0o600)))
}

func (s *site) arrive() *site {
	s.renew()
	s.update(func(r *store.Record) { r.Incoming = s.holder() })
	return s
}

// activate gives the site a new epoch, unless it is Incoming.
func (s *site) activate() *site {
	if s.Epoch == 0 || s.record().Incoming != s.holder() {
		s.renew()
	}
	s.update(func(r *store.Record) {
		r.Activate(s.holder())
		r.Retired = slices.DeleteFunc(r.Retired, func(h store.Holder) bool { return h.Member == s.member })
	})
	return s
}

// running is a mover at work.
type running struct {
	Client
	t      tester
	stop   func()
	ended  chan struct{}
	status Status
	err    error
}

// options returns arguments that have been through the command line, and a client for them.
func (s *site) options(task Task) (Options, Client) {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	must(s.t, err)
	must(s.t, listener.Close())
	options := s.Options
	options.Task, options.Listen = task, listener.Addr().String()
	options, err = ParseArgs(options.Args())
	must(s.t, err)
	return options, Client{Address: options.Listen, Key: "key", Transport: &http.Transport{DisableKeepAlives: true}}
}

func (s *site) start(task Task) *running {
	options, client := s.options(task)
	ctx, cancel := context.WithCancel(s.t.Context())
	r := &running{Client: client, t: s.t, stop: cancel, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		r.status, r.err = Run(ctx, options)
	}()
	s.t.Cleanup(r.end)
	return r
}

func (s *site) run(task Task) Status {
	s.t.Helper()
	return s.start(task).done()
}

// spawn runs a mover as a process, and returns a function that kills it.
func (s *site) spawn(task Task) (kill func()) {
	options, _ := s.options(task)
	program, err := os.Executable()
	must(s.t, err)
	command := exec.CommandContext(s.t.Context(), program, options.Args()...)
	command.Env = append(os.Environ(), asProgram+"=1")
	must(s.t, command.Start())
	return func() {
		must(s.t, command.Process.Kill())
		_ = command.Wait()
	}
}

func (r *running) end() {
	r.stop()
	<-r.ended
}

func (r *running) done() Status {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		status, err := r.Wait(r.t.Context(), 0)
		r.t.Fatalf("the mover has not ended: %+v, %v", status, err)
	}
	must(r.t, r.err)
	return r.status
}

func (r *running) until(matches func(Status) bool) (status Status) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for {
		next, err := r.Wait(ctx, status.Revision)
		if err == nil {
			if status = next; matches(status) {
				return status
			}
			continue
		}
		select {
		case <-r.ended:
			r.t.Fatalf("the mover ended first: %+v, %v", r.status, r.err)
		case <-ctx.Done():
			r.t.Fatalf("the mover's status stays at %+v: %v", status, err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// complains waits for a problem, and checks it.
func (r *running) complains(text string, stuck bool) {
	r.t.Helper()
	status := r.until(func(s Status) bool { return s.Problem != "" && (s.Stuck || !stuck) })
	if !strings.Contains(status.Problem, text) || status.Stuck != stuck || status.Settled {
		r.t.Fatalf("status = %+v, want a problem with %q and stuck = %t", status, text, stuck)
	}
}

func (r *running) follows(head store.SnapshotID) {
	r.t.Helper()
	r.until(func(s Status) bool { return s.Phase == PhaseFollowing && s.Holds == head })
}
