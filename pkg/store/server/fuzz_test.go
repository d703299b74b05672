package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
)

// watchedFiles shows each name to a function before the backend gets it.
type watchedFiles struct {
	files.Backend

	see func(name string, changing bool)
}

func (w watchedFiles) Stat(ctx context.Context, name string) (files.Info, error) {
	w.see(name, false)
	return w.Backend.Stat(ctx, name)
}

func (w watchedFiles) List(ctx context.Context, folder string) ([]files.Info, error) {
	w.see(folder, false)
	return w.Backend.List(ctx, folder)
}

func (w watchedFiles) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	w.see(name, false)
	return w.Backend.Open(ctx, name, offset, length)
}

func (w watchedFiles) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	w.see(name, true)
	return w.Backend.Put(ctx, name, content, size)
}

func (w watchedFiles) Remove(ctx context.Context, name string) error {
	w.see(name, true)
	if path.Base(path.Dir(name)) != string(kindLocks) {
		w.see("the removal of "+name, true)
	}
	return w.Backend.Remove(ctx, name)
}

func storeWithHomes(f *testing.F, ids ...string) *Server {
	f.Helper()
	s, err := New(Config{Key: store.RootKey(strings.Repeat("a", 64)), Dir: f.TempDir(), Reserve: 1, RemoteAdmin: true})
	if err != nil {
		f.Fatal(err)
	}
	for _, id := range ids {
		if _, err := s.Create(f.Context(), store.Record{ID: id, Namespace: "research", Name: id, Active: east}); err != nil {
			f.Fatal(err)
		}
	}
	return s
}

func FuzzRequest(f *testing.F) {
	digest := digestOf([]byte("content"))
	for _, target := range []string{
		"record", "admin", "restic/", "restic/config", "restic/config/", "restic/keys/", "restic/keys/" + digest, "restic/data/" + digest,
		"restic/locks/" + digest, "restic/data/a", "restic/../../other/restic/config", "restic/%2e%2e/other/config",
		"restic/data/..%2f..%2fother%2fconfig", "restic/data/" + digest + "%00", "restic//config",
	} {
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete} {
			f.Add(method, thesis+"/"+target, []byte("content"))
		}
	}
	f.Add(http.MethodGet, "other/restic/config", []byte{})
	f.Add(http.MethodGet, thesis+"%2f..%2fother/restic/config", []byte{})
	f.Add(http.MethodPost, thesis+"/commit", []byte(`{"snapshot":"../../other/config"}`))
	f.Add(http.MethodPost, thesis+"/rescue", []byte(`{"snapshot":"`+digest+`"}`))
	s := storeWithHomes(f, thesis, "other")
	backend := s.files
	f.Fuzz(func(t *testing.T, method, target string, body []byte) {
		address, err := url.ParseRequestURI(store.Path + "v1/" + target)
		if err != nil {
			return
		}
		address.RawQuery = "" // it can ask the store to wait
		s.files = watchedFiles{backend, func(name string, changing bool) {
			file, inside := strings.CutPrefix(name, repositoryFolder(thesis)+"/")
			if !inside || path.Clean(name) != name || (changing && (file == "config" || strings.HasPrefix(file, "keys"))) {
				t.Fatalf("%q %q reached %s", method, target, name)
			}
		}}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", bytes.NewReader(body))
		request.Method, request.URL = method, address
		request.Header.Set("Authorization", "Bearer "+s.Grant(thesis, east).Token)
		response := httptest.NewRecorder()
		s.ServeHTTP(response, request)
		switch code := response.Code; {
		case code >= http.StatusInternalServerError:
			t.Errorf("%q %q got %d: %s", method, target, code, response.Body)
		case code >= http.StatusBadRequest && response.Body.Len() > 4<<10:
			t.Errorf("the refusal has %d bytes", response.Body.Len())
		case code == http.StatusOK && (!strings.HasPrefix(address.Path, store.Path+"v1/"+thesis+"/") || strings.HasSuffix(address.Path, "/admin")):
			t.Errorf("%q %q was served", method, target)
		}
	})
}

