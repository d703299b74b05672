package repository

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

// Type is what a node is. Others than these, such as devices, are left out when a snapshot is loaded.
type Type string

const (
	File    Type = "file"
	Dir     Type = "dir"
	Symlink Type = "symlink"
	FIFO    Type = "fifo"
)

// Node is an entry of a snapshot. Snapshots share nodes, so do not change one.
type Node struct {
	Name       string      `json:"name"`
	Type       Type        `json:"type"`
	Mode       fs.FileMode `json:"mode"`
	ModTime    time.Time   `json:"mtime"`
	UID        uint32      `json:"uid"`
	GID        uint32      `json:"gid"`
	Attributes []Attribute `json:"extended_attributes"`
	// Inode and Links are as they were where the snapshot was taken.
	Inode uint64 `json:"inode"`
	Links uint64 `json:"links"`

	Target  string `json:"linktarget"`
	Content []ID   `json:"content"`
	Subtree *ID    `json:"subtree"`
	// Children are sorted by name.
	Children []*Node `json:"-"`
}

// Attribute is an extended attribute.
type Attribute struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

func (n *Node) search(name string) (int, bool) {
	return slices.BinarySearchFunc(n.Children, name, func(child *Node, name string) int { return strings.Compare(child.Name, name) })
}

// Child returns the entry with the name, or nil. A nil node has none.
func (n *Node) Child(name string) *Node {
	if n == nil {
		return nil
	}
	if i, found := n.search(name); found {
		return n.Children[i]
	}
	return nil
}

// Graft returns the tree with what is at the path taken from another, as are any directories that it lacks on
// the way there. It returns nil if the other has nothing at the path.
func (n *Node) Graft(other *Node, path []string) *Node {
	if other == nil || len(path) == 0 {
		return other
	}
	child := n.Child(path[0]).Graft(other.Child(path[0]), path[1:])
	if child == nil {
		return nil
	}
	parent := *other
	parent.Children = nil
	if n != nil && n.Type == Dir {
		parent = *n
	}
	i, found := parent.search(child.Name)
	rest := parent.Children[i:]
	if found {
		rest = rest[1:]
	}
	parent.Children, parent.Subtree = slices.Concat(parent.Children[:i], []*Node{child}, rest), nil
	return &parent
}

// Load returns the root of a snapshot, with all that is below it.
func (r *Repository) Load(ctx context.Context, snapshot store.SnapshotID) (*Node, error) {
	var id ID
	if err := id.UnmarshalText([]byte(snapshot)); err != nil {
		return nil, store.ErrInvalid.Errorf("%q is not a snapshot's id", snapshot)
	}
	document, err := r.document(ctx, "snapshots", id)
	if err != nil {
		return nil, err
	}
	var header struct{ Tree ID }
	if err := json.Unmarshal(document, &header); err != nil {
		return nil, damaged("snapshot", id, err)
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	root := &Node{Type: Dir, Subtree: &header.Tree}
	for level := []*Node{root}; len(level) > 0; {
		if level, err = r.expand(ctx, level); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// expand gives the directories their children, and returns the directories among those.
func (r *Repository) expand(ctx context.Context, dirs []*Node) ([]*Node, error) {
	var distinct, missing []ID
	seen := map[ID]bool{}
	for _, dir := range dirs {
		if id := *dir.Subtree; !seen[id] {
			seen[id], distinct = true, append(distinct, id)
			if _, known := r.trees[id]; !known {
				missing = append(missing, id)
			}
		}
	}
	var mu sync.Mutex
	err := r.Fetch(ctx, missing, func(id ID, data []byte) error {
		nodes, err := parseTree(data)
		if err != nil {
			return damaged("directory", id, err)
		}
		mu.Lock()
		defer mu.Unlock()
		r.trees[id] = nodes
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		dir.Children = r.trees[*dir.Subtree]
	}
	var below []*Node
	for _, id := range distinct {
		for _, child := range r.trees[id] {
			if child.Type == Dir {
				below = append(below, child)
			}
		}
	}
	return below, nil
}

// parseTree refuses any name that could lead out of its directory, or stand for two entries.
func parseTree(data []byte) ([]*Node, error) {
	var tree struct {
		Nodes []struct {
			Node
			RawTarget []byte `json:"linktarget_raw"`
		}
	}
	if err := json.Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	nodes := make([]*Node, 0, len(tree.Nodes))
	previous := ""
	for i := range tree.Nodes {
		node := &tree.Nodes[i].Node
		name, err := strconv.Unquote(`"` + node.Name + `"`)
		if err != nil || name <= previous || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
			return nil, fmt.Errorf("the name %q is invalid or out of order", node.Name)
		}
		node.Name, previous = name, name
		if raw := tree.Nodes[i].RawTarget; raw != nil {
			node.Target = string(raw)
		}
		if node.Type == Dir && node.Subtree == nil {
			return nil, fmt.Errorf("%q has no listing", name)
		}
		if slices.Contains([]Type{File, Dir, Symlink, FIFO}, node.Type) {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}
