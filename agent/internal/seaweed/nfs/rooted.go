package nfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5"
)

// rooted is a directory as go-nfs wants it. No name or symbolic link leads out of it, which billy's own
// do not promise while clients change the tree.
type rooted struct {
	root     *os.Root
	readOnly bool
}

var (
	_ billy.Filesystem = (*rooted)(nil)
	_ billy.Change     = (*rooted)(nil)
)

func relative(name string) string { return "./" + strings.TrimPrefix(name, "/") }

func (r *rooted) Capabilities() billy.Capability {
	if r.readOnly {
		return billy.ReadCapability | billy.SeekCapability
	}
	return billy.DefaultCapabilities
}

// change makes a change to one file, unless the export is read-only.
func (r *rooted) change(name string, change func(name string) error) error {
	if r.readOnly {
		return billy.ErrReadOnly
	}
	return change(relative(name))
}

type file struct{ *os.File }

func (file) Lock() error   { return errors.ErrUnsupported }
func (file) Unlock() error { return errors.ErrUnsupported }

func (r *rooted) OpenFile(name string, flag int, mode fs.FileMode) (billy.File, error) {
	if r.readOnly && flag != os.O_RDONLY {
		return nil, billy.ErrReadOnly
	}
	opened, err := r.root.OpenFile(relative(name), flag, mode.Perm())
	if err != nil {
		return nil, err
	}
	return file{opened}, nil
}

func (r *rooted) Open(name string) (billy.File, error) { return r.OpenFile(name, os.O_RDONLY, 0) }

func (r *rooted) Create(name string) (billy.File, error) {
	return r.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (r *rooted) Stat(name string) (fs.FileInfo, error)  { return r.root.Stat(relative(name)) }
func (r *rooted) Lstat(name string) (fs.FileInfo, error) { return r.root.Lstat(relative(name)) }
func (r *rooted) Readlink(name string) (string, error)   { return r.root.Readlink(relative(name)) }

func (r *rooted) ReadDir(name string) ([]fs.FileInfo, error) {
	directory, err := r.root.Open(relative(name))
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	return directory.Readdir(0)
}

func (r *rooted) Remove(name string) error { return r.change(name, r.root.Remove) }

func (r *rooted) Rename(from, to string) error {
	return r.change(from, func(from string) error { return r.root.Rename(from, relative(to)) })
}

func (r *rooted) MkdirAll(name string, mode fs.FileMode) error {
	return r.change(name, func(name string) error { return r.root.MkdirAll(name, mode.Perm()) })
}

func (r *rooted) Symlink(target, name string) error {
	return r.change(name, func(name string) error { return r.root.Symlink(target, name) })
}

func (r *rooted) Chmod(name string, mode fs.FileMode) error {
	return r.change(name, func(name string) error { return r.root.Chmod(name, mode) })
}

func (r *rooted) Lchown(name string, uid, gid int) error {
	return r.change(name, func(name string) error { return r.root.Lchown(name, uid, gid) })
}

func (r *rooted) Chown(name string, uid, gid int) error {
	return r.change(name, func(name string) error { return r.root.Chown(name, uid, gid) })
}

func (r *rooted) Chtimes(name string, accessed, modified time.Time) error {
	return r.change(name, func(name string) error { return r.root.Chtimes(name, accessed, modified) })
}

func (*rooted) Join(parts ...string) string                 { return path.Join(parts...) }
func (*rooted) Root() string                                { return "/" }
func (*rooted) TempFile(string, string) (billy.File, error) { return nil, billy.ErrNotSupported }
func (*rooted) Chroot(string) (billy.Filesystem, error)     { return nil, billy.ErrNotSupported }
