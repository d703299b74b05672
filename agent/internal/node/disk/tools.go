package disk

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
)

// Tools runs the node's own e2fsprogs, which suit its kernel. Berth's image has no programs but its own.
type Tools struct {
	// HostRoot is where the node's root directory is mounted. If empty, it is this process's root.
	HostRoot string
}

// Check returns an error if enforced volumes cannot be made here.
func (t Tools) Check() error {
	if _, err := t.find("mkfs.ext4"); err != nil {
		return err
	}
	if _, err := os.Stat(loopControl); err != nil {
		return fmt.Errorf("enforceSize needs loop devices; load the node's loop module and restart its daemon: %w", err)
	}
	return nil
}

const loopControl = "/dev/loop-control"

func (t Tools) find(tool string) (string, error) {
	for _, dir := range []string{"/usr/sbin", "/sbin", "/usr/bin", "/bin", "/usr/local/sbin", "/run/current-system/sw/bin"} {
		// A symlink resolves only once the root has changed.
		if _, err := os.Lstat(path.Join(t.HostRoot, dir, tool)); err == nil {
			return path.Join(dir, tool), nil
		}
	}
	return "", fmt.Errorf("enforceSize needs %s on the node; install e2fsprogs there", tool)
}

// run gives a tool the image as an open file, so no path can be swapped under it. A tool that has
// started is left to finish, since a file system that is half changed helps nobody.
func (t Tools) run(ctx context.Context, image *os.File, tool string, args ...string) error {
	program, err := t.find(tool)
	if err != nil {
		return err
	}
	command := exec.CommandContext(context.WithoutCancel(ctx), program, append(args, "/proc/self/fd/3")...) //nolint:gosec // The tools and their arguments are constants.
	command.ExtraFiles, command.Env, command.Dir = []*os.File{image}, []string{"LC_ALL=C"}, "/"
	command.SysProcAttr = &syscall.SysProcAttr{Chroot: t.HostRoot}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", tool, err, strings.Join(strings.Fields(string(output)), " "))
	}
	return nil
}
