package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/testr"

	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/store"
)

const thesis = "thesis-1"

var (
	east = store.Holder{Member: "east", Epoch: 1}
	west = store.Holder{Member: "west", Epoch: 2}

	resticPath = sync.OnceValues(func() (string, error) { return testbed.Tool(context.Background(), "restic") })
)

// fixture is a store on a port, with a clock that a test can put forward, and a tree to take snapshots of.
type fixture struct {
	*testing.T
	*Server

	address *url.URL
	ahead   *atomic.Int64
	tree    string
}

func newFixture(t *testing.T, config Config) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{T: t, ahead: new(atomic.Int64), tree: t.TempDir()}
	if config.S3.URL == "" {
		config.Dir = t.TempDir()
	}
	var err error
	config.Restic, err = resticPath()
	f.must(err)
	config.Key, config.Log, config.Reserve = store.NewRootKey(), testr.New(t), 1
	config.Now = func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }
	f.start(config)
	return f
}

// start starts another process on the store.
func (f *fixture) start(config Config) {
	f.Helper()
	var err error
	f.Server, err = New(config)
	f.must(err)
	port := httptest.NewServer(f.Server)
	f.Cleanup(port.Close)
	f.address, err = url.Parse(port.URL)
	f.must(err)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) fails(want store.Code, what string, err error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("%s: got %v, want %s", what, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (f *fixture) create() {
	f.Helper()
	f.must(errorOf(f.Create(f.Context(), store.Record{ID: thesis, Namespace: "research", Name: "thesis", Active: east})))
}

func (f *fixture) record(id string) store.Record {
	f.Helper()
	record, err := f.Get(f.Context(), id)
	f.must(err)
	return record
}

func (f *fixture) update(change func(*store.Record)) {
	f.Helper()
	f.must(errorOf(f.Update(f.Context(), thesis, func(r *store.Record) error { change(r); return nil })))
}

// after puts the clock forward, and does every chore that is due.
func (f *fixture) after(wait time.Duration) {
	f.ahead.Add(int64(wait))
	for _, c := range f.chores() {
		f.sweep(f.Context(), c)
	}
}

func (f *fixture) names(folder string) (names []string) {
	f.Helper()
	found, err := f.files.List(f.Context(), folder)
	f.must(err)
	for _, file := range found {
		names = append(names, file.Name)
	}
	return names
}

func (f *fixture) client(holder store.Holder) *store.Client {
	return store.NewClient(f.address, http.DefaultTransport, f.Grant(thesis, holder))
}

// send makes one request of restic's protocol.
func (f *fixture) send(holder store.Holder, method, file string, body io.Reader) error {
	client := f.client(holder)
	request, err := http.NewRequestWithContext(f.Context(), method, client.Repository().String()+file, body)
	if err != nil {
		return err
	}
	return outcome(client, request)
}

func outcome(client *store.Client, request *http.Request) error {
	response, err := client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return store.ResponseError(response)
	}
	return nil
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (f *fixture) upload(holder store.Holder, k kind, content string) (store.SnapshotID, error) {
	digest := digestOf([]byte(content))
	return store.SnapshotID(digest), f.send(holder, http.MethodPost, string(k)+"/"+digest, bytes.NewReader([]byte(content)))
}

func (f *fixture) command(grant store.Grant, args ...string) *exec.Cmd {
	address := store.NewClient(f.address, nil, grant).Repository()
	address.User = url.UserPassword("holder", grant.Token)
	cmd := exec.CommandContext(f.Context(), f.config.Restic, append([]string{"--no-cache", "--quiet"}, args...)...)
	cmd.Dir, cmd.Env = f.tree, []string{"RESTIC_REPOSITORY=rest:" + address.String(), "RESTIC_PASSWORD=" + grant.Password}
	return cmd
}

func (f *fixture) output(cmd *exec.Cmd) []byte {
	f.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s: %v: %s", cmd, err, &stderr)
	}
	return out
}

// saved is a snapshot of a tree with one file.
type saved struct {
	id      store.SnapshotID
	content []byte
}

func (f *fixture) rewrite() []byte {
	content := make([]byte, 200<<10)
	_, _ = rand.Read(content)
	f.must(os.WriteFile(filepath.Join(f.tree, "notes"), content, 0o600))
	return content
}

func (f *fixture) backup(holder store.Holder, content []byte) saved {
	f.Helper()
	var summary struct {
		ID store.SnapshotID `json:"snapshot_id"`
	}
	f.must(json.Unmarshal(f.output(f.command(f.Grant(thesis, holder), "backup", "--json", "--force", ".")), &summary))
	return saved{id: summary.ID, content: content}
}

// save changes the file, and commits a snapshot.
func (f *fixture) save(holder store.Holder) saved {
	f.Helper()
	s := f.backup(holder, f.rewrite())
	f.must(errorOf(f.client(holder).Commit(f.Context(), store.Commit{Snapshot: s.id, Parent: f.record(thesis).Head, Size: int64(len(s.content)), Files: 1})))
	return s
}

func (f *fixture) saveRescue(holder store.Holder) saved {
	f.Helper()
	s := f.backup(holder, f.rewrite())
	f.must(errorOf(f.client(holder).Rescue(f.Context(), store.Commit{Snapshot: s.id})))
	return s
}

func (f *fixture) restores(grant store.Grant, s saved) {
	f.Helper()
	if got := f.output(f.command(grant, "dump", "--no-lock", string(s.id), "/notes")); !bytes.Equal(got, s.content) {
		f.Errorf("snapshot %s does not hold what was saved", s.id.Short())
	}
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	ticker, deadline := time.NewTicker(20*time.Millisecond), time.After(time.Minute)
	defer ticker.Stop()
	for !done() {
		select {
		case <-ticker.C:
		case <-deadline:
			f.Fatalf("still waiting for %s", what)
		}
	}
}

func (f *fixture) runUpkeep() {
	var running sync.WaitGroup
	server := f.Server
	running.Go(func() {
		if err := server.Run(f.Context()); err != nil {
			f.Error(err)
		}
	})
	f.Cleanup(running.Wait)
}

func listed(record store.Record) (ids []store.SnapshotID) {
	for _, snapshot := range record.Snapshots {
		ids = append(ids, snapshot.ID)
	}
	return ids
}
