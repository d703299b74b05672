//go:build unix

package compat

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

var saveStore = flag.String("save-store", "", "Keep the store that today's code writes in this new `folder`, as a fixture")

// A fixture's folder has the store, its root key, the grant that wrote it, and a listing of what was saved.
const (
	storeFolder = "files"
	keyFile     = "root-key.txt"
	grantFile   = "grant.json"
	listingFile = "listing.txt"
)

type programs struct{ mover, restic string }

func TestStoredHomesRestore(t *testing.T) {
	t.Parallel()
	restic, err := testbed.Tool(t.Context(), "restic")
	must(t, err)
	p := programs{mover: filepath.Join(t.TempDir(), "berth-mover"), restic: restic}
	run(t, []string{"CGO_ENABLED=0"}, "go", "build", "-o", p.mover, "../../agent/cmd/berth-mover")
	for _, fixture := range fixtures(t, "store") {
		t.Run(filepath.Base(filepath.Dir(fixture)), func(t *testing.T) { p.restores(t, fixture) })
	}
	t.Run("today", func(t *testing.T) {
		fixture := *saveStore
		if fixture == "" {
			fixture = filepath.Join(t.TempDir(), "store")
		}
		p.write(t, fixture)
		p.restores(t, fixture)
	})
}

func (p programs) restores(t *testing.T, fixture string) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, storeFolder))))
	key, grant := store.RootKey(read(t, fixture, keyFile)), load[store.Grant](t, fixture, grantFile)
	s, address := serve(t, dir, key)
	record, err := s.Get(t.Context(), grant.Home)
	must(t, err)
	keeps(t, "the record", read(t, dir, "records", grant.Home+".json"), record)
	if got := s.Grant(grant.Home, grant.Holder); got != grant {
		t.Errorf("the grant is %+v, and was %+v", got, grant)
	}

	byMover, byRestic := t.TempDir(), t.TempDir()
	p.move(t, "restore", address, grant, byMover)
	run(t, []string{"RESTIC_PASSWORD=" + grant.Password}, p.restic, "restore", string(record.Head),
		"--repo", filepath.Join(dir, "homes", grant.Home), "--no-cache", "--no-lock", "--target", byRestic)
	for program, volume := range map[string]string{"the mover": byMover, "restic": byRestic} {
		if diff := cmp.Diff(string(read(t, fixture, listingFile)), list(t, volume)); diff != "" {
			t.Errorf("%s restored other files (-want +got):\n%s", program, diff)
		}
	}

	must(t, os.WriteFile(filepath.Join(byMover, "home", "later"), []byte("more work"), 0o600))
	p.move(t, "save", address, grant, byMover)
	if after, err := s.Get(t.Context(), grant.Home); err != nil || after.Head == record.Head {
		t.Errorf("the home took no further snapshot: %v", err)
	}
}

// write saves a small home in a new store.
func (p programs) write(t *testing.T, fixture string) {
	must(t, os.Mkdir(fixture, 0o755))
	dir, volume, key := filepath.Join(fixture, storeFolder), t.TempDir(), store.RootKey(strings.Repeat("0123456789abcdef", 4))
	s, address := serve(t, dir, key)
	grant := s.Grant("thesis-1", store.Holder{Member: "east", Epoch: 2})
	_, err := s.Create(t.Context(), store.Record{
		ID: grant.Home, Namespace: "research", Name: "thesis", Owner: "ada", Active: grant.Holder, Retired: []store.Holder{{Member: "west", Epoch: 1}},
		Spec: json.RawMessage(`{"apiVersion":"berth.dev/v1alpha1","spec":{"kind":"notebook","owner":"ada","storage":{"type":"Async"}}}`),
	})
	must(t, err)
	p.move(t, "restore", address, grant, volume)
	fill(t, volume)
	p.move(t, "save", address, grant, volume)
	encoded, err := json.Marshal(grant)
	must(t, err)
	for name, content := range map[string]string{keyFile: string(key), grantFile: string(encoded), listingFile: list(t, volume)} {
		must(t, os.WriteFile(filepath.Join(fixture, name), []byte(content), 0o644))
	}
}

func fill(t *testing.T, volume string) {
	at := func(name string) string { return filepath.Join(volume, name) }
	for name, mode := range map[string]fs.FileMode{"home": 0o750, "home/.ssh": 0o700, "home/empty": 0o775, "conda": 0o755} {
		must(t, errors.Join(os.MkdirAll(at(name), 0o700), os.Chmod(at(name), mode)))
	}
	changed := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, file := range []struct {
		name, content string
		mode          fs.FileMode
	}{
		{"home/notes.txt", "Chapter one\n", 0o644}, {"home/run.sh", "#!/bin/sh\n", 0o755}, {"home/.ssh/config", "Host *\n", 0o600},
		{"home/résumé 2.bin", "\x00\xff\r\n", 0o444}, {"home/nothing", "", 0o640}, {"conda/packages", "scipy\n", 0o664},
	} {
		path := at(file.name)
		must(t, errors.Join(os.WriteFile(path, []byte(file.content), 0o600), os.Chmod(path, file.mode), os.Chtimes(path, changed, changed)))
	}
	must(t, errors.Join(
		os.Symlink("notes.txt", at("home/latest")), os.Symlink("/data/missing", at("home/dangling")), os.Link(at("home/notes.txt"), at("home/same.txt")),
	))
}

// list describes each file on a volume, but for the mover's own.
func list(t *testing.T, volume string) string {
	var listing strings.Builder
	must(t, fs.WalkDir(os.DirFS(volume), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if name == ".berth" {
			return fs.SkipDir
		}
		info, err := os.Lstat(filepath.Join(volume, name))
		must(t, err)
		switch stat, _ := info.Sys().(*syscall.Stat_t); {
		case info.IsDir():
			fmt.Fprintf(&listing, "%q %v\n", name, info.Mode())
		case info.Mode().IsRegular():
			fmt.Fprintf(&listing, "%q %v names=%d %s %q\n", name, info.Mode(), stat.Nlink, info.ModTime().UTC().Format(time.RFC3339), read(t, volume, name))
		default:
			target, err := os.Readlink(filepath.Join(volume, name))
			must(t, err)
			fmt.Fprintf(&listing, "%q -> %q\n", name, target)
		}
		return nil
	}))
	return listing.String()
}

func serve(t *testing.T, dir string, key store.RootKey) (s *server.Server, address string) {
	s, err := server.New(server.Config{Key: key, Dir: dir, Reserve: 1})
	must(t, err)
	port := httptest.NewServer(s)
	t.Cleanup(port.Close)
	return s, port.URL
}

func (p programs) move(t *testing.T, task, address string, grant store.Grant, volume string) {
	t.Helper()
	config := t.TempDir()
	encoded, err := json.Marshal(grant)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(config, "grant.json"), encoded, 0o600)))
	run(t, nil, p.mover, task, "--home="+grant.Home, fmt.Sprint("--epoch=", grant.Holder.Epoch), "--dir="+volume,
		"--config="+config, "--scratch="+t.TempDir(), "--store="+address, "--restic="+p.restic)
}

// run has a limit because the mover tries again for ever.
func run(t *testing.T, env []string, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
}
