package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth bounds the descriptors that a walk holds, however deep a user's tree is.
	maxDepth  = 128
	batchSize = 1024
)

var errOtherMount = errors.New("something else is mounted there; unmount it")

// tree walks one mount by descriptors, so that it follows no symlink even if files change under it.
type tree struct {
	top   *os.File
	mount mountID
}

// mountID tells mounts apart. Kernels before 5.8 give only the device.
type mountID struct{ device, mount uint64 }

func fd(file *os.File) int { return int(file.Fd()) }

func openTree(dir *os.Root) (tree, error) {
	top, err := dir.Open(".")
	if err != nil {
		return tree{}, err
	}
	mount, err := mountOf(top)
	if err != nil {
		return tree{}, errors.Join(err, top.Close())
	}
	return tree{top, mount}, nil
}

func isMountPoint(parent, dir *os.Root) (bool, error) {
	outer, err := openTree(parent)
	if err != nil {
		return false, err
	}
	defer outer.top.Close()
	inner, err := openTree(dir)
	if err != nil {
		return false, err
	}
	defer inner.top.Close()
	return outer.mount != inner.mount, nil
}

func (t tree) enter(parent *os.File, name string) (*os.File, error) {
	opened, err := unix.Openat(fd(parent), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening %q: %w", name, err)
	}
	dir := os.NewFile(uintptr(opened), name)
	mount, err := mountOf(dir)
	if err == nil && mount != t.mount {
		err = errOtherMount
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("entering %q: %w", name, err), dir.Close())
	}
	return dir, nil
}

// empty removes all of a volume's directory but its marker.
func empty(ctx context.Context, dir *os.Root) error {
	t, err := openTree(dir)
	if err != nil {
		return err
	}
	defer t.top.Close()
	return t.clear(ctx, t.top, 0)
}

func (t tree) clear(ctx context.Context, dir *os.File, depth int) error {
	for ctx.Err() == nil {
		// Removal may reorder a directory, so each batch is read from its start.
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
		names, err := dir.Readdirnames(batchSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return depth == 0 && name == volumeMarker })
		if len(names) == 0 {
			return nil
		}
		for _, name := range names {
			if err := t.remove(ctx, dir, name, depth); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
	}
	return ctx.Err()
}

func (t tree) remove(ctx context.Context, parent *os.File, name string, depth int) error {
	refusal := unix.Unlinkat(fd(parent), name, 0)
	if refusal == nil {
		return nil
	}
	dir, err := t.enter(parent, name)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return fmt.Errorf("removing %q: %w", name, refusal)
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if depth == maxDepth { // the top's next batch takes it from there
		return unix.Renameat(fd(parent), name, fd(t.top), rand.Text())
	}
	if err := t.clear(ctx, dir, depth+1); err != nil {
		return err
	}
	if err := unix.Unlinkat(fd(parent), name, unix.AT_REMOVEDIR); err != nil {
		return fmt.Errorf("removing %q: %w", name, err)
	}
	return nil
}

// Used returns the bytes that a volume takes on the root's file system. What cannot be read counts as
// nothing, which errs towards less room.
func (r *Root) Used(ctx context.Context, name string) int64 {
	dir, err := r.openVolume(name)
	if err != nil {
		return 0
	}
	defer dir.Close()
	t, err := openTree(dir)
	if err != nil {
		return 0
	}
	defer t.top.Close()
	return t.used(ctx, t.top, 0)
}

func (t tree) used(ctx context.Context, dir *os.File, depth int) (total int64) {
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(batchSize)
		if err != nil {
			break
		}
		for _, name := range names {
			var stat unix.Stat_t
			if unix.Fstatat(fd(dir), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
				total += stat.Blocks * 512 / max(1, int64(stat.Nlink))
			} else if child, err := t.enter(dir, name); err == nil {
				if total += stat.Blocks * 512; depth < maxDepth {
					total += t.used(ctx, child, depth+1)
				}
				_ = child.Close()
			}
		}
	}
	return total
}

// Space describes a root's file system, in bytes.
type Space struct {
	FileSystem       string
	Total, Available int64
}

// Space measures the root's file system. It fails if that cannot be written.
func (r *Root) Space() (Space, error) {
	t, err := openTree(r.dir)
	if err != nil {
		return Space{}, err
	}
	defer t.top.Close()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd(t.top), &stat); err != nil {
		return Space{}, fmt.Errorf("measuring the file system: %w", err)
	}
	if err := unix.Faccessat(fd(t.top), ".", unix.W_OK, 0); err != nil {
		return Space{}, fmt.Errorf("the directory cannot be written: %w", err)
	}
	unit := blockUnit(&stat)
	return Space{FileSystem: fmt.Sprintf("%x", t.mount.device), Total: int64(stat.Blocks) * unit, Available: int64(stat.Bavail) * unit}, nil
}
