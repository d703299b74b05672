package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	tagString = "!!str"
	tagFloat  = "!!float"
)

func (r *Reader) expandAll(parsed []*yaml.Node, fault *Error) ([]*Node, *Error) {
	if fault != nil {
		return nil, fault
	}
	var documents []*Node
	for _, source := range parsed {
		document, fault := r.expand(source, 0)
		if fault != nil {
			return nil, fault
		}
		if !document.IsNull() {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// expand copies a parsed value with its aliases and merge keys resolved. An alias inside its own
// anchor ends at the depth limit.
func (r *Reader) expand(source *yaml.Node, depth int) (*Node, *Error) {
	node := &Node{Line: source.Line}
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	if err := r.spend(source, depth); err != nil {
		return nil, &Error{Line: node.Line, Err: err}
	}
	switch source.Kind {
	case yaml.MappingNode:
		node.Fields = make(map[string]*Node, len(source.Content)/2)
		return node, r.expandFields(node, source, depth+1)
	case yaml.SequenceNode:
		node.Items = make([]*Node, len(source.Content))
		for i, item := range source.Content {
			var fault *Error
			if node.Items[i], fault = r.expand(item, depth+1); fault != nil {
				return nil, fault
			}
		}
	default:
		var err error
		if node.Scalar, err = scalar(source); err != nil {
			return nil, &Error{Line: node.Line, Err: err}
		}
	}
	return node, nil
}

func (r *Reader) spend(source *yaml.Node, depth int) error {
	r.values++
	r.text += len(source.Value)
	switch {
	case depth > MaxDepth:
		return errTooDeep
	case r.values > MaxValues:
		return errTooMany
	case r.text > 2*MaxBytes:
		return errTooWordy
	}
	return nil
}

func (r *Reader) expandFields(node *Node, source *yaml.Node, depth int) *Error {
	written := map[string]int{}
	for pair := range slices.Chunk(source.Content, 2) {
		key, fault := r.expand(pair[0], depth)
		if fault != nil {
			return fault
		}
		value, fault := r.expand(pair[1], depth)
		if fault != nil {
			return fault
		}
		if pair[0].Tag == "!!merge" {
			if err := merge(node, value); err != nil {
				return &Error{Line: key.Line, Err: err}
			}
			continue
		}
		if key.Scalar == nil {
			return &Error{Line: key.Line, Err: errors.New("a key must be text or a number; if this is a template, render it first")}
		}
		name := fmt.Sprint(key.Scalar)
		if first, twice := written[name]; twice {
			return &Error{Line: key.Line, Err: fmt.Errorf("duplicate key %.100q, first on line %d", name, first)}
		}
		written[name], value.Line = key.Line, key.Line
		node.Fields[name] = value
	}
	return nil
}

// merge applies a << key. Like kubectl, and unlike YAML's specification, it overwrites the keys that
// stand above it: that is the value which the cluster got.
func merge(into, value *Node) error {
	sources := value.Items
	if sources == nil {
		sources = []*Node{value}
	}
	for _, source := range slices.Backward(sources) {
		if source.Fields == nil {
			return errors.New("<< needs a map or a list of maps")
		}
		maps.Copy(into.Fields, source.Fields)
	}
	return nil
}

var decimalInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// scalar returns nil, a bool, a string or a json.Number, by the rules of YAML 1.1, which kubectl follows.
func scalar(source *yaml.Node) (any, error) {
	tag, plain := source.ShortTag(), source.Style == 0
	if value, isBool := boolean(source.Value); isBool && (plain || tag == "!!bool") {
		return value, nil
	}
	switch {
	case plain && decimalInteger.MatchString(source.Value):
		return json.Number(source.Value), nil // exact at any size
	case tag == "!!null":
		return nil, nil //nolint:nilnil // nil is the value of null.
	case tag != "!!int" && tag != tagFloat && tag != "!!bool" && tag != "!!binary":
		return source.Value, nil
	}
	var value any
	if err := source.Decode(&value); err != nil {
		return nil, fmt.Errorf("%.100q is not a valid %s", source.Value, tag)
	}
	if text, isText := value.(string); isText {
		return text, nil
	}
	number, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("%s is not a number that Kubernetes can store; quote it if it is text", source.Value)
	}
	return json.Number(number), nil
}

func boolean(word string) (value, ok bool) {
	switch word {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true, true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false, true
	}
	return false, false
}
