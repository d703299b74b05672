package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

func mountOf(file *os.File) (mountID, error) {
	var stat unix.Statx_t
	if err := unix.Statx(fd(file), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat); err != nil {
		return mountID{}, fmt.Errorf("finding the mount: %w", err)
	}
	return mountID{device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), mount: stat.Mnt_id}, nil
}

func blockUnit(stat *unix.Statfs_t) int64 { return stat.Frsize }

// attachLoop gives the image a loop device, which the kernel frees by itself once it is neither open
// nor mounted, so that no crash leaks one.
func attachLoop(image *os.File) (*os.File, error) {
	control, err := os.OpenFile(loopControl, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// With direct I/O, pages are cached once and not twice.
	config := unix.LoopConfig{Fd: uint32(fd(image)), Size: blockSize, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	for range 64 { // anyone on the machine may take a free device first
		number, err := unix.IoctlRetInt(fd(control), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("finding a free loop device: %w", err)
		}
		device, err := openLoop(fmt.Sprintf("loop%d", number))
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(fd(device), &config); err == nil {
			return device, nil
		}
		_ = device.Close()
		if !errors.Is(err, unix.EBUSY) {
			return nil, fmt.Errorf("setting up a loop device, which needs Linux 5.8: %w", err)
		}
	}
	return nil, errors.New("every free loop device was taken by someone else first")
}

// openLoop makes the device's node if need be: a container's /dev has only those from before its start.
func openLoop(name string) (*os.File, error) {
	node := "/dev/" + name
	if _, err := os.Stat(node); errors.Is(err, fs.ErrNotExist) {
		numbers, err := os.ReadFile("/sys/block/" + name + "/dev") //nolint:gosec // The kernel gave the name.
		if err != nil {
			return nil, err
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(string(numbers), "%d:%d", &major, &minor); err != nil {
			return nil, fmt.Errorf("reading the numbers of %s: %w", name, err)
		}
		if err := unix.Mknod(node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("making %s: %w", node, err)
		}
	}
	return os.OpenFile(node, os.O_RDWR, 0) //nolint:gosec // As above.
}

// findLoop returns the loop device that a volume's image already has.
func findLoop(image *os.File, volume string) (*os.File, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd(image), &stat); err != nil {
		return nil, err
	}
	attached, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
	if err != nil {
		return nil, err
	}
	for _, entry := range attached {
		backing, _ := os.ReadFile(entry) //nolint:gosec // It is in /sys.
		if !strings.HasSuffix(string(backing), "/"+volume+"/"+imageFile+"\n") {
			continue
		}
		device, err := openLoop(filepath.Base(filepath.Dir(filepath.Dir(entry))))
		if err != nil {
			return nil, err
		}
		if info, err := unix.IoctlLoopGetStatus64(fd(device)); err == nil && info.Device == stat.Dev && info.Inode == stat.Ino {
			return device, nil
		}
		_ = device.Close()
	}
	return nil, errInUse
}

// mountCount counts the mounts of a device under the node's root. The kubelet has one for each pod.
func mountCount(device uint64, hostRoot string) (int, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	count, numbers := 0, fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[2] == numbers && strings.HasPrefix(fields[4], hostRoot+"/") {
			count++
		}
	}
	return count, err
}
