package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/agent/internal/mover/repository"
)

// Apply changes the tree, with the files that [Plan.Stage] put in dir, and flushes it. It needs no store.
// If it is interrupted, a plan without have finishes the work.
func (p *Plan) Apply(dir string) error {
	for _, name := range p.unlock {
		p.tree.unlock(name)
	}
	for _, name := range p.remove {
		if err := p.tree.removeAll(name); err != nil {
			return err
		}
	}
	for _, e := range p.create {
		if err := p.tree.create(e, dir); err != nil {
			return failure("create", e.name, err)
		}
	}
	changed := append(slices.Clone(p.unlock), ".")
	for _, e := range p.settle {
		if err := p.tree.settle(e); err != nil {
			return failure("set the mode and times of", e.name, err)
		}
		if e.node.Type == repository.File || e.node.Type == repository.Dir {
			changed = append(changed, e.name)
		}
	}
	slices.Sort(changed)
	return p.tree.Flush(slices.Compact(changed))
}

// unlock lets the owner change a directory. If that fails and matters, the change says so.
func (t Tree) unlock(dir string) {
	if stat, err := t.lstat(dir); err == nil && stat.is(unix.S_IFDIR) && stat.mode()&0o700 != 0o700 {
		_ = unix.Chmod(t.abs(dir), stat.mode()&^unix.S_IFMT|0o700)
	}
}

func (t Tree) removeAll(name string) error {
	err := os.Remove(t.abs(name))
	if !errors.Is(err, fs.ErrExist) { // which stands for "not empty" too
		return failure("remove", name, err)
	}
	t.unlock(name)
	children, err := t.names(name)
	if err != nil {
		return failure("remove", name, err)
	}
	for _, child := range children {
		if err := t.removeAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	return failure("remove", name, os.Remove(t.abs(name)))
}

func (t Tree) create(e entry, staging string) error {
	switch at := t.abs(e.name); {
	case e.linkTo != "":
		return unix.Linkat(unix.AT_FDCWD, t.abs(e.linkTo), unix.AT_FDCWD, at, 0)
	case e.node.Type == repository.Dir:
		return unix.Mkdir(at, 0o700)
	case e.node.Type == repository.Symlink:
		return unix.Symlink(e.node.Target, at)
	case e.node.Type == repository.FIFO:
		return unix.Mkfifo(at, 0o600)
	default:
		return unix.Rename(staging+"/"+stagedName(e), at)
	}
}

func (t Tree) settle(e entry) error {
	at := t.abs(e.name)
	stat, err := t.lstat(e.name)
	if err != nil {
		return err
	}
	// The kubelet makes the directories that it mounts as root, and they stay as they are.
	if e.node.Type == repository.Dir && !stat.own() {
		return nil
	}
	// Only root can give a file away, and others only to a group that they are in.
	if stat.Uid != e.node.UID && self == 0 {
		_ = unix.Lchown(at, int(e.node.UID), -1)
	}
	if stat.Gid != e.node.GID {
		_ = unix.Lchown(at, -1, int(e.node.GID))
	}
	if e.node.Type != repository.Symlink {
		if err := setAttributes(at, e.node.Attributes); err != nil {
			return err
		}
		if err := unix.Chmod(at, permissions(e.node.Mode)); err != nil {
			return err
		}
	}
	when, err := unix.TimeToTimespec(e.node.ModTime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, at, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
}

func permissions(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for i, special := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if mode&special != 0 {
			bits |= unix.S_ISVTX << i
		}
	}
	return bits
}

// portable is false for attributes that belong to the node, such as a SELinux label.
func portable(attribute string) bool {
	return strings.HasPrefix(attribute, "user.") || strings.HasPrefix(attribute, "system.posix_acl_")
}

// setAttributes may change the mode. It does nothing on a file system without extended attributes.
func setAttributes(at string, want []repository.Attribute) error {
	var present []string
	if size, err := unix.Llistxattr(at, nil); err == nil && size > 0 {
		list := make([]byte, size)
		if size, err = unix.Llistxattr(at, list); err != nil {
			return err
		}
		present = slices.DeleteFunc(strings.Split(string(list[:size]), "\x00"), func(name string) bool { return !portable(name) })
	}
	for _, name := range present {
		if err := errors.Join(unix.Chmod(at, 0o700), unix.Lremovexattr(at, name)); err != nil {
			return err
		}
	}
	// An ACL sets the mode, and could take away the right to write the others, so it goes last.
	byName := func(a, b repository.Attribute) int { return strings.Compare(b.Name, a.Name) }
	for _, attribute := range slices.SortedFunc(slices.Values(want), byName) {
		if strings.HasPrefix(attribute.Name, "user.") {
			_ = unix.Chmod(at, 0o700) // if this fails and matters, so does the next
		}
		if !portable(attribute.Name) {
			continue
		}
		if err := unix.Lsetxattr(at, attribute.Name, attribute.Value, 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
			return err
		}
	}
	return nil
}
