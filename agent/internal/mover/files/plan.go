package files

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/agent/internal/mover/repository"
)

// Plan is what must change for a tree to equal a snapshot. No file's content is ever changed in place, so its
// other names are safe, and none is kept for its size and time alone.
type Plan struct {
	// Bytes is the size of the files that must be written.
	Bytes int64

	tree Tree
	repo *repository.Repository
	have *repository.Node

	// These are carried out in this order.
	unlock []string
	remove []string
	create []entry
	settle []entry

	// first has the first name of each hard-linked file of the snapshot, and taken the inodes here that are spoken for.
	first map[identity]firstName
	taken map[uint64]bool
}

type entry struct {
	name string
	node *repository.Node
	// linkTo is an earlier name of the same file.
	linkTo string
}

// identity is equal for the names of one file. The inode is not enough: a file may change, or its inode be used
// again, while a snapshot is taken.
type identity [sha256.Size]byte

func identify(n *repository.Node) identity {
	return sha256.Sum256(fmt.Appendf(nil, "%d %d %d %q %v", n.Inode, n.Mode, n.ModTime.UnixNano(), n.Target, n.Content))
}

type firstName struct {
	name string
	// kept is nil if the file is made anew.
	kept *status
}

// Plan only reads. have is the snapshot that the files are known to equal. If it is nil, they are hashed.
func (t Tree) Plan(ctx context.Context, repo *repository.Repository, want, have *repository.Node) (*Plan, error) {
	p := &Plan{tree: t, repo: repo, have: have, first: map[identity]firstName{}, taken: map[uint64]bool{}}
	roots, err := t.Roots()
	if err != nil {
		return nil, err
	}
	for _, root := range want.Children {
		if root.Type != repository.Dir || !isRoot(root.Name) {
			return nil, fmt.Errorf("the snapshot is not of a workspace's directory, since it has %q at its top", root.Name)
		}
		if _, err := p.entry(ctx, root.Name, root, have.Child(root.Name), slices.Contains(roots, root.Name)); err != nil {
			return nil, err
		}
	}
	// A root may be mounted somewhere, so it is emptied and not removed.
	for _, root := range roots {
		if want.Child(root) != nil {
			continue
		}
		if changed, err := p.children(ctx, root, &repository.Node{}, nil, true); err != nil {
			return nil, err
		} else if changed {
			p.unlock = append(p.unlock, root)
		}
	}
	return p, nil
}

// children reports whether any entry of the directory comes or goes.
func (p *Plan) children(ctx context.Context, dir string, want, have *repository.Node, exists bool) (changed bool, err error) {
	var present []string
	if exists {
		if present, err = p.tree.names(dir); err != nil {
			return false, failure("read", dir, err)
		}
	}
	for _, base := range present {
		if want.Child(base) != nil {
			continue
		}
		if name := path.Join(dir, base); !p.tree.excludes(name) {
			p.remove, changed = append(p.remove, name), true
		}
	}
	for _, child := range want.Children {
		name := path.Join(dir, child.Name)
		if p.tree.excludes(name) {
			continue
		}
		_, found := slices.BinarySearch(present, child.Name)
		made, err := p.entry(ctx, name, child, have.Child(child.Name), found)
		if err != nil {
			return false, err
		}
		changed = changed || made
	}
	return changed, ctx.Err()
}

// entry reports whether the entry is made anew.
func (p *Plan) entry(ctx context.Context, name string, want, have *repository.Node, exists bool) (made bool, err error) {
	var stat *status
	if exists {
		if stat, err = p.tree.lstat(name); err != nil {
			return false, failure("read", name, err)
		}
	}
	if want.Type == repository.Dir {
		return p.directory(ctx, entry{name: name, node: want}, have, stat)
	}
	return p.leaf(ctx, entry{name: name, node: want}, have, stat)
}

func (p *Plan) directory(ctx context.Context, e entry, have *repository.Node, stat *status) (made bool, err error) {
	keep := stat.is(unix.S_IFDIR) && p.tree.checkAccess(e.name, stat) == nil
	if !keep {
		p.replace(e, stat)
	}
	changed, err := p.children(ctx, e.name, e.node, have, keep)
	if keep && changed {
		p.unlock = append(p.unlock, e.name)
	}
	if !keep || changed || !sameMetadata(stat, e.node, have) {
		p.settle = append(p.settle, e)
	}
	return !keep, err
}

func (p *Plan) leaf(ctx context.Context, e entry, have *repository.Node, stat *status) (made bool, err error) {
	var id identity
	if e.node.Links > 1 {
		id = identify(e.node)
	}
	if first, found := p.first[id]; found {
		if first.kept != nil && stat != nil && first.kept.Ino == stat.Ino {
			return false, nil
		}
		e.linkTo = first.name
		p.replace(e, stat)
		return true, nil
	}

	size, err := p.size(e.node)
	if err != nil {
		return false, err
	}
	settled := stat != nil && sameMetadata(stat, e.node, have)
	keep := stat != nil && !p.taken[stat.Ino] && (settled || stat.own()) && p.sameContent(ctx, e, have, stat, size)
	if !keep {
		p.replace(e, stat)
		p.Bytes += size
		stat, settled = nil, false
	} else if stat.Nlink > 1 {
		p.taken[stat.Ino] = true
	}
	if !settled {
		p.settle = append(p.settle, e)
	}
	if e.node.Links > 1 {
		p.first[id] = firstName{name: e.name, kept: stat}
	}
	return !keep, nil
}

func (p *Plan) replace(e entry, present *status) {
	if present != nil {
		p.remove = append(p.remove, e.name)
	}
	p.create = append(p.create, e)
}

func (p *Plan) size(file *repository.Node) (size int64, err error) {
	for _, blob := range file.Content {
		length, err := p.repo.Length(blob)
		if err != nil {
			return 0, err
		}
		size += length
	}
	return size, nil
}

func sameMetadata(stat *status, want, have *repository.Node) bool {
	seconds, nanoseconds := stat.Mtim.Unix()
	return have != nil && have.UID == want.UID && have.GID == want.GID && reflect.DeepEqual(have.Attributes, want.Attributes) &&
		stat.mode()&^unix.S_IFMT == permissions(want.Mode) && seconds == want.ModTime.Unix() && nanoseconds == int64(want.ModTime.Nanosecond())
}

func (p *Plan) sameContent(ctx context.Context, e entry, have *repository.Node, stat *status, size int64) bool {
	switch {
	case e.node.Type == repository.FIFO:
		return stat.is(unix.S_IFIFO)
	case e.node.Type == repository.Symlink:
		target, err := os.Readlink(p.tree.abs(e.name))
		return err == nil && target == e.node.Target
	case !stat.is(unix.S_IFREG) || stat.Size != size:
		return false
	case have != nil && have.Type == repository.File:
		return slices.Equal(have.Content, e.node.Content)
	}
	var buffer []byte
	for blob, at := range p.pieces(p.tree.abs(e.name), e.node) {
		if ctx.Err() != nil || !at.read(blob, &buffer) {
			return false
		}
	}
	return true
}
