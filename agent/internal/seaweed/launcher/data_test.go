package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/pkg/storagekey"
)

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if _, refused := errors.AsType[RefusedError](err); !refused || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal that says %q", err, words)
	}
}

func TestAServerStartsOnlyOnItsOwnData(t *testing.T) {
	disk := seaweed.Disk{ID: "/data", Path: filepath.Join(t.TempDir(), "volumes")}
	wantRefusal(t, prepareDirectory(disk, true), "no longer has the store's data")
	must(t, errors.Join(os.Mkdir(disk.Path, 0o700), os.WriteFile(filepath.Join(disk.Path, "thesis"), nil, 0o600)))
	wantRefusal(t, prepareDirectory(disk, false), "not the store's")
	if must(t, eraseDirectory(disk.Path)); !exists(disk.Path, "thesis") {
		t.Fatal("another's file was erased")
	}
	must(t, errors.Join(os.Remove(filepath.Join(disk.Path, "thesis")), prepareDirectory(disk, false), prepareDirectory(disk, true)))
	if must(t, eraseDirectory(disk.Path)); exists(disk.Path) {
		t.Error("the store's own directory was not erased")
	}
}

// The layout stays empty here, as it does in a pod until the kubelet next refreshes the mount.
func TestARestartedServerMissesItsDataBeforeTheLayoutSaysSo(t *testing.T) {
	root := t.TempDir()
	first, second := seaweed.Disk{ID: "/first", Path: filepath.Join(root, "first")}, seaweed.Disk{ID: "/second", Path: filepath.Join(root, "second")}
	start := func() error {
		p := &pod{Config: seaweed.Config{Name: "volume", Inputs: root, Scratch: root, Disks: []seaweed.Disk{first, second}}}
		_, err := p.prepareDisks(t.Context())
		return err
	}
	must(t, start())
	away := filepath.Join(root, "away")
	must(t, os.Rename(second.Path, away))
	for range 2 { // a refusal forgets nothing
		wantRefusal(t, start(), "/second no longer has the store's data")
	}
	if exists(second.Path) {
		t.Fatal("an empty directory was made in its place")
	}
	must(t, os.Rename(away, second.Path))
	must(t, start())
}

func TestDataOutlivesTheNodeThatLeaves(t *testing.T) {
	t.Parallel()
	s, content := startStore(t, 1, 1, "data"), noise(9<<20)
	s.put(t, "data/file", content)
	old := s.servers[0]
	s.describe(t, seaweed.RoleVolume).start(t)

	for _, keeper := range []*process{s.filer, s.master} {
		keeper.stop()
		giver := &process{Config: keeper.Config}
		giver.Role = seaweed.RoleGive
		giver.start(t)
		taker := s.describe(t, seaweed.RoleTake)
		taker.From = giver.address()
		must(t, errors.Join(Run(t.Context(), taker.Config), Run(t.Context(), taker.Config))) // it may be run again
		giver.stop()
		wantRefusal(t, Run(t.Context(), keeper.Config), "old copy")
		keeper.Disks = taker.Disks
		keeper.give(t, seaweed.LayoutFiles, keeper.Name, "/data")
		keeper.start(t)
	}

	old.stop()
	old.Leaving = true
	old.start(t)
	eventually(t, "the old server to be empty", func() error {
		usage, err := s.client.Usage(t.Context(), old.address())
		if usage.Volumes > 0 {
			return fmt.Errorf("it has %+v", usage)
		}
		return err
	})
	old.stop()
	eventually(t, "the file", func() error { return s.has(t.Context(), "data/file", content) })
	s.put(t, "data/later", content)
}

func TestALinkCopiesOldFilesAndThenChangesBothWays(t *testing.T) {
	t.Parallel()
	east, west, content := startStore(t, 1, 1, "data", "private"), startStore(t, 1, 1, "data", "private"), noise(9<<20)
	east.put(t, "data/old", content)
	east.put(t, "data/doomed", content[:10])
	east.put(t, "data/draft", content[:2<<20])
	east.put(t, "data/final", content[:20])
	east.put(t, "data/a/b/deep", content[:30])
	east.put(t, "private/file", content[:10])
	link := east.describe(t, seaweed.RoleSiteLink)
	link.Gateway = seaweed.Gateway{Bucket: "data", Link: seaweed.Link{
		Remote: "west", Send: true, Receive: true, HTTP: west.filer.address(), RPC: hostPort(loopback, seaweed.RPCPort(west.filer.Port)),
	}}
	identity, err := west.key.Identity("link")
	must(t, err)
	encoded, err := json.Marshal(identity)
	must(t, err)
	link.give(t, seaweed.GatewayFiles, storagekey.EntryRemote, string(encoded))
	awaitStatus := func(what string, holds func(seaweed.LinkStatus) bool) {
		eventually(t, what, func() error {
			if status, err := east.client.LinkStatus(t.Context(), link.address()); err != nil || !holds(status) {
				return errors.Join(fmt.Errorf("its status is %+v", status), err)
			}
			return nil
		})
	}

	// A file whose data cannot be read must be waited for, and never copied as the text of the error.
	east.servers[0].stop()
	link.start(t)
	east.servers[0].start(t)
	eventually(t, "the old file", func() error { return west.has(t.Context(), "data/old", content) })
	awaitStatus("the link to catch up", func(s seaweed.LinkStatus) bool { return s.Lag != nil && *s.Lag < time.Minute && s.Problem == "" })
	must(t, west.has(t.Context(), "data/a/b/deep", content[:30]))

	west.filer.stop()
	east.put(t, "data/meanwhile", content[:100])
	change := func(method, name string, query url.Values) {
		_, err := east.client.Ask(t.Context(), seaweed.Call{Method: method, Server: east.filer.address(), Path: "/buckets/data/" + name, Query: query})
		must(t, err)
	}
	// The data of the first two is deleted before it can be copied.
	east.put(t, "data/fleeting", content[:1<<20])
	east.put(t, "data/rewritten", content)
	east.put(t, "data/rewritten", content[1:1<<20])
	change(http.MethodDelete, "fleeting", nil)
	change(http.MethodDelete, "doomed", nil)
	change(http.MethodPost, "final", url.Values{"mv.from": {"/buckets/data/draft"}})
	change(http.MethodPost, "moved", url.Values{"mv.from": {"/buckets/data/a"}})
	link.stop()
	time.Sleep(3 * time.Second) // a filer deletes data in the background
	link.start(t)
	awaitStatus("the link to say that it is stuck", func(s seaweed.LinkStatus) bool { return strings.Contains(s.Problem, "cannot be") })
	west.filer.start(t)
	west.put(t, "data/back", content[:200])
	eventually(t, "the changes", func() error {
		for _, name := range []string{"doomed", "fleeting", "draft", "a/b/deep"} {
			if err := west.has(t.Context(), "data/"+name, nil); !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("reading %s, which is gone, gave %w", name, err)
			}
		}
		return errors.Join(west.has(t.Context(), "data/meanwhile", content[:100]), east.has(t.Context(), "data/back", content[:200]),
			west.has(t.Context(), "data/rewritten", content[1:1<<20]), west.has(t.Context(), "data/final", content[:2<<20]),
			west.has(t.Context(), "data/moved/b/deep", content[:30]), east.has(t.Context(), "data/final", content[:2<<20]))
	})
	if err := west.has(t.Context(), "private/file", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading another bucket's file gave %v", err)
	}
}