func FuzzRange(f *testing.F) {
	for _, seed := range []string{"", "bytes=0-0", "bytes=007-", "bytes=5-4", "bytes=-5", "bytes=0-1,3-4", "bytes=0-999999999999999", "bytes=0-9223372036854775807"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		offset, length, err := parseRange(header)
		if err != nil {
			if !errors.Is(err, store.ErrInvalid) {
				t.Errorf("%q got %v", header, err)
			}
			return
		}
		if offset < 0 || length < 0 || offset+length < offset {
			t.Fatalf("%q is %d bytes from %d", header, length, offset)
		}
		var first, last int64 = 0, -1
		if n, _ := fmt.Sscanf(header, "bytes=%d-%d", &first, &last); offset != first || (n == 2 && offset+length-1 != last) || (n < 2 && length != 0) {
			t.Errorf("%q is %d bytes from %d", header, length, offset)
		}
	})
}

func FuzzRecord(f *testing.F) {
	for _, seed := range []string{
		`{"format":1,"revision":3,"id":"thesis-1","namespace":"a","name":"b","createdAt":"2026-01-02T03:04:05Z","spec":{ "kind": "<shell>" },` +
			`"active":{"member":"east","epoch":2},"retired":[{"member":"west","epoch":1}],"head":"ab","snapshots":[{"id":"ab","reason":"Final"}]}`,
		`{"format":2,"revision":1,"id":"thesis-1"}`, `{"format":1,"revision":1,"id":"../other"}`, `{"format":1,"id":"thesis-1"}`,
		`{"format":1,"revision":1,"id":"thesis-1","snapshots":7}`, `{"format":1,"revision":1,"id":"thesis-1"`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	s := storeWithHomes(f)
	f.Fuzz(func(t *testing.T, content []byte) {
		record, err := s.decode(thesis, content)
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) || !same(&record, &store.Record{}) {
				t.Errorf("got %+v and %v, want no record and ErrDamaged", record, err)
			}
			return
		}
		if record.ID != thesis || record.Revision < 1 || record.Format > store.Format {
			t.Fatalf("%q was accepted", content)
		}
		written, err := json.Marshal(record)
		if err != nil {
			return // Go reads some zones that it will not write
		}
		if again, err := s.decode(thesis, written); err != nil || !same(&record, &again) {
			t.Errorf("%s is read back as %+v: %v", written, again, err)
		}
	})
}

func FuzzCommit(f *testing.F) {
	head, next := digestOf([]byte("head")), digestOf([]byte("next"))
	for _, seed := range []string{
		`{"snapshot":"` + next + `","parent":"` + head + `","size":1,"files":1,"reason":"Final","answers":"asked","volume":2}`,
		`{"snapshot":"` + head + `","reason":"Requested"}`, `{"snapshot":"` + next + `"}`, `{"snapshot":"../config","parent":"` + head + `"}`,
		`{"snapshot":"` + next + `","parent":"` + head + `","size":-1}`,
		`{"snapshot":"` + next + `","parent":"` + head + `","reason":"` + strings.Repeat("x", 4096) + `"}`,
	} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	before := store.Record{
		ID: thesis, Active: west, Retired: []store.Holder{east}, Request: "asked",
		Head: store.SnapshotID(head), Snapshots: []store.Snapshot{{ID: store.SnapshotID(head), Reason: store.ReasonInterval}},
	}
	f.Fuzz(func(t *testing.T, body []byte, active bool) {
		var offer store.Commit
		if json.Unmarshal(body, &offer) != nil || validateOffer(offer) != nil {
			return
		}
		holder, record := east, clone(before)
		if active {
			holder = west
		}
		if err := commit(&record, holder, offer, time.Time{}); err != nil {
			if !same(&before, &record) {
				t.Errorf("a commit that was refused (%v) left %+v", err, record)
			}
			return
		}
		if _, listed := record.Snapshot(record.Head); !active || !listed || (record.Head != before.Head && offer.Parent != before.Head) {
			t.Errorf("%+v moved head to %q with %s", holder, record.Head, body)
		}
		if stored, err := json.Marshal(record); err != nil || len(stored) > 2<<10 {
			t.Errorf("the record grew to %d bytes: %v", len(stored), err)
		}
		if again := clone(record); commit(&again, holder, offer, time.Time{}) != nil || !same(&record, &again) {
			t.Errorf("repeating the commit changed %+v to %+v", record, again)
		}
	})
}
