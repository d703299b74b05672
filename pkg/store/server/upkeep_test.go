package server

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

func TestCloneGetsOneSnapshotUnderItsOwnKey(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	first := f.save(east)
	f.save(east)
	record := store.Record{ID: "clone", Namespace: "research", Name: "clone", Active: west, Seed: store.Seed{Home: thesis, Snapshot: "none"}}
	f.fails(store.ErrNotFound, "cloning nothing", errorOf(f.Create(t.Context(), record)))
	record.Seed.Snapshot = first.id
	f.must(errorOf(f.Create(t.Context(), record)))
	grant := f.Grant("clone", west)
	f.fails(store.ErrUnavailable, "reading before the copy", errorOf(store.NewClient(f.address, http.DefaultTransport, grant).Record(t.Context())))

	f.update(func(r *store.Record) { r.DeletedAt = f.now().Add(-2 * DefaultRetention) })
	if f.eraseDue(f.home(thesis), new(f.record(thesis))) {
		t.Error("the source would be erased before it is copied")
	}
	f.start(f.config)
	f.runUpkeep()
	f.eventually("the clone", func() bool { return f.record("clone").Seed == store.Seed{} })
	cloned := f.record("clone")
	f.restores(grant, saved{id: cloned.Head, content: first.content})
	if len(cloned.Snapshots) != 1 || cloned.Snapshots[0].Size != int64(len(first.content)) || len(f.names(kindData.folder("clone"))) != 2 {
		t.Errorf("the clone has %+v in %v", cloned.Snapshots, f.names(kindData.folder("clone")))
	}
}

func TestDiscardedHomeCarriesALaterMove(t *testing.T) {
	f := newFixture(t, Config{})
	discard := func() {
		t.Helper()
		f.must(f.Discard(t.Context(), thesis))
		f.fails(store.ErrNotFound, "finding it", errorOf(f.Get(t.Context(), thesis)))
	}
	discard() // there is none yet
	f.create()
	f.save(east)
	discard()
	f.fails(store.ErrNotHolder, "reading it", f.send(east, http.MethodGet, "config", nil))
	f.after(time.Minute)
	if left := f.names("homes"); len(left) > 0 {
		t.Errorf("%v is left", left)
	}

	// A process dies half way through erasing: the index names packs that are gone.
	f.create()
	transit := f.save(east)
	discard()
	f.must(errorOf(f.amend(t.Context(), f.home(thesis), func(r *store.Record) error { r.Upkeep.Erasing = true; return nil })))
	f.must(f.files.RemoveAll(t.Context(), kindData.folder(thesis)))
	f.create()
	f.restores(f.Grant(thesis, east), f.backup(east, transit.content))

	rescued := f.saveRescue(east)
	discard()
	f.after(DefaultRetention - time.Hour)
	f.create()
	if record := f.record(thesis); record.Head != "" || !slices.Equal(listed(record), []store.SnapshotID{rescued.id}) {
		t.Errorf("the next move begins with %+v, want the rescue alone", record)
	}
	f.restores(f.Grant(thesis, east), rescued)
	discard()
	f.after(2 * time.Hour)
	if left := f.names("homes"); len(left) > 0 {
		t.Errorf("%v outlived retention", left)
	}
}

func TestFullStoreRefusesAndDestroysNothing(t *testing.T) {
	f := newFixture(t, Config{Retention: time.Minute})
	f.create()
	f.save(east)
	head, roomy, full := f.save(east), f.config, f.config
	full.Reserve = math.MaxInt64 / 2
	f.start(full)
	if _, err := f.upload(east, kindData, "more"); !errors.Is(err, store.ErrFull) || !strings.Contains(err.Error(), "more room") {
		t.Errorf("an upload gave %v", err)
	}
	f.rewrite()
	if out, err := f.command(f.Grant(thesis, east), "backup", ".").CombinedOutput(); err == nil || !bytes.Contains(out, []byte("507")) {
		t.Errorf("restic gave %v: %s", err, out)
	}
	f.restores(f.Grant(thesis, east), head)

	f.ahead.Add(int64(pruneIntervalFull))
	f.fails(store.ErrFull, "a later upload", errorOf(f.upload(east, kindData, "more")))
	f.after(time.Minute)
	if packs := f.names(kindData.folder(thesis)); len(packs) != 2 {
		t.Errorf("%d packs are left, want an early prune to leave head's two", len(packs))
	}
	f.start(roomy)
	f.restores(f.Grant(thesis, east), head)
	f.save(east)
}

