package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	blockSize = 4096
	// ext4ResizeFS is the ioctl EXT4_IOC_RESIZE_FS.
	ext4ResizeFS = 0x40086610
	// detachTimeout is how long the kernel gets to free a loop device after its last unmount.
	detachTimeout = 2 * time.Second
)

var errInUse = errors.New("the volume's file system is still in use")

// image is an enforced volume. A loop device keeps the lock of the open file that it was given, so an
// image that can be locked is mounted nowhere, in any namespace.
type image struct {
	Volume

	dir   *os.Root
	tools Tools
}

func ensureImage(ctx context.Context, dir *os.Root, v Volume, tools Tools) error {
	i := image{Volume: v, dir: dir, tools: tools}
	if _, err := dir.Lstat(imageFile); errors.Is(err, fs.ErrNotExist) && !v.Made {
		if err := i.format(ctx); err != nil {
			return err
		}
	}
	if err := i.mount(); err != nil {
		return err
	}
	if err := i.inside(func(mount *os.Root) error { return ensureData(mount, v) }); err != nil {
		return err
	}
	file, err := i.open()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := allocate(file, v.Size); err != nil || !v.Grow { // fstrim, too, leaves holes to fill
		return err
	}
	return i.grow(ctx, file)
}

func (i image) open() (*os.File, error) {
	file, err := i.dir.OpenFile(imageFile, os.O_RDWR, 0)
	return file, explainMissing(err)
}

func (i image) inside(do func(mount *os.Root) error) error {
	mount, err := openDir(i.dir, mountDir)
	if err != nil {
		return err
	}
	defer mount.Close()
	return do(mount)
}

func (i image) mounted() (mounted bool, err error) {
	err = i.inside(func(mount *os.Root) error {
		mounted, err = isMountPoint(i.dir, mount)
		return err
	})
	return mounted, err
}

// format gives the image its name only once it is whole, so nothing of that name is ever formatted.
func (i image) format(ctx context.Context) error {
	draft, err := i.dir.OpenFile(draftFile, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer draft.Close()
	if err := errors.Join(lock(draft), allocate(draft, i.Size)); err != nil {
		return err
	}
	if err := i.tools.run(ctx, draft, "mkfs.ext4", "-q", "-F", "-T", "default", "-b", strconv.Itoa(blockSize), "-m", "0", "-E", "nodiscard"); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), unix.Flock(fd(draft), unix.LOCK_UN)); err != nil {
		return err
	}
	return errors.Join(i.dir.Rename(draftFile, imageFile), syncDir(i.dir))
}

func allocate(file *os.File, size int64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd(file), &stat); err != nil || stat.Size >= size && stat.Blocks*512 >= size {
		return err
	}
	if err := unix.Fallocate(fd(file), 0, 0, size); err != nil {
		return fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	return file.Sync()
}

func lock(file *os.File) error {
	err := unix.Flock(fd(file), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errInUse
	}
	return err
}

// atMountPoint calls do with a path to the mount point that goes through no name outside the volume.
func (i image) atMountPoint(do func(target string) error) error {
	dir, err := i.dir.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(fmt.Sprintf("/proc/self/fd/%d/%s", fd(dir), mountDir))
}

func (i image) mount() error {
	if err := i.dir.Mkdir(mountDir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if mounted, err := i.mounted(); mounted || err != nil {
		return err
	}
	file, err := i.open()
	if err != nil {
		return err
	}
	defer file.Close()
	var device *os.File
	if err = lock(file); err == nil {
		device, err = attachLoop(file)
	} else if errors.Is(err, errInUse) { // a pod still has it, and a second device would corrupt it
		device, err = findLoop(file, i.Name)
	}
	if err != nil {
		return err
	}
	defer device.Close()
	if err := i.atMountPoint(func(target string) error { return unix.Mount(device.Name(), target, "ext4", unix.MS_NODEV, "") }); err != nil {
		return fmt.Errorf("mounting the volume's image: %w", err)
	}
	return nil
}

// unmount returns once nothing on the machine has the image, whose open file it locks.
func (i image) unmount(ctx context.Context, file *os.File) error {
	mounted, err := i.mounted()
	if mounted {
		err = i.atMountPoint(func(target string) error { return unix.Unmount(target, unix.UMOUNT_NOFOLLOW) })
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("unmounting the volume's image: %w", err)
	}
	_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, detachTimeout, true, func(context.Context) (bool, error) {
		err = lock(file)
		return !errors.Is(err, errInUse), nil
	})
	return err
}

// releaseImage unmounts a volume's image, if it has one.
func releaseImage(ctx context.Context, dir *os.Root) error {
	i := image{dir: dir}
	file, err := i.open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return i.unmount(ctx, file)
}

func (i image) grow(ctx context.Context, file *os.File) error {
	var mounts int
	err := i.inside(func(mount *os.Root) error {
		t, err := openTree(mount)
		if err != nil {
			return err
		}
		defer t.top.Close()
		if mounts, err = mountCount(t.mount.device, i.tools.HostRoot); err != nil {
			return err
		}
		return i.growOnline(file, t.top)
	})
	if !errors.Is(err, unix.EPERM) {
		return err
	}
	// The kernel resizes a mounted ext4 only for CAP_SYS_RESOURCE, which nested nodes may lack.
	if mounts > 1 {
		return fmt.Errorf("this node cannot grow a volume that is in use, so it grows once its pods have stopped: %w", err)
	}
	if err = i.unmount(ctx, file); err == nil {
		err = errors.Join(i.growOffline(ctx, file), unix.Flock(fd(file), unix.LOCK_UN))
	}
	return errors.Join(err, i.mount())
}

func (i image) growOnline(file, mount *os.File) error {
	device, err := findLoop(file, i.Name)
	if err != nil {
		return err
	}
	defer device.Close()
	if err := unix.IoctlSetInt(fd(device), unix.LOOP_SET_CAPACITY, 0); err != nil {
		return fmt.Errorf("growing the loop device: %w", err)
	}
	blocks := uint64(i.Size / blockSize)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, mount.Fd(), ext4ResizeFS, uintptr(unsafe.Pointer(&blocks))); errno != 0 { //nolint:gosec // The ioctl takes a pointer.
		return fmt.Errorf("growing the file system: %w", errno)
	}
	return nil
}

func (i image) growOffline(ctx context.Context, file *os.File) error {
	const repaired = 1
	err := i.tools.run(ctx, file, "e2fsck", "-f", "-p")
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != repaired) {
		return err
	}
	if err := i.tools.run(ctx, file, "resize2fs"); err != nil {
		return err
	}
	return errors.Join(allocate(file, i.Size), file.Sync())
}
