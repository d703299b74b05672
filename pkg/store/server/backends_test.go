package server

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/store"
)

// backendTests hold on every backend.
var backendTests = map[string]func(*fixture){
	"a home's whole life":              testLife,
	"two processes lose no change":     testTwoProcesses,
	"a bad upload is not stored":       testBadUpload,
	"only the store's own key is used": testWrongKey,
}

func TestOnADirectory(t *testing.T) {
	t.Parallel()
	for name, test := range backendTests {
		t.Run(name, func(t *testing.T) { test(newFixture(t, Config{})) })
	}
}

func TestOnSeaweedFS(t *testing.T) {
	t.Parallel()
	bucket := startSeaweedFS(t)
	below := func(prefix string) Config {
		config := Config{S3: bucket}
		config.S3.URL += "/" + digestOf([]byte(prefix))[:8] + "/berth"
		return config
	}
	for name, test := range backendTests {
		t.Run(name, func(t *testing.T) { test(newFixture(t, below(name))) })
	}
	t.Run("stock restic reads the bucket", func(t *testing.T) {
		f := newFixture(t, below(t.Name()))
		f.create()
		s := f.save(east)
		cmd := f.command(f.Grant(thesis, east), "dump", "--no-lock", string(s.id), "/notes")
		cmd.Env = append(cmd.Env, "RESTIC_REPOSITORY=s3:"+f.config.S3.URL+"/homes/"+thesis,
			"AWS_ACCESS_KEY_ID="+bucket.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+bucket.SecretAccessKey)
		if !bytes.Equal(f.output(cmd), s.content) {
			t.Error("the file differs")
		}
	})
	t.Run("wrong settings are not an empty store", func(t *testing.T) {
		for cause, change := range map[string]func(*S3){
			"NoSuchBucket":          func(s *S3) { s.URL += "-typo" },
			"SignatureDoesNotMatch": func(s *S3) { s.SecretAccessKey = "typo" },
		} {
			config := Config{S3: bucket}
			change(&config.S3)
			t.Run(cause, func(t *testing.T) {
				f := newFixture(t, config)
				_, err := f.Get(t.Context(), thesis)
				if f.fails(store.ErrUnavailable, "reading", err); !strings.Contains(fmt.Sprint(err), cause) {
					t.Errorf("%v does not name the cause", err)
				}
			})
		}
	})
	t.Run("a service that ignores conditions is refused", func(t *testing.T) {
		config := below(t.Name())
		address, _ := url.Parse(config.S3.URL)
		target := &url.URL{Scheme: "http", Host: address.Host}
		lax := httptest.NewServer(handler(func(w http.ResponseWriter, r *http.Request) error {
			if r.Header.Get("If-None-Match") != "" {
				w.Header().Set("ETag", `"ignored"`)
				return errorOf(io.Copy(io.Discard, r.Body))
			}
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			return nil
		}))
		t.Cleanup(lax.Close)
		config.S3.URL = lax.URL + address.Path
		f := newFixture(t, config)
		if _, err := f.Create(t.Context(), store.Record{ID: thesis, Namespace: "a", Name: "b"}); !strings.Contains(fmt.Sprint(err), "ignores If-Match") {
			t.Errorf("Create() = %v", err)
		}
	})
}

func testLife(f *fixture) {
	f.create()
	old, head, rescued := f.save(east), f.save(east), f.saveRescue(east)
	f.backup(east, f.rewrite()) // never committed

	f.start(f.config)
	f.must(f.takeOver(f.Context()))
	f.after(DefaultRetention + time.Hour)
	record := f.record(thesis)
	if want := []store.SnapshotID{head.id, rescued.id}; !slices.Equal(listed(record), want) || record.Head != head.id {
		f.Errorf("after retention head is %s of %v, want the first of %v", record.Head, listed(record), want)
	}
	if upkeep := record.Upkeep; upkeep.PrunedAt.IsZero() || upkeep.VerifiedAt.IsZero() || upkeep.Problem != "" || len(upkeep.Discarded) > 0 {
		f.Errorf("upkeep = %+v", upkeep)
	}
	if packs := f.names(kindData.folder(thesis)); len(packs) != 4 {
		f.Errorf("%d packs are left, want one of data and one of trees for each of two snapshots", len(packs))
	}
	f.restores(f.Grant(thesis, east), head)
	f.restores(f.Grant(thesis, east), rescued)
	f.fails(store.ErrNotFound, "committing what was pruned", errorOf(f.client(east).Commit(f.Context(), store.Commit{Snapshot: old.id, Parent: head.id})))

	f.update(func(r *store.Record) { r.DeletedAt = f.now() })
	f.fails(store.ErrNotHolder, "reading a deleted home", f.send(east, http.MethodGet, "config", nil))
	f.after(DefaultRetention - time.Hour)
	f.update(func(r *store.Record) { r.DeletedAt, r.Active = time.Time{}, west })
	f.restores(f.Grant(thesis, west), head)

	f.update(func(r *store.Record) { r.DeletedAt = f.now() })
	f.after(DefaultRetention + time.Hour)
	f.fails(store.ErrNotFound, "finding an erased home", errorOf(f.Get(f.Context(), thesis)))
	if left := append(f.names("homes"), f.names(recordsFolder)...); len(left) > 0 {
		f.Errorf("erasing left %v", left)
	}
}

func testTwoProcesses(f *fixture) {
	f.create()
	first := f.Server
	f.start(f.config)
	var group errgroup.Group
	for _, server := range []*Server{first, f.Server} {
		group.Go(func() (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				_, err = server.Update(f.Context(), thesis, func(r *store.Record) error { r.Owner += "x"; return nil })
			}
			return err
		})
	}
	f.must(group.Wait())
	f.start(f.config)
	if record := f.record(thesis); len(record.Owner) != 20 || record.Revision != 21 {
		f.Errorf("20 changes gave owner %q at revision %d", record.Owner, record.Revision)
	}
}

func testBadUpload(f *fixture) {
	f.create()
	good := bytes.Repeat([]byte("good"), 100<<10)
	bad, name := append(slices.Clone(good[1:]), '!'), "data/"+digestOf(good)
	f.fails(store.ErrInvalid, "a file that is not its name", f.send(east, http.MethodPost, name, bytes.NewReader(bad)))
	f.fails(store.ErrNotFound, "reading it", f.send(east, http.MethodGet, name, nil))
	f.must(f.send(east, http.MethodPost, name, bytes.NewReader(good)))
	f.fails(store.ErrInvalid, "overwriting a file", f.send(east, http.MethodPost, name, bytes.NewReader(bad)))
	f.must(f.verifyFiles(f.Context(), kindData.folder(thesis)))
}

func testWrongKey(f *fixture) {
	own, other := f.config, f.config
	other.Key = store.NewRootKey()
	f.start(other)
	f.must(f.Load(f.Context())) // an empty store takes any key
	early := f.Server
	f.start(own)
	f.create()
	f.fails(store.ErrUnauthorized, "a process that began on the empty store", errorOf(early.Create(f.Context(), store.Record{ID: "b", Namespace: "a", Name: "b"})))
	f.start(other)
	f.fails(store.ErrUnauthorized, "loading", f.Load(f.Context()))
}

// startSeaweedFS returns an empty bucket on loopback.
func startSeaweedFS(t *testing.T) S3 {
	return S3{URL: testbed.Bucket(t, "127.0.0.1"), AccessKeyID: testbed.BucketKeyID, SecretAccessKey: testbed.BucketSecret}
}
