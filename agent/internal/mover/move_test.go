package mover

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/pkg/store"
)

func TestMoveAppliesOnlyTheDifference(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.site("east").activate()
	east.Authoritative = true // as for a home that is not Async
	east.write("linked", noise(1, 20<<20))
	east.write("same size", "before")
	east.write("dir/untouched", "untouched")
	east.write("old/renamed", noise(2, 12<<20))
	must(t, errors.Join(os.Link(east.path("linked"), east.path("dir/link")), writeAt(east.path("sparse"), "end", 64<<20)))
	keeper := east.start(TaskWatch)
	west := b.site("west").arrive()
	restorer := west.start(TaskRestore)
	restorer.follows(b.request("move"))
	untouched := *west.stat("dir/untouched")

	// These two edits are the ones that restic's own restore gets wrong.
	must(t, errors.Join(writeAt(east.path("linked"), "appended", -1), editUnseen(east.path("same size")), os.Rename(east.path("old"), east.path("new"))))
	var fetched atomic.Int64
	b.before(func(w http.ResponseWriter, r *http.Request) bool {
		b.store.Load().ServeHTTP(counter{w, &fetched}, r)
		return true
	})
	_, err := keeper.Finish(t.Context())
	must(t, err)
	if status, record := keeper.done(), b.record(); !status.Settled || status.Holds != record.Head || record.Snapshots[len(record.Snapshots)-1].Reason != store.ReasonFinal {
		t.Fatalf("the source ended with %+v, and the record is %+v", status, record)
	}
	west.activate()
	if status := restorer.done(); !status.InPlace || status.Holds != b.record().Head {
		t.Fatalf("the target ended with %+v", status)
	}

	wantListing(t, west.Dir, listing(t, east.Dir))
	wantListing(t, b.stock(b.record().Head), listing(t, east.Dir))
	wantEqual(t, "the inode of an unchanged file", west.stat("dir/untouched").Ino, untouched.Ino)
	if used := west.stat("sparse").Blocks * 512; used > 1<<20 {
		t.Errorf("the sparse file takes %d bytes", used)
	}
	if fetched.Load() > 9<<20 {
		t.Errorf("%d bytes were fetched, which is more than one chunk", fetched.Load())
	}
}

type counter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (c counter) Write(data []byte) (int, error) {
	c.bytes.Add(int64(len(data)))
	return c.ResponseWriter.Write(data)
}

func TestWritesThroughAMappedPageAreSaved(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.write("array", "0000")
	file, err := os.OpenFile(east.path("array"), os.O_RDWR, 0)
	must(t, err)
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, 4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	// Only the first write to a page changes the file's times. It comes as restic starts.
	var dirtied atomic.Bool
	b.before(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/locks/") && dirtied.CompareAndSwap(false, true) {
			page[0] = '1'
		}
		return false
	})
	sidecar := east.start(TaskWatch)
	b.request("live")
	sidecar.until(func(s Status) bool { return s.Holds != "" })
	sidecar.end()
	page[1] = '2'
	must(t, unix.Munmap(page))

	east.run(TaskSave)
	wantEqual(t, "the file", b.started("west").read("array"), "1200")
}

func TestFailoverRescuesLaterChanges(t *testing.T) {
	t.Parallel()
	for name, comeBack := range map[string]func(*site) Status{
		"a keeper rescues":                     func(s *site) Status { return s.run(TaskRescue) },
		"a restore rescues before it replaces": func(s *site) Status { return s.activate().run(TaskRestore) },
		"a sidecar rescues an emptyDir": func(s *site) Status {
			s.FinalAtExit, s.Transient = true, true
			sidecar := s.start(TaskWatch)
			sidecar.stop()
			return sidecar.done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			east := b.started("east")
			east.write("notes", "saved")
			east.run(TaskSave)
			east.write("notes", "written in the partition")
			lost := listing(t, east.Dir)
			west := b.started("west")
			west.write("notes", "written since")
			head := west.run(TaskSave).Holds

			wantListing(t, b.stock(comeBack(east).Rescued), lost)
			wantEqual(t, "head", b.record().Head, head)
			east.activate().run(TaskRestore)
			wantListing(t, east.Dir, listing(t, west.Dir))
			wantEqual(t, "the snapshots", b.reasons(), []store.Reason{store.ReasonFinal, store.ReasonFinal, store.ReasonRescue})
		})
	}
}

