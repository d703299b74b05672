package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	scratchFolder = "tmp"
	// scratchLifetime is far longer than any upload, so that a process that is ending keeps its own.
	scratchLifetime = time.Hour
	swapLock        = "swap.lock"
)

// Dir is a Backend in a directory.
type Dir struct{ root string }

// NewDir makes the directory if need be, and clears away what killed processes left in it.
func NewDir(root string) (*Dir, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	if err := makeDir(d.Scratch()); err != nil {
		return nil, fmt.Errorf("the store cannot write to %s: %w", root, err)
	}
	left, err := os.ReadDir(d.Scratch())
	for _, entry := range left {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > scratchLifetime {
			_ = os.RemoveAll(filepath.Join(d.Scratch(), entry.Name())) // it only takes up room
		}
	}
	return d, err
}

func (d *Dir) String() string { return "the directory " + d.root }

func (d *Dir) Scratch() string { return d.path(scratchFolder) }

func (d *Dir) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d *Dir) Stat(_ context.Context, name string) (Info, error) {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return Info{}, err
	}
	return Info{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (d *Dir) List(_ context.Context, folder string) (found []Info, err error) {
	err = fs.WalkDir(os.DirFS(d.root), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				found = append(found, Info{Name: name, Size: info.Size(), Modified: info.ModTime()})
			}
		}
		return ignoreMissing(err)
	})
	return found, err
}

func (d *Dir) Open(_ context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && offset > 0 && offset >= info.Size() {
		err = ErrRange
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	if rest := info.Size() - offset; length == 0 || length > rest {
		length = rest
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, length, nil
}

func (d *Dir) Put(_ context.Context, name string, content io.Reader, size int64) error {
	return d.write(name, content, size, os.Rename)
}

// write fills a temporary file, and has publish give it its name.
func (d *Dir) write(name string, content io.Reader, size int64, publish func(from, to string) error) (err error) {
	defer func() {
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			err = ErrFull
		}
	}()
	file, err := os.CreateTemp(d.Scratch(), "put-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if _, err = io.CopyN(file, content, size); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	target := d.path(name)
	if err := makeDir(filepath.Dir(target)); err != nil {
		return err
	}
	if err := publish(file.Name(), target); err != nil {
		return err
	}
	return syncDir(filepath.Dir(target))
}

func (d *Dir) Remove(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); err != nil {
		return ignoreMissing(err)
	}
	// A prune relies on the order of its removals.
	return syncDir(filepath.Dir(d.path(name)))
}

func (d *Dir) RemoveAll(_ context.Context, folder string) error {
	if err := os.RemoveAll(d.path(folder)); err != nil {
		return err
	}
	return ignoreMissing(syncDir(filepath.Dir(d.path(folder))))
}

func (d *Dir) Load(_ context.Context, name string) ([]byte, Version, error) {
	content, err := os.ReadFile(d.path(name))
	if err != nil {
		return nil, "", err
	}
	return content, versionOf(content), nil
}

func (d *Dir) Swap(ctx context.Context, name string, content []byte, version Version) (Version, error) {
	return versionOf(content), d.write(name, bytes.NewReader(content), int64(len(content)), func(from, to string) error {
		lock, err := os.OpenFile(d.path(swapLock), os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return err
		}
		defer lock.Close()
		if err := lockFile(lock); err != nil {
			return fmt.Errorf("locking %s: %w", lock.Name(), err)
		}
		_, present, err := d.Load(ctx, name)
		if ignoreMissing(err) != nil {
			return err
		}
		if present != version {
			return ErrChanged
		}
		return os.Rename(from, to)
	})
}

func versionOf(content []byte) Version { return Version(fmt.Sprintf("%x", sha256.Sum256(content))) }

// makeDir is a MkdirAll that survives a power cut.
func makeDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path) //nolint:gosec // It is below the store's directory.
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
