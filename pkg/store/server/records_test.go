package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	key, file := store.NewRootKey(), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, config := range map[string]Config{
		"root key must be":         {Key: "short", Dir: t.TempDir()},
		"either a directory or":    {Key: key},
		"and not both":             {Key: key, Dir: t.TempDir(), S3: S3{URL: "https://s3.invalid/homes"}},
		"cannot be negative":       {Key: key, Dir: t.TempDir(), Retention: -time.Hour},
		"cannot write to":          {Key: key, Dir: file},
		"must look like":           {Key: key, S3: S3{URL: "s3://homes"}},
		"must start with a bucket": {Key: key, S3: S3{URL: "https://s3.invalid"}},
		"needs an access key":      {Key: key, S3: S3{URL: "https://s3.invalid/homes"}},
		"holds no PEM certificate": {Key: key, S3: S3{URL: "https://s3.invalid/homes", AccessKeyID: "a", SecretAccessKey: "b", CAs: []byte("?")}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New() = %v, want %q", err, want)
		}
	}
}

func TestRecordsChangeOnlyWhenChanged(t *testing.T) {
	f := newFixture(t, Config{})
	var heard []int64
	f.Subscribe(func(r store.Record) { heard = append(heard, r.Revision) })
	f.create()
	f.update(func(r *store.Record) { r.Active, r.Retired = east, []store.Holder{} })
	f.update(func(r *store.Record) { r.Activate(west) })
	f.record(thesis).Retired[0].Member = "scribbled on a copy"
	f.after(time.Hour)
	if record := f.record(thesis); len(heard) != 2 || record.Revision != 2 || record.Retired[0] != east {
		t.Errorf("heard of revisions %v, and the record is %+v", heard, record)
	}
	f.fails(store.ErrExists, "making it again", errorOf(f.Create(t.Context(), store.Record{ID: thesis, Namespace: "a", Name: "b"})))
	f.fails(store.ErrInvalid, "an id that is a path", errorOf(f.Create(t.Context(), store.Record{ID: "../x", Namespace: "a", Name: "b"})))
	f.fails(store.ErrNotFound, "changing no home", errorOf(f.Update(t.Context(), "none", func(*store.Record) error { return nil })))
}

func TestNamedFindsDeletedHomesAfterARestart(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	f.update(func(r *store.Record) { r.DeletedAt = f.now() })
	for id, namespace := range map[string]string{"again": "research", "elsewhere": "sales"} {
		f.must(errorOf(f.Create(t.Context(), store.Record{ID: id, Namespace: namespace, Name: "thesis"})))
	}
	f.start(f.config)
	named, err := f.Named(t.Context(), "research", "thesis")
	if err != nil || len(named) != 2 || named[0].ID != thesis || named[1].ID != "again" {
		t.Errorf("Named() = %+v, %v", named, err)
	}
}

func TestLostRecordNeverBecomesAnEmptyHome(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	f.must(errorOf(f.upload(east, kindSnapshots, "work")))
	f.must(errorOf(f.Create(t.Context(), store.Record{ID: "other", Namespace: "a", Name: "b"})))
	file, again := filepath.Join(f.config.Dir, recordFile(thesis)), store.Record{ID: thesis, Namespace: "research", Name: "thesis"}
	for _, content := range []string{"", "{}", `{"id":"thesis-1","revi`, `{"format":99,"id":"thesis-1","revision":1}`} {
		f.must(os.WriteFile(file, []byte(content), 0o600))
		f.start(f.config)
		f.fails(store.ErrDamaged, "getting "+content, errorOf(f.Get(t.Context(), thesis)))
		f.fails(store.ErrDamaged, "a holder reading "+content, errorOf(f.client(east).Record(t.Context())))
		f.fails(store.ErrDamaged, "searching "+content, errorOf(f.Named(t.Context(), "research", "thesis")))
		f.fails(store.ErrDamaged, "replacing "+content, errorOf(f.Create(t.Context(), again)))
		f.record("other")
	}
	f.must(os.Remove(file))
	f.start(f.config)
	f.fails(store.ErrDamaged, "replacing a record that is gone", errorOf(f.Create(t.Context(), again)))
}