// documented runs one block of commands of docs/store.md, and returns its working directory.
func (f *fixture) documented(containing string, env ...string) string {
	f.Helper()
	page, err := os.ReadFile("../../../docs/store.md")
	f.must(err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	i := slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[1], containing) })
	if i < 0 {
		f.Fatalf("the page has no block with %q", containing)
	}
	cmd := exec.CommandContext(f.Context(), "sh", "-euc", blocks[i][1])
	cmd.Dir = f.TempDir()
	cmd.Env = append(slices.Clone(env), "PATH="+filepath.Dir(f.config.Restic)+":"+os.Getenv("PATH"), "HOME="+f.TempDir())
	f.output(cmd)
	return cmd.Dir
}

func TestDocumentedRecoveryWithStockRestic(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	f.must(errorOf(f.Create(t.Context(), store.Record{ID: "other", Namespace: "research", Name: "thesis-2"})))
	head := f.save(east)
	f.saveRescue(east) // which "latest" would be
	dir := f.documented("--target recovered", "KEY="+string(f.config.Key), "STORE="+f.config.Dir, "NAMESPACE=research", "NAME=thesis")
	if got, err := os.ReadFile(filepath.Join(dir, "recovered", "notes")); err != nil || !bytes.Equal(got, head.content) {
		t.Errorf("the recovered file is not head's: %v", err)
	}
}

func TestCorruptPackIsNamedAndStopsPruning(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	old := f.save(east)
	before := f.names(kindData.folder(thesis))
	head := f.save(east)
	packs, err := f.files.List(t.Context(), kindData.folder(thesis))
	f.must(err)
	var pack string
	for _, file := range packs {
		if !slices.Contains(before, file.Name) && file.Size > int64(len(head.content)) {
			pack = file.Name
		}
	}
	content, err := os.ReadFile(filepath.Join(f.config.Dir, pack))
	f.must(err)
	content[1000] ^= 1
	f.must(os.WriteFile(filepath.Join(f.config.Dir, pack), content, 0o600))

	files := f.names("homes")
	f.after(2 * DefaultRetention)
	if problem := f.record(thesis).Upkeep.Problem; !strings.Contains(problem, pack+" in ") || !slices.Equal(f.names("homes"), files) {
		t.Fatalf("the problem is %q, and the files went from %v to %v", problem, files, f.names("homes"))
	}
	f.restores(f.Grant(thesis, east), old)

	f.documented("repair packs", "PACK="+path.Base(pack), "RESTIC_PASSWORD="+f.config.Key.Password(thesis),
		"RESTIC_REPOSITORY="+filepath.Join(f.config.Dir, repositoryFolder(thesis)))
	f.backup(east, head.content)
	f.after(reverifyInterval)
	if upkeep := f.record(thesis).Upkeep; upkeep.Problem != "" || upkeep.PrunedAt.IsZero() {
		t.Errorf("after the repair upkeep is %+v", upkeep)
	}
	f.restores(f.Grant(thesis, east), head)
}

func TestOnlyHeadIsMissed(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	old, head := f.save(east), f.save(east)
	f.must(f.files.Remove(t.Context(), kindSnapshots.file(thesis, string(old.id))))
	f.after(day)
	if record := f.record(thesis); len(record.Snapshots) != 1 || record.Upkeep.Problem != "" {
		t.Errorf("without an old snapshot the record is %+v", record)
	}
	f.must(f.files.Remove(t.Context(), kindSnapshots.file(thesis, string(head.id))))
	f.must(errorOf(f.upload(east, kindData, "makes a prune due")))
	f.after(day)
	if problem := f.record(thesis).Upkeep.Problem; !strings.Contains(problem, "is missing") || len(f.names(kindData.folder(thesis))) != 3 {
		t.Errorf("without head the problem is %q, and the packs are %v", problem, f.names(kindData.folder(thesis)))
	}
}

