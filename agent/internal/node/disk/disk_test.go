package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error that says %q", err, text)
	}
}

// newRoot opens a root that has the entries: "dir/", "file" or "link>target".
func newRoot(t *testing.T, entries ...string) (*Root, string) {
	dir := t.TempDir()
	lay(t, dir, entries...)
	root, err := Open(dir, false, Tools{})
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return root, dir
}

func lay(t *testing.T, dir string, entries ...string) {
	for _, entry := range entries {
		name, target, link := strings.Cut(entry, ">")
		must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		if link {
			must(t, os.Symlink(target, dir+"/"+name))
		} else if !strings.HasSuffix(name, "/") {
			must(t, os.WriteFile(dir+"/"+name, []byte(name), 0o644))
		}
	}
}

func contents(t *testing.T, dir string) (names []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if name != "." && name != rootMarker {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestWhateverACrashLeavesIsFinishedOrRemoved(t *testing.T) {
	for _, left := range [][]string{nil, {"v/"}, {"v/.berth"}, {"v/.berth", "v/data/"}} {
		root, dir := newRoot(t, left...)
		must(t, root.Ensure(t.Context(), Volume{Name: "v"}))
		if info, err := os.Stat(DataPath(dir, "v", false)); err != nil || info.Mode() != fs.ModeDir|0o777 {
			t.Errorf("after %v the volume is %v, %v; want a directory for anyone to write", left, info, err)
		}
		root, dir = newRoot(t, left...)
		must(t, root.Wipe(t.Context(), "v"))
		if got := contents(t, dir); got != nil {
			t.Errorf("wiping %v leaves %v", left, got)
		}
	}
}

func TestAVolumeThatWasMadeIsNeverResetOrMadeAgain(t *testing.T) {
	root, dir := newRoot(t, "v/.berth", "v/data/file")
	must(t, os.Chmod(dir+"/v/data", 0o750))
	must(t, root.Ensure(t.Context(), Volume{Name: "v", Made: true}))
	if info, _ := os.Stat(dir + "/v/data"); info.Mode().Perm() != 0o750 {
		t.Errorf("the mode became %v", info.Mode())
	}
	for _, lost := range []string{"/v/data", "/v"} {
		must(t, os.RemoveAll(dir+lost))
		wantError(t, root.Ensure(t.Context(), Volume{Name: "v", Made: true}), "files are missing")
	}
}

func TestABareMountPointNeverPassesForItsDisk(t *testing.T) {
	_, bare := newRoot(t) // the daemon started before the disk was first mounted
	root, disk := newRoot(t)
	must(t, root.Ensure(t.Context(), Volume{Name: "v"}))

	_, err := Open(bare, true, Tools{})
	wantError(t, err, "mount its disk")
	root, err = Open(disk, true, Tools{})
	must(t, err)
	must(t, root.Close())
}

func TestWhatBerthDidNotMakeIsLeftAlone(t *testing.T) {
	root, dir := newRoot(t, "theirs/file", "file", "v/.berth", "v/data/file", "link>v")
	before := contents(t, dir)
	for _, name := range []string{"theirs", "file", "link", "", ".", "..", "v/data", rootMarker} {
		if root.Wipe(t.Context(), name) == nil || root.Ensure(t.Context(), Volume{Name: name}) == nil {
			t.Errorf("%q was taken for a volume", name)
		}
	}
	if diff := cmp.Diff(before, contents(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestWipeTakesAnyTreeAndFollowsNoLink(t *testing.T) {
	outside := t.TempDir()
	lay(t, outside, "file")
	root, dir := newRoot(t, "v/.berth", "v/data/out>"+outside, "v/data/next>../../w/data", "v/data/.berth", "v/data/a\nb",
		"v/data/"+strings.Repeat("d/", 3*maxDepth)+"file", "w/.berth", "w/data/file")
	for i := range batchSize + 1 {
		lay(t, dir, "v/data/many/"+strings.Repeat("a", i%40+1)+strings.Repeat("b", i/40))
	}
	must(t, root.Wipe(t.Context(), "v"))
	if diff := cmp.Diff([]string{"w", "w/.berth", "w/data", "w/data/file", "file"}, append(contents(t, dir), contents(t, outside)...)); diff != "" {
		t.Error(diff)
	}
}

func TestUsedCountsAFileOnce(t *testing.T) {
	root, dir := newRoot(t, "v/.berth", "v/data/link>file")
	must(t, os.WriteFile(dir+"/v/data/file", []byte(strings.Repeat("x", 1<<20)), 0o644))
	must(t, os.Link(dir+"/v/data/file", dir+"/v/data/twin"))
	if used := root.Used(t.Context(), "v"); used > 1<<20+1<<16 || used == 0 {
		t.Errorf("a mebibyte counts as %d bytes", used)
	}
}

func TestMissingToolsAreNamed(t *testing.T) {
	wantError(t, Tools{HostRoot: t.TempDir()}.Check(), "install e2fsprogs")
}

func TestCheckPaths(t *testing.T) {
	for paths, allowed := range map[string]bool{
		"/var/lib/berth": true, "/mnt/a /mnt/ab": true, "/home/berth": true, "/etcetera": true,
		"/": false, "/etc": false, "/usr/local/x": false, "/var": false, "/var/lib": false, "/var/lib/kubelet/x": false, "/home": false,
		"/mnt/a /mnt/a": false, "/mnt/a/b /mnt/a": false, "/mnt/../etc": false, "mnt": false,
	} {
		if err := CheckPaths(strings.Fields(paths)); (err == nil) != allowed {
			t.Errorf("CheckPaths(%s) = %v", paths, err)
		}
	}
}
