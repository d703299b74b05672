package server

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth-project/berth/pkg/store"
)

func TestEachRoleDoesOnlyItsOwn(t *testing.T) {
	f := newFixture(t, Config{})
	retired, active, incoming := east, west, store.Holder{Member: "north", Epoch: 3}
	f.create()
	f.update(func(r *store.Record) { r.Activate(active); r.Incoming = incoming })
	const allowed store.Code = ""
	for holder, want := range map[store.Holder]struct{ read, write, commit store.Code }{
		active:                     {},
		retired:                    {commit: store.ErrForbidden},
		incoming:                   {commit: store.ErrForbidden},
		{Member: "west", Epoch: 1}: {store.ErrNotHolder, store.ErrNotHolder, store.ErrNotHolder},
	} {
		check := func(want store.Code, what string, err error) {
			t.Helper()
			if want != allowed {
				f.fails(want, holder.Member+" "+what, err)
			} else if err != nil {
				t.Errorf("%s %s: %v", holder.Member, what, err)
			}
		}
		client := f.client(holder)
		check(want.read, "reads the record", errorOf(client.Record(t.Context())))
		check(want.read, "reads a file", f.send(holder, http.MethodGet, "config", nil))
		check(want.read, "lists files", f.send(holder, http.MethodGet, "data/", nil))
		lock, err := f.upload(holder, kindLocks, holder.Member)
		check(want.read, "locks", err)
		check(want.read, "unlocks", f.send(holder, http.MethodDelete, "locks/"+string(lock), nil))
		id, err := f.upload(holder, kindSnapshots, holder.Member)
		check(want.write, "uploads", err)
		check(want.write, "rescues", errorOf(client.Rescue(t.Context(), store.Commit{Snapshot: id})))
		check(want.commit, "commits", errorOf(client.Commit(t.Context(), store.Commit{Snapshot: id, Parent: f.record(thesis).Head})))
	}
}

func TestNoHolderHarmsItsRepository(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	digest := digestOf([]byte("x"))
	for request, want := range map[string]store.Code{
		"POST ?create=true":             store.ErrForbidden,
		"DELETE ":                       store.ErrForbidden,
		"POST config":                   store.ErrForbidden,
		"DELETE config":                 store.ErrForbidden,
		"POST keys/" + digest:           store.ErrForbidden,
		"DELETE keys/" + digest:         store.ErrForbidden,
		"DELETE data/" + digest:         store.ErrForbidden,
		"DELETE index/" + digest:        store.ErrForbidden,
		"DELETE snapshots/" + digest:    store.ErrForbidden,
		"DELETE locks/":                 store.ErrInvalid,
		"POST data/short":               store.ErrInvalid,
		"POST other/" + digest:          store.ErrInvalid,
		"GET data/..%2f..%2fstore.json": store.ErrInvalid,
	} {
		method, file, _ := strings.Cut(request, " ")
		f.fails(want, request, f.send(east, method, file, strings.NewReader("x")))
	}
	f.fails(store.ErrInvalid, "a huge lock", errorOf(f.upload(east, kindLocks, strings.Repeat("x", maxLockBytes+1))))
	f.fails(store.ErrInvalid, "a commit of a path", errorOf(f.client(east).Commit(t.Context(), store.Commit{Snapshot: "../config"})))
	if files := f.names(repositoryFolder(thesis)); len(files) != 2 {
		t.Errorf("the repository holds %v, want its config and its key", files)
	}
}

func TestTokenOpensOneHomeOfOneStore(t *testing.T) {
	f := newFixture(t, Config{RemoteAdmin: true})
	f.create()
	for what, token := range map[string]string{
		"no token":        "",
		"another home's":  f.Grant("other", east).Token,
		"another store's": store.NewRootKey().Grant(thesis, east).Token,
		"a raised epoch":  strings.Replace(f.Grant(thesis, east).Token, ".1.", ".2.", 1),
	} {
		client := store.NewClient(f.address, http.DefaultTransport, store.Grant{Home: thesis, Token: token})
		f.fails(store.ErrUnauthorized, what, errorOf(client.Record(t.Context())))
	}
	f.fails(store.ErrUnauthorized, "another store's admin", errorOf(store.NewAdmin(f.address, http.DefaultTransport, store.NewRootKey()).Get(t.Context(), thesis)))
}

func TestGrantThatEndsStopsAnUploadUnderWay(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	body, feed := io.Pipe()
	client, done := f.client(east), make(chan error)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, client.Repository().String()+"index/"+digestOf([]byte("ab")), body)
	f.must(err)
	request.ContentLength = 2
	go func() { done <- outcome(client, request) }()
	f.must(errorOf(feed.Write([]byte("a"))))
	f.eventually("the upload to begin", func() bool { return f.uploading.Load() > 0 })
	f.update(func(r *store.Record) { r.Active = west })
	f.must(errorOf(feed.Write([]byte("b"))))
	f.must(feed.Close())
	f.fails(store.ErrNotHolder, "the upload", <-done)
	if stored := f.names(kindIndex.folder(thesis)); len(stored) > 0 {
		t.Errorf("%v was stored", stored)
	}
}

func TestWaitEndsWithTheNextChange(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	answer := make(chan store.Record)
	go func() {
		record, err := f.client(east).Wait(t.Context(), 1)
		if err != nil {
			t.Error(err)
		}
		answer <- record
	}()
	f.update(func(r *store.Record) { r.Request, r.Spec = "now", json.RawMessage(`{}`) })
	if got := <-answer; got.Request != "now" || got.Spec != nil {
		t.Errorf("Wait() gave request %q and spec %q, want the request alone", got.Request, got.Spec)
	}
}

func TestRemoteAdminKeepsRecords(t *testing.T) {
	f := newFixture(t, Config{RemoteAdmin: true})
	admin := store.NewAdmin(f.address, http.DefaultTransport, f.config.Key)
	f.fails(store.ErrNotFound, "a home yet to be made", errorOf(admin.Get(t.Context(), thesis)))
	f.must(errorOf(admin.Create(t.Context(), store.Record{ID: thesis, Namespace: "research", Name: "thesis", Active: east})))
	got, err := admin.Update(t.Context(), thesis, func(r *store.Record) error {
		f.update(func(r *store.Record) { r.Owner = "someone else was first" })
		r.Request = "now"
		return nil
	})
	if err != nil || got.Request != "now" || got.Owner == "" {
		t.Errorf("Update() = %+v, %v, want both changes", got, err)
	}

	config := f.config
	config.RemoteAdmin = false
	f.start(config)
	f.fails(store.ErrInvalid, "a store without a remote admin", errorOf(store.NewAdmin(f.address, http.DefaultTransport, config.Key).Get(t.Context(), thesis)))
}

func TestParseRange(t *testing.T) {
	for header, want := range map[string][2]int64{"": {}, "bytes=0-": {}, "bytes=5-": {5, 0}, "bytes=0-0": {0, 1}, "bytes=5-9": {5, 5}} {
		if offset, length, err := parseRange(header); err != nil || [2]int64{offset, length} != want {
			t.Errorf("parseRange(%q) = %d, %d, %v", header, offset, length, err)
		}
	}
	for _, header := range []string{"bytes=-5", "bytes=5-4", "bytes=0-1,3-4", "bytes=99999999999999999999-"} {
		if _, _, err := parseRange(header); err == nil {
			t.Errorf("parseRange(%q) passed", header)
		}
	}
}
