package home

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// batch is how many entries of a directory are held in memory at once.
const batch = 256

// EraseMain is the program of the clean-up Job. It empties the directory named --id in --dir, which is
// where the Job has that workspace's part of the claim mounted.
func EraseMain(args []string) {
	flags := flag.NewFlagSet("erase", flag.ExitOnError)
	dir := flags.String("dir", "", "the directory that holds the home (required)")
	id := flags.String("id", "", "the workspace's id, which is the name of its directory (required)")
	_ = flags.Parse(args) // exits on an error
	if err := erase(*dir, *id); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// checkID refuses an id that, as part of a path, could stand for anything but one directory.
func checkID(id string) error {
	if len(validation.IsDNS1123Subdomain(id)) > 0 {
		return fmt.Errorf("%q is not a workspace's id", id)
	}
	return nil
}

// erase removes all that it can, and returns the first failure. It follows no link.
func erase(dir, id string) error {
	if err := checkID(id); err != nil {
		return err
	}
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("opening the directory of homes: %w", err)
	}
	defer parent.Close()
	// A missing directory is a failure too: it is a mount point, so the files would be somewhere else.
	info, err := parent.Lstat(id)
	if err != nil {
		return fmt.Errorf("finding the home: %w", err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%q is not a directory", id)
	}
	return empty(parent, id, 0)
}

// empty removes what is in the directory name, which lies depth levels below the workspace's own.
func empty(parent *os.Root, name string, depth int) error {
	_ = parent.Chmod(name, 0o700|modeOf(parent, name)) // only its owner may, and others may not need to
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return failure(parent, name, err)
	}
	defer dir.Close()
	// Some file systems skip entries of a directory that shrinks while it is read.
	for {
		var first error
		removed := false
		err := eachEntry(dir, func(entry fs.DirEntry) bool {
			gone, err := remove(dir, entry, depth+1)
			first, removed = cmp.Or(first, err), removed || gone
			return true
		})
		if err != nil {
			return failure(parent, name, err)
		}
		if first != nil || !removed {
			return first
		}
	}
}

func remove(dir *os.Root, entry fs.DirEntry, depth int) (gone bool, err error) {
	name := entry.Name()
	if entry.IsDir() && dir.Remove(name) == nil {
		return true, nil
	}
	if entry.IsDir() {
		if err := empty(dir, name, depth); err != nil {
			return false, err
		}
	}
	err = dir.Remove(name)
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return true, nil
	case depth == 1 && entry.IsDir() && errors.Is(err, fs.ErrPermission):
		return false, nil // the kubelet made it and its parent as root; it is empty now
	default:
		return false, failure(dir, name, err)
	}
}

func modeOf(dir *os.Root, name string) fs.FileMode {
	info, err := dir.Lstat(name)
	if err != nil {
		return 0
	}
	return info.Mode()
}

// failure quotes the path, since a file's name may hold anything.
func failure(dir *os.Root, name string, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot remove %q: %w", strings.TrimSuffix(dir.Name(), "/")+"/"+name, err)
}

// eachEntry visits a directory's entries, in bounded memory, until visit returns false.
func eachEntry(dir *os.Root, visit func(fs.DirEntry) bool) error {
	listing, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer listing.Close()
	for {
		entries, err := listing.ReadDir(batch)
		for _, entry := range entries {
			if !visit(entry) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
