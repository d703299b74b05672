package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

func parseYAML(text string) ([]*yaml.Node, *Error) {
	documents, err := yamlDocuments(text)
	if err != nil {
		return nil, locate(text, err)
	}
	return documents, nil
}

func yamlDocuments(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// locate finds the line of a syntax error. The parser names the start of the enclosing block, or no
// line at all, so in a file that is cheap to parse again it looks for the shortest start of the file
// that fails in the same way.
func locate(text string, err error) *Error {
	const searchable = 512 << 10
	message, line := err.Error(), 1
	if prefix := yamlErrorPrefix.FindStringSubmatch(message); prefix != nil {
		message = message[len(prefix[0]):]
		if reported, err := strconv.Atoi(prefix[1]); err == nil {
			line = reported
		}
	}
	if len(text) <= searchable {
		lines := strings.SplitAfter(strings.TrimSuffix(text, "\n"), "\n")
		line = 1 + sort.Search(len(lines)-1, func(last int) bool {
			_, again := yamlDocuments(strings.Join(lines[:last+1], ""))
			return again != nil && again.Error() == err.Error()
		})
	}
	// The parser has a depth limit of its own, far beyond ours, and no error type for it.
	if strings.HasPrefix(message, "exceeded max depth") {
		return &Error{Line: line, Err: errTooDeep}
	}
	return &Error{Line: line, Err: fmt.Errorf("invalid YAML: %s%s", message, hint(text, line))}
}

// hint names what copying and pasting leaves on a line, or on the one above, that an editor hides.
func hint(text string, line int) string {
	number := 0
	for content := range strings.Lines(text) {
		switch number++; {
		case number < line-1:
		case number > line:
			return ""
		case strings.HasPrefix(content, "```"):
			return fmt.Sprintf("; remove the Markdown fence on line %d", number)
		case strings.HasPrefix(strings.TrimLeft(content, " "), "\t"):
			return fmt.Sprintf("; indent line %d with spaces, not tabs", number)
		case strings.Contains(content, "\u00a0"):
			return fmt.Sprintf("; replace the no-break space on line %d", number)
		}
	}
	return ""
}

// jsonParser builds YAML nodes from JSON, since a YAML parser refuses concatenated documents and some
// of JSON's escapes.
type jsonParser struct {
	decoder      *json.Decoder
	text         string
	offset, line int
}

func parseJSON(text string) ([]*yaml.Node, *Error) {
	p := jsonParser{decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	var documents []*yaml.Node
	for p.advance(); p.offset < len(text); p.advance() {
		document, err := p.value(0)
		switch {
		case errors.Is(err, ErrLimit):
			return nil, &Error{Line: p.line, Err: err}
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, &Error{Line: lastLine(strings.TrimSpace(text)), Err: errors.New("invalid JSON: the file ends inside a value")}
		case err != nil:
			p.advance()
			return nil, &Error{Line: p.line, Err: fmt.Errorf("invalid JSON: %w", err)}
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// advance moves offset and line to the next token.
func (p *jsonParser) advance() {
	rest := strings.TrimLeft(p.text[max(p.offset, int(p.decoder.InputOffset())):], " \t\n")
	next := len(p.text) - len(rest)
	p.line += strings.Count(p.text[p.offset:next], "\n")
	p.offset = next
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case string:
		node.Value, node.Style = token, yaml.DoubleQuotedStyle
	case json.Number:
		node.Value, node.Tag = token.String(), tagFloat
	case bool:
		node.Value = strconv.FormatBool(token)
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.decoder.More() {
			child, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.decoder.Token()
	}
	return node, err
}