func TestRestoreSavesThePresentFirst(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.write("paper/draft", "first")
	east.write("data", "first")
	first, atFirst := east.run(TaskSave).Holds, listing(t, east.Dir)
	must(t, os.RemoveAll(east.path("paper")))
	east.write("data", "unsaved")
	present := listing(t, east.Dir)
	ask := func(path string) *running {
		b.update(func(r *store.Record) { r.Restore = store.Restore{Snapshot: first, Path: path} })
		return east.activate().start(TaskRestore)
	}

	mistyped := ask("paper/drat")
	mistyped.complains(`has no "paper/drat"`, true)
	mistyped.end()
	wantListing(t, east.Dir, present)
	wantListing(t, b.stock(b.record().Head), present)

	ask("paper/draft").done()
	wantEqual(t, "the files", []string{east.read("paper/draft"), east.read("data")}, []string{"first", "unsaved"})
	wantListing(t, b.stock(b.record().Head), listing(t, east.Dir))

	ask("").done()
	wantListing(t, east.Dir, atFirst)
	wantEqual(t, "the record's restore", b.record().Restore, store.Restore{})
	wantEqual(t, "the snapshots", b.reasons(), []store.Reason{store.ReasonFinal, store.ReasonBeforeRestore, store.ReasonRestored, store.ReasonRestored})
}

func TestAdoptionCopiesOnceAndLeavesTheOriginal(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	original, east := b.site("original"), b.site("east").activate()
	east.CopyFrom = original.Dir
	restorer := east.start(TaskRestore)
	restorer.complains("not mounted", true)
	restorer.end()

	original.write("dir/notes", "old work")
	want := listing(t, original.Dir)
	east.run(TaskRestore)
	wantListing(t, east.Dir, want)
	wantListing(t, original.Dir, want)

	east.CopyFrom = filepath.Join(original.Dir, "gone")
	east.activate().run(TaskRestore)
	wantEqual(t, "the snapshots", b.reasons(), []store.Reason{store.ReasonAdopted})
}

func TestExcludedPathsAreLiteralAndStayBehind(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east, west := b.started("east"), b.site("west")
	east.Exclude = []string{".cache/", "[a]*", "private"}
	west.Exclude = east.Exclude
	for _, name := range []string{".cache/x", "[a]*", "ab", "deep/.cache/x", "private"} {
		east.write(name, "east")
	}
	must(t, os.Chmod(east.path("private"), 0))
	head := east.run(TaskSave).Holds
	wantEqual(t, "the number of saved entries", len(listing(t, b.stock(head))), 5)

	west.write(".cache/own", "west")
	west.activate().run(TaskRestore)
	wantEqual(t, "the files", west.names(), []string{"home", "home/.cache", "home/.cache/own", "home/ab", "home/deep", "home/deep/.cache", "home/deep/.cache/x"})
	east.activate().write(".cache/x", "changed")
	wantEqual(t, "head after an excluded change", east.run(TaskSave).Holds, head)
}

func TestSidecar(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.write("notes", "one")
	east.Interval, east.FinalAtExit, east.Result = 50*time.Millisecond, true, filepath.Join(east.Scratch, "result")
	sidecar := east.start(TaskWatch)
	first := sidecar.until(func(s Status) bool { return s.Holds != "" && !s.Stale }).Holds
	wantEqual(t, "the snapshots", b.reasons(), []store.Reason{store.ReasonInterval})
	wantEqual(t, "the answer while nothing has changed", b.request("again"), first)

	b.before(unreachable)
	b.front.CloseClientConnections()
	east.write("notes", "two")
	sidecar.complains("reaching the store", false)
	sidecar.until(func(s Status) bool { return s.Stale })
	b.before(nil)
	sidecar.until(func(s Status) bool { return s.Holds != first && !s.Stale && s.Problem == "" })

	east.write("notes", "three")
	sidecar.stop()
	if status := sidecar.done(); !status.Settled || status.Holds != b.record().Head {
		t.Errorf("the sidecar ended with %+v, and no final snapshot", status)
	}
	if result, err := os.ReadFile(east.Result); err != nil || !strings.Contains(string(result), `"settled":true`) {
		t.Errorf("the result is %s, %v", result, err)
	}
	wantEqual(t, "the file", b.started("west").read("notes"), "three")
}

func TestOnlyAFinalSnapshotSkipsTheQueue(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.TakeTurns = true
	must(t, writeAt(east.path("large"), "end", smallTransfer))
	queued := func(s Status) bool { return s.Phase == PhaseQueued }
	admit := func(r *running) {
		r.until(queued)
		if status, err := r.Admit(t.Context()); err != nil || queued(status) {
			t.Fatalf("Admit() = %+v, %v", status, err)
		}
	}
	sidecar := east.start(TaskWatch)
	b.update(func(r *store.Record) { r.Request = "first" })
	admit(sidecar)
	head := sidecar.until(func(s Status) bool { return s.Holds != "" && s.Phase == PhaseIdle }).Holds
	west := b.site("west").arrive()
	west.TakeTurns = true
	restorer := west.start(TaskRestore)
	admit(restorer)
	restorer.follows(head)

	east.write("notes", "last")
	b.update(func(r *store.Record) { r.Request = "second" })
	sidecar.until(queued)
	head = east.run(TaskSave).Holds
	restorer.follows(head) // a mover that is watched stays in the queue
	wantEqual(t, "the file", west.read("notes"), "last")
}
