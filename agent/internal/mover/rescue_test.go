package mover

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/pkg/store"
)

// remade returns the same copy on a new volume, as after the loss of its node.
func (s *site) remade() *site {
	next := *s
	next.Dir, next.Scratch = tempDir(s.t), tempDir(s.t)
	next.run(TaskRestore)
	return &next
}

func TestReplacedVolumeGivesWayInItsOwnEpoch(t *testing.T) {
	b, old := saved(t)
	current := old.remade()
	old.write("notes", "the cut-off pod commits first")
	old.run(TaskSave)
	current.write("notes", "the real work")
	head := current.run(TaskSave).Holds
	wantEqual(t, "head", b.record().Head, head)

	old.write("notes", "it goes on")
	sidecar := old.start(TaskWatch)
	b.update(func(r *store.Record) { r.Request = "now" })
	sidecar.complains("a later one that is not of these files", true)
	sidecar.end()
	wantListing(t, b.stock(sidecar.status.Rescued), listing(t, old.Dir))
	old.write("notes", "to its end")
	wantListing(t, b.stock(old.run(TaskSave).Rescued), listing(t, old.Dir))
	wantEqual(t, "head", b.record().Head, head)

	old.run(TaskRestore)
	wantListing(t, old.Dir, listing(t, current.Dir))
}

func TestUnchangedOlderFilesDoNotBecomeHead(t *testing.T) {
	b, old := saved(t)
	current := old.remade()
	current.write("notes", "the real work")
	head := current.run(TaskSave).Holds
	wantEqual(t, "the rescue", old.run(TaskSave).Rescued, "")
	wantEqual(t, "head", b.record().Head, head)
	old.run(TaskRestore)
	wantEqual(t, "the file after a restart", old.read("notes"), "the real work")
}

func TestCommitWhoseAnswerWasLostIsStillTheFilesOwn(t *testing.T) {
	b, east := saved(t)
	east.write("notes", "unsaved")
	var dropped atomic.Bool
	b.before(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/commit") && dropped.CompareAndSwap(false, true) {
			b.store.Load().ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		return false
	})
	if status := east.run(TaskSave); !dropped.Load() || status.Rescued != "" || status.Holds != b.record().Head {
		t.Errorf("status = %+v, with the snapshots %v", status, b.reasons())
	}
}

func TestUnchangedRetiredCopyIsRescuedOnlyIfTheStoreLacksIt(t *testing.T) {
	b, east := saved(t)
	first, backup := b.record().Head, tempDir(t)
	must(t, os.CopyFS(backup, os.DirFS(b.config.Dir)))
	east.write("notes", "saved after the store's backup")
	east.run(TaskSave)
	never := b.site("west").activate()
	for _, s := range []*site{east, never} {
		if status := s.run(TaskRescue); !status.Settled || status.Rescued != "" {
			t.Errorf("%s ended with %+v", s.member, status)
		}
	}

	b.config.Dir = backup
	b.restart(1)
	b.site("west").activate()
	wantListing(t, b.stock(east.run(TaskRescue).Rescued), listing(t, east.Dir))
	wantEqual(t, "head", b.record().Head, first)
}

func TestRescueStoresWhatItCanReadAndKeepsTheRest(t *testing.T) {
	b, east := saved(t)
	east.write("notes", "unsaved")
	east.write("secret", "mine")
	must(t, os.Chmod(east.path("secret"), 0o200))
	b.started("west")
	keeper := east.start(TaskRescue)
	keeper.complains(`lacks some files, so this copy is kept: cannot read "home/secret"`, true)
	keeper.end()
	stored, err := os.ReadFile(filepath.Join(b.stock(keeper.status.Rescued), "home", "notes"))
	must(t, err)
	wantEqual(t, "the rescued file", string(stored), "unsaved")

	restorer := east.arrive().start(TaskRestore)
	restorer.complains("lacks some files", true)
	restorer.end()
	wantEqual(t, "the snapshots", b.reasons(), []store.Reason{store.ReasonFinal, store.ReasonRescue})

	must(t, os.Chmod(east.path("secret"), 0o600))
	wantListing(t, b.stock(east.run(TaskRescue).Rescued), listing(t, east.Dir))
}

func TestTargetRescuesWhatItsVolumeHeld(t *testing.T) {
	b, east := saved(t)
	west := b.site("west").arrive()
	west.write("retained", "from before")
	before := listing(t, west.Dir)
	restorer := west.start(TaskRestore)
	restorer.follows(b.record().Head)
	restorer.end()
	wantListing(t, b.stock(restorer.status.Rescued), before)
	wantListing(t, west.Dir, listing(t, east.Dir))
}

func TestSidecarFollowsAChangeOfTheExcludedPaths(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	east := b.started("east")
	east.Exclude, east.FinalAtExit = []string{"data"}, true
	east.write("data", "results")
	sidecar := east.start(TaskWatch)
	wantEqual(t, "the number of saved entries", len(listing(t, b.stock(b.request("first")))), 1)
	must(t, os.WriteFile(filepath.Join(east.Config, ExcludeFile), []byte(`[".cache"]`), 0o600))
	sidecar.stop()
	status := sidecar.done()
	wantEqual(t, "the list that it used", status.Excludes, ExcludeDigest([]string{".cache"}))
	wantListing(t, b.stock(status.Holds), listing(t, east.Dir))
}
