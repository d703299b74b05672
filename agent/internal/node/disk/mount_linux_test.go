//go:build e2e

package disk

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain needs root. It runs the tests again in a mount namespace of their own, whose end takes
// their mounts and loop devices with it.
func TestMain(m *testing.M) {
	const inside = "BERTH_TEST_PRIVATE_MOUNTS"
	if os.Getenv(inside) != "" {
		m.Run()
		return
	}
	again := exec.Command(os.Args[0], os.Args[1:]...) //nolint:noctx // The tests have their own timeout.
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if err := again.Run(); err != nil {
		log.Fatalf("running as root in a private mount namespace: %v", err)
	}
}

func loopsUnder(dir string) (count int) {
	attached, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, entry := range attached {
		if backing, _ := os.ReadFile(entry); strings.HasPrefix(string(backing), dir+"/") {
			count++
		}
	}
	return count
}

func fill(dir string, size int) error {
	defer os.Remove(dir + "/filling")
	return os.WriteFile(dir+"/filling", make([]byte, size), 0o644)
}

// likeAContainer gives the test a /dev without loop devices, and returns a read-only view of the root.
func likeAContainer(t *testing.T) Tools {
	host, err := os.MkdirTemp("", "host") //nolint:usetesting // The test's directory is removed with all that is mounted under it.
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(unix.Unmount(host, unix.MNT_DETACH), os.Remove(host))) })
	must(t, unix.Mount("/", host, "", unix.MS_BIND|unix.MS_REC, ""))
	must(t, unix.Mount("", host, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	must(t, unix.Mount("tmpfs", "/dev", "tmpfs", 0, ""))
	t.Cleanup(func() { must(t, unix.Unmount("/dev", unix.MNT_DETACH)) })
	must(t, unix.Mknod("/dev/null", unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	must(t, unix.Mknod(loopControl, unix.S_IFCHR|0o600, int(unix.Mkdev(10, 237))))
	return Tools{HostRoot: host}
}

func TestAnEnforcedVolumeFromFirstToLast(t *testing.T) {
	root, dir := newRoot(t, "v/.berth", "v/image.new") // a crash has left half an image
	root.tools = likeAContainer(t)
	volume, data, pod := Volume{Name: "v", Size: 32 << 20, Enforced: true}, DataPath(dir, "v", true), t.TempDir()
	check := func(when string) {
		t.Helper()
		must(t, root.Ensure(t.Context(), volume))
		if got, err := os.ReadFile(data + "/notes"); string(got) != "notes" || loopsUnder(dir) != 1 || root.Used(t.Context(), "v") < volume.Size {
			t.Fatalf("%s: read %q, %v, with %d loop devices and %d bytes allocated", when, got, err, loopsUnder(dir), root.Used(t.Context(), "v"))
		}
	}
	must(t, root.tools.Check())
	must(t, root.Ensure(t.Context(), volume))
	must(t, unix.Mount(data, pod, "", unix.MS_BIND, ""))
	writer := exec.CommandContext(t.Context(), "sh", "-c", "printf notes >/proc/self/fd/3/notes")
	mounted, err := os.Open(pod)
	must(t, err)
	writer.ExtraFiles, writer.SysProcAttr = []*os.File{mounted}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
	must(t, errors.Join(writer.Run(), mounted.Close()))
	check("after a crash before the report")
	volume.Made = true
	if err := fill(data, 33<<20); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("writing past the size: %v", err)
	}

	must(t, unix.Unmount(dir+"/v/mount", 0))
	check("unmounted while a pod has it")
	wantError(t, root.Wipe(t.Context(), "v"), "still in use")
	check("after a refused wipe")

	volume.Size, volume.Grow = 128<<20, true
	root.tools.HostRoot = "" // mounts do not propagate to the view
	if err := root.Ensure(t.Context(), volume); err != nil {
		t.Logf("no online growth here: %v", err)
		wantError(t, err, "once its pods have stopped")
	}
	must(t, unix.Unmount(pod, 0))
	check("grown")
	must(t, fill(data, 100<<20))
	volume.Grow = false

	must(t, unix.Unmount(dir+"/v/mount", 0))
	if _, err := os.Stat(data); err == nil {
		t.Fatal("after a restart, a pod could start on the empty mount point")
	}
	check("after a restart")
	must(t, root.Wipe(t.Context(), "v"))
	if left := contents(t, dir); left != nil || loopsUnder(dir) != 0 {
		t.Errorf("left behind: %v and %d loop devices", left, loopsUnder(dir))
	}
}

func TestWipeStopsAtAMountAndTakesAnyMode(t *testing.T) {
	outside := t.TempDir()
	lay(t, outside, "file")
	root, dir := newRoot(t, "v/.berth", "v/data/bound/", "v/data/locked/file")
	must(t, errors.Join(os.Chown(dir+"/v/data/locked", 1000, 1000), os.Chmod(dir+"/v/data/locked", os.ModeSticky)))
	must(t, unix.Mount(outside, dir+"/v/data/bound", "", unix.MS_BIND, ""))
	wantError(t, root.Wipe(t.Context(), "v"), "mounted there")
	must(t, unix.Unmount(dir+"/v/data/bound", 0))
	must(t, root.Wipe(t.Context(), "v"))
	if len(contents(t, outside)) != 1 || contents(t, dir) != nil {
		t.Errorf("outside has %v, and the root %v", contents(t, outside), contents(t, dir))
	}
}

func TestAFullDiskIsStillCleaned(t *testing.T) {
	dir := t.TempDir()
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"))
	defer func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) }()
	root, err := Open(dir, false, Tools{})
	must(t, err)
	defer root.Close()
	must(t, root.Ensure(t.Context(), Volume{Name: "v"}))
	wantError(t, os.WriteFile(dir+"/v/data/big", make([]byte, 2<<20), 0o644), "no space")
	must(t, root.Wipe(t.Context(), "v"))
	if space, err := root.Space(); err != nil || space.Available != space.Total {
		t.Errorf("after the wipe: %+v, %v", space, err)
	}
}
