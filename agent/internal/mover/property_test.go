package mover

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

var oddNames = []string{
	"a", "b", "c", "d", ".berth", "with space", "new\nline", "*", "[x]?", `back\slash"`, "--flag", "$HOME", "\xff\xfe", "é", "e\u0301", "…",
	strings.Repeat("n", 255),
}

// edit does one thing to the site's files. Many a draw is impossible, such as a write to a read-only directory, and does nothing.
func edit(t *rapid.T, s *site) {
	var dirs, others []string
	for _, name := range s.names() {
		if info, err := os.Lstat(filepath.Join(s.Dir, name)); err == nil && info.IsDir() {
			dirs = append(dirs, name)
		} else {
			others = append(others, name)
		}
	}
	pick := func(names []string) string {
		if len(names) == 0 {
			return s.path("none")
		}
		return filepath.Join(s.Dir, rapid.SampledFrom(names).Draw(t, "entry"))
	}
	fresh := func() string { return filepath.Join(pick(dirs), rapid.SampledFrom(oddNames).Draw(t, "name")) }
	inner := func() string {
		return pick(slices.DeleteFunc(slices.Concat(dirs, others), func(name string) bool { return !strings.Contains(name, "/") }))
	}
	content := func() string {
		return noise(rapid.Uint64Range(0, 5).Draw(t, "seed"), rapid.SampledFrom([]int{7, 0, 5000, 4096, 1500 << 10}).Draw(t, "size"))
	}
	unlinked := func(path string, change func()) {
		if _, err := os.Readlink(path); err != nil {
			change()
		}
	}
	edits := []func(){
		func() { _ = writeAt(fresh(), content(), 0) },
		func() { _ = os.Mkdir(fresh(), 0o755) },
		func() {
			_ = unix.Linkat(unix.AT_FDCWD, pick(slices.DeleteFunc(others, s.isFIFO)), unix.AT_FDCWD, fresh(), 0)
		},
		func() {
			_ = os.Symlink(rapid.SampledFrom(append(oddNames, "..", "/nowhere")).Draw(t, "target"), fresh())
		},
		func() { _ = unix.Mkfifo(fresh(), 0o640) },
		func() { _ = writeAt(pick(others), content(), -1) },
		func() { _ = writeAt(pick(others), "beyond a hole", 2<<20) },
		func() { _ = editUnseen(pick(others)) },
		func() { _ = os.Rename(inner(), fresh()) },
		func() { _ = os.RemoveAll(inner()) },
		func() { // another type, or the same content under an inode of its own
			path := inner()
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && rapid.Bool().Draw(t, "copy") {
				data, _ := os.ReadFile(path)
				_, _, _ = os.Remove(path), writeAt(path, string(data), 0), os.Chtimes(path, info.ModTime(), info.ModTime())
			} else if _ = os.RemoveAll(path); err == nil && info.IsDir() {
				_ = os.Symlink("..", path)
			} else {
				_ = os.Mkdir(path, 0o700)
			}
		},
		func() {
			path := inner()
			mode := rapid.SampledFrom([]fs.FileMode{0o555, 0o500, 0o777, 0o750 | fs.ModeSetgid, 0o755 | fs.ModeSetuid, 0o777 | fs.ModeSticky}).Draw(t, "mode")
			unlinked(path, func() { _ = os.Chmod(path, mode) })
		},
		func() {
			when := unix.NsecToTimespec(rapid.Int64Range(-1e18, 4e18).Draw(t, "time"))
			_ = unix.UtimesNanoAt(unix.AT_FDCWD, inner(), []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
		},
		func() {
			_ = unix.Lsetxattr(inner(), "user.note", []byte(rapid.SampledFrom(oddNames[:4]).Draw(t, "note")), 0)
		},
		func() { _ = unix.Lremovexattr(inner(), "user.note") },
	}
	// rapid favours small numbers, and every kind of edit should be as likely.
	edits[int(noise(rapid.Uint64().Draw(t, "edit"), 1)[0])%len(edits)]()
	if len(dirs)+len(others) < 20 {
		edits[(len(dirs)+len(others))%3]()
	}
}

func (s *site) isFIFO(name string) bool {
	info, err := os.Lstat(filepath.Join(s.Dir, name))
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

func TestAnyTreeWithAnyEditsArrivesIdentical(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		b := newBed(t)
		edits := func(s *site) {
			for range 50 {
				edit(t, s)
			}
		}
		east := b.started("east")
		must(t, os.Mkdir(filepath.Join(east.Dir, "envs"), 0o755))
		edits(east)
		east.run(TaskSave)

		west := b.site("west").arrive()
		restorer := west.start(TaskRestore)
		restorer.follows(b.record().Head)
		wantListing(t, west.Dir, listing(t, east.Dir))
		edits(east)
		east.run(TaskSave)
		west.activate()
		restorer.done()
		wantListing(t, west.Dir, listing(t, east.Dir))

		// Back again, over files that are known, or over the debris of a restore that was killed.
		edits(west)
		west.run(TaskSave)
		if rapid.Bool().Draw(t, "interrupted") {
			volume, err := openVolume(east.Dir, homeID, nil)
			must(t, err)
			must(t, volume.writeMarker(marker{Epoch: east.Epoch}))
			edits(east)
		}
		east.activate().run(TaskRestore)
		wantListing(t, east.Dir, listing(t, west.Dir))
	})
}