// killHoldingLock kills a run of restic once it has locked the repository.
func (f *fixture) killHoldingLock(args ...string) {
	f.Helper()
	cmd, locks := f.command(f.Grant(thesis, east), args...), len(f.names(kindLocks.folder(thesis)))
	f.must(errorOf(cmd.StdinPipe())) // which it waits for
	f.must(cmd.Start())
	f.eventually("a lock", func() bool { return len(f.names(kindLocks.folder(thesis))) > locks })
	f.must(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
}

func TestLockOfAKilledSnapshotStopsNoOtherAndExpires(t *testing.T) {
	f := newFixture(t, Config{})
	f.ahead.Store(int64(-day))
	f.create()
	f.ahead.Store(0)
	f.killHoldingLock("backup", "--stdin")
	f.save(east)
	if f.after(lockLifetime - 5*time.Minute); !f.record(thesis).Upkeep.PrunedAt.IsZero() {
		t.Error("a locked repository was pruned")
	}
	if f.after(6 * time.Minute); f.record(thesis).Upkeep.PrunedAt.IsZero() {
		t.Error("the lock did not expire")
	}
}

func TestLockOfAKilledPruneIsBrokenAtStart(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	f.killHoldingLock("backup", "--stdin")
	shared := f.names(kindLocks.folder(thesis))[0]
	content, _, err := f.files.Load(t.Context(), shared)
	f.must(errors.Join(err, f.files.Remove(t.Context(), shared)))
	f.killHoldingLock("key", "passwd") // exclusive, as a prune's is
	f.must(errorOf(f.upload(east, kindLocks, string(content))))

	f.start(f.config)
	f.must(f.takeOver(t.Context()))
	if locks := f.names(kindLocks.folder(thesis)); !slices.Equal(locks, []string{shared}) {
		t.Errorf("the locks are %v, want only the snapshot's, %s", locks, shared)
	}
}

func TestUpkeepNeverOverlapsAMove(t *testing.T) {
	f := newFixture(t, Config{})
	f.create()
	f.save(east)
	job, _ := f.home(thesis).gate.begin(t.Context(), true, f.now().Add(quietFor))
	f.update(func(r *store.Record) { r.Incoming = west })
	if cause := context.Cause(job); !errors.Is(cause, errInterrupted) {
		t.Errorf("a prune that was running when the move began ended with %v", cause)
	}
	f.home(thesis).gate.end()
	revision := f.record(thesis).Revision
	if f.after(2 * DefaultRetention); f.record(thesis).Revision != revision {
		t.Errorf("upkeep during the move gave %+v", f.record(thesis).Upkeep)
	}
	f.update(func(r *store.Record) { r.Activate(west) })
	if f.after(0); f.record(thesis).Upkeep.PrunedAt.IsZero() {
		t.Error("there was no prune after the move")
	}
}

func TestGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		for i := range maxRequests + 1 {
			if err := g.enter(t.Context()); (err == nil) != (i < maxRequests) {
				t.Fatalf("request %d: %v", i, err)
			}
		}
		for range maxRequests {
			if _, ok := g.begin(t.Context(), true, time.Now().Add(time.Hour)); ok {
				t.Fatal("a prune began beside a request")
			}
			g.leave(time.Now())
		}
		if _, ok := g.begin(t.Context(), true, time.Now().Add(quietFor-1)); ok {
			t.Fatal("a prune began between a reader's requests")
		}
		job, _ := g.begin(t.Context(), true, time.Now().Add(quietFor))
		context.AfterFunc(job, g.end)
		start := time.Now()
		if err := g.enter(t.Context()); err != nil || time.Since(start) != patience {
			t.Errorf("a request waited %s for a prune without end: %v", time.Since(start), err)
		}
	})
}
