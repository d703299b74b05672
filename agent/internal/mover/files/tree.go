// Package files looks at a workspace's files, and makes them equal to a snapshot.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// Home is the home's name in a [Tree], and in its snapshots.
	Home = "home"

	lostAndFound = "lost+found"
	// maxSingleFlushes is the number of files beyond which it is quicker to flush their whole file system.
	maxSingleFlushes = 128
	parallelFiles    = 4
)

// Tree is a directory whose subdirectories are saved, but for hidden ones. Paths in it are relative, with slashes.
type Tree struct {
	// Dir is absolute, and has no symbolic links.
	Dir string
	// Excluded paths are neither saved nor restored.
	Excluded []string
}

// NewTree takes the excluded paths relative to the home.
func NewTree(dir string, exclude []string) Tree {
	t := Tree{Dir: dir, Excluded: []string{path.Join(Home, lostAndFound)}}
	for _, name := range exclude {
		t.Excluded = append(t.Excluded, path.Join(Home, name))
	}
	return t
}

// Roots returns the names of the directories that are saved.
func (t Tree) Roots() ([]string, error) {
	entries, err := os.ReadDir(t.Dir)
	var roots []string
	for _, entry := range entries {
		if entry.IsDir() && isRoot(entry.Name()) {
			roots = append(roots, entry.Name())
		}
	}
	return roots, err
}

func isRoot(name string) bool { return !strings.HasPrefix(name, ".") && name != lostAndFound }

func (t Tree) abs(name string) string { return t.Dir + "/" + name }

func (t Tree) excludes(name string) bool { return slices.Contains(t.Excluded, name) }

// names returns a directory's entries in order.
func (t Tree) names(dir string) ([]string, error) {
	if dir == "" {
		return t.Roots()
	}
	listing, err := os.OpenFile(t.abs(dir), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	names, err := listing.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// status is what lstat says.
type status struct{ unix.Stat_t }

func (t Tree) lstat(name string) (*status, error) {
	var s status
	if err := unix.Lstat(t.abs(name), &s.Stat_t); err != nil {
		return nil, err
	}
	return &s, nil
}

func (s *status) mode() uint32        { return uint32(s.Mode) } //nolint:unconvert // Its type differs by platform.
func (s *status) is(kind uint32) bool { return s != nil && s.mode()&unix.S_IFMT == kind }
func (s *status) own() bool           { return s.Uid == self || self == 0 }

var self = uint32(os.Geteuid())

// checkAccess tells whether a file can be read, or a directory listed and entered.
func (t Tree) checkAccess(name string, s *status) error {
	need := uint32(unix.R_OK)
	if s.is(unix.S_IFDIR) {
		need |= unix.X_OK
	}
	if s.own() && s.mode()>>6&need == need {
		return nil
	}
	return unix.Access(t.abs(name), need)
}

// Flush writes the files and directories to the disk. Ones that have gone are no failure.
func (t Tree) Flush(names []string) error {
	if len(names) <= maxSingleFlushes {
		var group errgroup.Group
		group.SetLimit(4 * parallelFiles)
		for _, name := range names {
			group.Go(func() error { return t.flushOne(name) })
		}
		if err := group.Wait(); !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	if err := flushFileSystem(t.Dir); err != nil {
		return fmt.Errorf("flushing the volume: %w", err)
	}
	return nil
}

func (t Tree) flushOne(name string) error {
	file, err := os.OpenFile(t.abs(name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if vanished(err) {
		return nil
	}
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	return failure("flush", name, err)
}

// vanished reports whether an entry was removed or replaced since it was listed.
func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// failure quotes the name, which may hold anything, and shortens it so that the cause stays in sight. It passes nil on.
func failure(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	if half := 100; len(name) > 2*half {
		name = name[:half] + "..." + name[len(name)-half:]
	}
	return fmt.Errorf("cannot %s %q: %w", verb, name, err)
}
