package mover

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/pkg/store"
)

// saved returns a site whose files are head.
func saved(t *testing.T) (*bed, *site) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.write("notes", "saved")
	east.run(TaskSave)
	return b, east
}

func TestUnreachableStoreNeverGivesAnEmptyHome(t *testing.T) {
	b, east := saved(t)
	head, west := b.record().Head, b.site("west").activate()
	b.before(unreachable)
	restorer := west.start(TaskRestore)
	restorer.complains("reaching the store", false)
	restorer.end()
	if restorer.err == nil || restorer.status.InPlace {
		t.Fatalf("a restore that was stopped ended with %+v, %v", restorer.status, restorer.err)
	}

	b.before(nil)
	wantEqual(t, "what a final snapshot of no files holds", west.run(TaskSave).Holds, "")
	wantEqual(t, "head", b.record().Head, head)
	west.run(TaskRestore)
	wantListing(t, west.Dir, listing(t, east.Dir))
}

func TestKilledRestoreIsResumedAndNeverTakenForDone(t *testing.T) {
	b, east := saved(t)
	east.write("large", noise(1, 40<<20))
	head := east.run(TaskSave).Holds
	west := b.site("west").activate()
	reached := b.hangAt(http.MethodGet, "/data/", 8)
	kill := west.spawn(TaskRestore)
	eventually(t, "the restore to be half way", reached)
	eventually(t, "some of a file to be written", func() bool {
		staged, _ := filepath.Glob(west.Dir + "/.berth/staging/*")
		var blocks int64
		for _, path := range staged {
			blocks += west.stat("../.berth/staging/" + filepath.Base(path)).Blocks
		}
		return blocks*512 > 8<<20
	})
	kill()

	var fetched atomic.Int64
	b.before(func(w http.ResponseWriter, r *http.Request) bool {
		b.store.Load().ServeHTTP(counter{w, &fetched}, r)
		return true
	})
	sidecar := west.start(TaskWatch)
	b.update(func(r *store.Record) { r.Request = "too early" })
	sidecar.complains("not completely restored", false)
	sidecar.end()
	west.run(TaskRestore)
	wantListing(t, west.Dir, listing(t, east.Dir))
	wantEqual(t, "head", b.record().Head, head)
	if fetched.Load() >= 40<<20 {
		t.Errorf("the second attempt fetched all %d bytes", fetched.Load())
	}
}

func TestHalfAppliedFilesAreNeverSaved(t *testing.T) {
	b, east := saved(t)
	head := b.record().Head
	volume, err := openVolume(east.Dir, homeID, nil)
	must(t, errors.Join(err, volume.writeMarker(marker{Epoch: east.Epoch, Base: head}), os.Remove(east.path("notes"))))
	for _, east.Authoritative = range []bool{false, true} {
		wantEqual(t, "what the files hold", east.run(TaskSave).Holds, "")
	}
	wantEqual(t, "head", b.record().Head, head)
}

func TestEvictedPodKeepsUnsavedChanges(t *testing.T) {
	b, east := saved(t)
	east.write("notes", "unsaved")
	b.before(unreachable)
	must(t, os.Remove(filepath.Join(east.Config, GrantFile)))
	wantEqual(t, "in place, with neither store nor grant", east.run(TaskRestore).InPlace, true)
	b.before(nil)
	east.activate().run(TaskRestore)
	wantEqual(t, "the file in a new epoch", east.read("notes"), "unsaved")
}

func TestHungFinalSnapshotIsNotSettled(t *testing.T) {
	b, east := saved(t)
	east.write("notes", "unsaved")
	head, reached := b.record().Head, b.hangAt(http.MethodPost, "/commit", 1)
	keeper := east.start(TaskSave)
	eventually(t, "the commit", reached)
	if status, err := keeper.Wait(t.Context(), 0); err != nil || status.Settled || status.Holds != head {
		t.Fatalf("status = %+v, %v", status, err)
	}
	second := east.start(TaskSave)
	second.until(func(s Status) bool { return strings.Contains(s.Progress, "waiting for another") })
	second.end()

	b.before(nil)
	b.front.CloseClientConnections()
	wantEqual(t, "settled", keeper.done().Settled, true)
	wantListing(t, b.stock(b.record().Head), listing(t, east.Dir))
}

func TestSnapshotSucceedsAfterOneWasKilledWithItsLocks(t *testing.T) {
	b, east := saved(t)
	east.write("notes", "unsaved")
	reached := b.hangAt(http.MethodPost, "/data/", 1)
	kill := east.spawn(TaskSave)
	eventually(t, "an upload", reached)
	kill()
	if locks, _ := os.ReadDir(filepath.Join(b.config.Dir, "homes", homeID, "locks")); len(locks) == 0 {
		t.Fatal("restic left no lock")
	}
	b.before(nil)
	wantListing(t, b.stock(east.run(TaskSave).Holds), listing(t, east.Dir))
}

