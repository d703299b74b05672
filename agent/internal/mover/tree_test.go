package mover

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// listing describes each entry below a workspace's directory, in all that must survive.
func listing(t tester, dir string) map[string]string {
	t.Helper()
	entries, firstNames := map[string]string{}, map[uint64]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		if err != nil || path == dir {
			return err
		}
		if name == stateDirectory {
			return filepath.SkipDir
		}
		text := fmt.Sprintf("%v %s", info.Mode(), info.ModTime().UTC())
		if inode := info.Sys().(*syscall.Stat_t).Ino; firstNames[inode] != "" {
			text += " same as " + firstNames[inode]
		} else {
			firstNames[inode] = name
		}
		note := make([]byte, 64)
		if size, err := unix.Lgetxattr(path, "user.note", note); err == nil {
			text += fmt.Sprintf(" note %q", note[:size])
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		entries[name] = fmt.Sprintf("%s %d %.8x %q", text, len(content), sha256.Sum256(content), target)
		return err
	}))
	return entries
}

func wantListing(t tester, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, listing(t, dir)); diff != "" {
		t.Fatalf("the files differ (-want +got):\n%s", diff)
	}
}

func wantEqual[T any](t tester, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func removeTree(t tester, dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	must(t, os.RemoveAll(dir))
}

func noise(seed uint64, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data)
	return string(data)
}

func (s *site) write(name, content string) {
	s.t.Helper()
	must(s.t, errors.Join(os.MkdirAll(filepath.Dir(s.path(name)), 0o755), os.WriteFile(s.path(name), []byte(content), 0o644)))
}

func (s *site) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(s.path(name))
	must(s.t, err)
	return string(content)
}

func (s *site) names() (names []string) {
	must(s.t, filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
		name, below := strings.CutPrefix(path, s.Dir+"/")
		if name == stateDirectory {
			return filepath.SkipDir
		}
		if below {
			names = append(names, name)
		}
		return err
	}))
	slices.Sort(names)
	return names
}

func (s *site) stat(name string) *syscall.Stat_t {
	info, err := os.Lstat(s.path(name))
	must(s.t, err)
	return info.Sys().(*syscall.Stat_t)
}

// writeAt appends if the offset is negative.
func writeAt(path, content string, offset int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && offset < 0 {
		offset = info.Size()
	}
	_, err = file.WriteAt([]byte(content), offset)
	return errors.Join(err, file.Close())
}

// editUnseen changes a file's first byte, and keeps its size and mtime.
func editUnseen(path string) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return errors.Join(writeAt(path, string([]byte{content[0] + 1}), 0), os.Chtimes(path, info.ModTime(), info.ModTime()))
}
