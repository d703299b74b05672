package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Node is a value of a manifest: a map if Fields is not nil, a list if Items is not nil, and else a
// scalar. Its methods take a nil Node as null.
type Node struct {
	// Line is where the value starts or, in a map, where its key stands.
	Line   int
	Fields map[string]*Node
	Items  []*Node
	// Scalar is nil, a bool, a string or a json.Number.
	Scalar any
}

// From returns the Node for a value that encodes as JSON.
func From[T any](value T) (*Node, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}
	return fromPlain(plain), nil
}

func fromPlain(plain any) *Node {
	switch plain := plain.(type) {
	case map[string]any:
		node := &Node{Fields: make(map[string]*Node, len(plain))}
		for key, value := range plain {
			node.Fields[key] = fromPlain(value)
		}
		return node
	case []any:
		node := &Node{Items: make([]*Node, len(plain))}
		for i, item := range plain {
			node.Items[i] = fromPlain(item)
		}
		return node
	}
	return &Node{Scalar: plain}
}

// Plain returns the value as encoding/json would decode it, with numbers as json.Number.
func (n *Node) Plain() any {
	switch {
	case n == nil:
		return nil
	case n.Fields != nil:
		fields := make(map[string]any, len(n.Fields))
		for key, value := range n.Fields {
			fields[key] = value.Plain()
		}
		return fields
	case n.Items != nil:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Plain()
		}
		return items
	}
	return n.Scalar
}

// IsNull reports whether the value is null or absent.
func (n *Node) IsNull() bool { return n == nil || n.Fields == nil && n.Items == nil && n.Scalar == nil }

// Get follows keys through nested maps, and returns nil if one is absent.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		n = n.Fields[key]
	}
	return n
}

// Text returns the value if it is a string, and else "".
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	text, _ := n.Scalar.(string)
	return text
}

// Keys returns a map's keys, sorted.
func (n *Node) Keys() []string {
	if n == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.Fields))
}

// List returns a list's items.
func (n *Node) List() []*Node {
	if n == nil {
		return nil
	}
	return n.Items
}

// Set stores a value under a key, making a map of n if it is none.
func (n *Node) Set(key string, value *Node) {
	if n.Fields == nil {
		*n = Node{Line: n.Line, Fields: map[string]*Node{}}
	}
	n.Fields[key] = value
}

// Ensure returns the value under a key, adding a null one if there is none.
func (n *Node) Ensure(key string) *Node {
	if n.Get(key) == nil {
		n.Set(key, &Node{Line: n.Line})
	}
	return n.Fields[key]
}

// Delete removes keys from a map.
func (n *Node) Delete(keys ...string) {
	if n == nil {
		return
	}
	for _, key := range keys {
		delete(n.Fields, key)
	}
}
