package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// YAML returns objects as YAML documents, with sorted keys.
func YAML(objects []*Node) ([]byte, error) {
	var out bytes.Buffer
	for i, object := range objects {
		if i > 0 {
			out.WriteString("---\n")
		}
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := encoder.Encode(toYAML(object)); err != nil {
			return nil, fmt.Errorf("write YAML: %w", err)
		}
		if err := encoder.Close(); err != nil {
			return nil, fmt.Errorf("write YAML: %w", err)
		}
	}
	return out.Bytes(), nil
}

// JSON returns objects as one v1 List, with sorted keys.
func JSON(objects []*Node) ([]byte, error) {
	list := &Node{Fields: map[string]*Node{
		"apiVersion": {Scalar: "v1"},
		"kind":       {Scalar: "List"},
		"items":      {Items: append([]*Node{}, objects...)},
	}}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(list.Plain()); err != nil {
		return nil, fmt.Errorf("write JSON: %w", err)
	}
	// JSON allows DEL and the C1 controls as they are, but a terminal acts on them.
	return highControl.ReplaceAllFunc(out.Bytes(), func(c []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, bytes.Runes(c)[0])
	}), nil
}

var (
	highControl = regexp.MustCompile(`[\x7f-\x9f]`)
	// misreadIfPlain matches text that the encoder leaves bare, but some YAML 1.1 reader takes for
	// something else: a merge key, a number in base 60, or an integer too large for a float.
	misreadIfPlain = regexp.MustCompile(`^(<<|=|[-+]?[0-9][0-9_:]*(\.[0-9_]*)?)$`)
)

func toYAML(n *Node) *yaml.Node {
	switch {
	case n.IsNull():
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case n.Fields != nil:
		out := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range n.Keys() {
			out.Content = append(out.Content, textToYAML(key), toYAML(n.Fields[key]))
		}
		return out
	case n.Items != nil:
		out := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.Items {
			out.Content = append(out.Content, toYAML(item))
		}
		return out
	}
	if text, isText := n.Scalar.(string); isText {
		return textToYAML(text)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(n.Scalar)}
}

func textToYAML(text string) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Tag: tagString, Value: text}
	_, isBool := boolean(text)
	// The encoder's block style does not keep leading white space.
	indented := strings.TrimLeft(text, " \t\n") != text
	unprintable := strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) })
	if isBool || indented || unprintable || misreadIfPlain.MatchString(text) {
		out.Style = yaml.DoubleQuotedStyle
	}
	return out
}