func TestEmptyHomeIsAValidSnapshot(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	must(t, errors.Join(os.Mkdir(east.path("lost+found"), 0), os.Mkdir(east.path("../lost+found"), 0)))
	if status := east.run(TaskSave); status.Holds == "" || status.Holds != b.record().Head {
		t.Fatalf("status = %+v", status)
	}
	wantEqual(t, "the files", b.started("west").names(), []string{"home"})
}

func TestUnreadableFileStopsTheSnapshotAndIsNamed(t *testing.T) {
	b, east := saved(t)
	head := b.record().Head
	east.write("se\ncret", "mine")
	must(t, os.Chmod(east.path("se\ncret"), 0o200))
	keeper := east.start(TaskSave)
	keeper.complains(`cannot read "home/se\ncret": permission denied`, true)
	wantEqual(t, "head", b.record().Head, head)
	must(t, os.Chmod(east.path("se\ncret"), 0o600))
	wantListing(t, b.stock(keeper.done().Holds), listing(t, east.Dir))
}

func TestIncompleteSnapshotIsNotCommitted(t *testing.T) {
	b, east := saved(t)
	head := b.record().Head
	east.write("notes", "unsaved")
	b.before(func(_ http.ResponseWriter, r *http.Request) bool { // after the survey, before restic reads
		if strings.Contains(r.URL.Path, "/locks/") {
			_ = os.Chmod(east.path("notes"), 0)
		}
		return false
	})
	east.start(TaskWatch)
	b.update(func(r *store.Record) { r.Request = "now" })
	eventually(t, "restic's incomplete snapshot, and its end", func() bool {
		snapshots, _ := os.ReadDir(filepath.Join(b.config.Dir, "homes", homeID, "snapshots"))
		return len(snapshots) == 2
	})
	east.start(TaskSave).complains(`cannot read "home/notes"`, true) // once it has the lock
	wantEqual(t, "head", b.record().Head, head)
}

func TestFullStoreDestroysNothing(t *testing.T) {
	b, east := saved(t)
	head, before := b.record().Head, listing(t, east.Dir)
	east.write("notes", "unsaved")
	b.restart(1 << 60)
	keeper := east.start(TaskSave)
	keeper.complains("the snapshot store is full", true)
	wantEqual(t, "head", b.record().Head, head)
	wantListing(t, b.stock(head), before)
	b.restart(1)
	wantListing(t, b.stock(keeper.done().Holds), listing(t, east.Dir))
}

func TestDamagedPackDestroysNothing(t *testing.T) {
	b, east := saved(t)
	before, west := listing(t, east.Dir), b.started("west")
	west.write("notes", noise(1, 100<<10))
	west.run(TaskSave)
	var pack string
	var content []byte
	packs, _ := filepath.Glob(filepath.Join(b.config.Dir, "homes", homeID, "data/*/*"))
	for _, path := range packs {
		if data, _ := os.ReadFile(path); len(data) > len(content) {
			pack, content = path, data
		}
	}
	east.activate()
	for _, damage := range []struct {
		problem string
		do      func() error
	}{
		{"does not match its checksum", func() error { return writeAt(pack, "rot", 5000) }},
		{"too short", func() error { return os.Truncate(pack, 5000) }},
		{"is missing", func() error { return os.Remove(pack) }},
	} {
		must(t, errors.Join(os.Chmod(pack, 0o600), damage.do()))
		restorer := east.start(TaskRestore)
		restorer.complains(damage.problem, true)
		restorer.end()
		wantListing(t, east.Dir, before)
	}
	must(t, os.WriteFile(pack, content, 0o600))
	east.run(TaskRestore)
	wantListing(t, east.Dir, listing(t, west.Dir))
}

func TestMoverKeepsToItsEpoch(t *testing.T) {
	b, east := saved(t)
	old := *east
	east.activate()
	old.start(TaskSave).complains("credentials for epoch 1", false)

	east.run(TaskRestore)
	old.start(TaskRestore).complains("belong to epoch 2", true)

	east.write("notes", "unsaved")
	head := b.record().Head
	b.site("west").activate()
	east.start(TaskSave).complains("active copy", false)
	wantEqual(t, "head", b.record().Head, head)
}

func TestDamagedMarkerIsNotGuessedAt(t *testing.T) {
	_, east := saved(t)
	east.write("../.berth/marker", "{")
	east.start(TaskRestore).complains("marker is damaged", true)
}

func TestStoreMustHaveTheCertificate(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.site("east").activate()
	east.Store = strings.Replace(east.Store, "127.0.0.1", "localhost", 1)
	wrongName := east.start(TaskRestore)
	wrongName.complains("not localhost", false)
	wrongName.end()
	east.ServerName = "example.com"
	east.run(TaskRestore)

	must(t, os.Remove(filepath.Join(east.Config, CAFile)))
	keeper := east.start(TaskSave)
	keeper.complains("unknown authority", false)
	keeper.Key = "wrong"
	if _, err := keeper.Finish(t.Context()); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("Finish() with a wrong key = %v", err)
	}
}
