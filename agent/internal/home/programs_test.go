package home

import (
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	poll "k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-project/berth/agent/internal/workspace/render"
)

// TestMain lets a test run this binary as the clean-up Job's program.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "erase" {
		EraseMain(os.Args[2:])
		return
	}
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// tree makes files of 8 KiB in a new directory that any user can reach.
func tree(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755))
	for _, file := range files {
		path := filepath.Join(dir, file)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(strings.Repeat("x", 8192)), 0o600))
	}
	return dir
}

func list(t *testing.T, dir string) (paths []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

// runErase runs the program without root's rights. If the test has them, it gives the program's user
// what lies below id/home, and leaves the directories above to root, as the kubelet does.
func runErase(t *testing.T, dir, id string) (string, error) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	binary, err := os.ReadFile(self)
	program := filepath.Join(tree(t), "program")
	must(t, err, os.WriteFile(program, binary, 0o755))
	command := exec.CommandContext(t.Context(), program, "erase", "--dir="+dir, "--id="+id)
	if os.Geteuid() == 0 {
		const user = int(render.DefaultUser)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(user), Gid: uint32(user)}}
		for _, path := range list(t, dir) {
			if strings.Count(path, "/") > 1 {
				must(t, os.Lchown(filepath.Join(dir, path), user, user))
			}
		}
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestEraseRemovesOneHomeAndNothingElse(t *testing.T) {
	files := []string{"a/home/go/pkg/mod/file", "a/home/closed/file", "a/home/-rf \n", "a/envs/file", "b/home/thesis"}
	for i := range 3 * batch {
		files = append(files, "a/home/many/"+strconv.Itoa(i))
	}
	dir := tree(t, files...)
	at := func(path string) string { return filepath.Join(dir, path) }
	must(t, os.Symlink("../../b/home", at("a/home/near")), os.Symlink(at("b"), at("a/home/far")), os.Symlink("nowhere", at("a/home/broken")),
		os.Chmod(at("a/home"), 0o777), os.Chmod(at("a/envs"), 0o777), os.Chmod(at("b/home"), 0o777),
		os.Chmod(at("a/home/go/pkg/mod"), 0o555), os.Chmod(at("a/home/closed"), 0))
	want := []string{"a", "b", "b/home", "b/home/thesis"}
	if os.Geteuid() == 0 {
		want = []string{"a", "a/envs", "a/home", "b", "b/home", "b/home/thesis"}
	}
	for range 2 {
		if output, err := runErase(t, dir, "a"); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		if diff := cmp.Diff(want, list(t, dir)); diff != "" {
			t.Errorf("left (-want +got):\n%s", diff)
		}
	}
}

func TestEraseRefusesWhatIsNotAHome(t *testing.T) {
	dir := tree(t, "homes/a/home/thesis", "beside")
	must(t, os.Symlink("a", filepath.Join(dir, "homes/link")))
	before := list(t, dir)
	for _, id := range []string{"", ".", "..", "/", "a/home", "a/..", "link", "absent"} {
		if err := erase(filepath.Join(dir, "homes"), id); err == nil {
			t.Errorf("the id %q was taken", id)
		}
	}
	if output, err := runErase(t, dir, ""); err == nil || !strings.Contains(output, `"" is not a workspace's id`) {
		t.Errorf("without an id: %v, %s", err, output)
	}
	if diff := cmp.Diff(before, list(t, dir)); diff != "" {
		t.Errorf("left (-want +got):\n%s", diff)
	}
}

func TestWalkCountsEachFileOnceAndIsBounded(t *testing.T) {
	dir, outside := tree(t, "one", "two", "three"), tree(t, "large")
	three, err := walk(t.Context(), dir, walkEntries)
	must(t, err, os.Link(filepath.Join(dir, "one"), filepath.Join(dir, "same")))
	one, err := walk(t.Context(), dir, 1)
	must(t, err, os.Symlink(outside, filepath.Join(dir, "link")))
	linked, err := walk(t.Context(), dir, walkEntries)
	must(t, err)
	if one == 0 || three != 3*one || linked < three || linked >= 4*one {
		t.Errorf("one file takes %d, three take %d, and with links %d", one, three, linked)
	}
}

func TestTheMeterReadsAGauge(t *testing.T) {
	dir := tree(t, "home/thesis")
	walked, err := walk(t.Context(), dir, walkEntries)
	must(t, err)
	sidecar := httptest.NewServer(newGauge(t.Context(), dir))
	defer sidecar.Close()
	meter := NewMeter[string](sidecar.Client().Transport.(*http.Transport).DialContext)

	whole, err := meter.fetch(t.Context(), sidecar.URL+"?alone="+strconv.Itoa(maxBytes))
	if must(t, err); whole.Used <= walked || whole.Used > whole.Size-whole.Free {
		t.Errorf("on a volume of its own: %+v", whole)
	}
	meter.Start(t.Context(), func(string) {})
	must(t, poll.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		usage := meter.Read("id", Gauge{"pod", sidecar.URL + "?alone=1"})
		return usage != nil && usage.Used == walked, nil
	}))
	if usage := meter.Read("id", Gauge{}); usage != nil || len(meter.current) > 0 {
		t.Errorf("without a pod the meter still has %v", usage)
	}
	if _, err := NewMeter[string](nil).fetch(t.Context(), sidecar.URL); err == nil {
		t.Error("a loopback address was taken for a pod's")
	}
}

func TestTheMeterRefusesNonsense(t *testing.T) {
	for _, answer := range []string{"", "<html>", `{"used":-2}`, `{"free":-1}`, `{"used":9223372036854775807}`, strings.Repeat(" ", maxAnswer) + "{}"} {
		sidecar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) }))
		if usage, err := NewMeter[string](sidecar.Client().Transport.(*http.Transport).DialContext).fetch(t.Context(), sidecar.URL); err == nil {
			t.Errorf("%q was read as %+v", answer, usage)
		}
		sidecar.Close()
	}
}
