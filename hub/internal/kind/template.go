package kind

import (
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// maxTemplateBytes limits a template's text, its output, and all the strings that it builds on the way.
const maxTemplateBytes = 32 << 10

var errTooMuchOutput = fmt.Errorf("a template may produce at most %d bytes", maxTemplateBytes)

// PathPrefixFunc is a template's httpPathPrefix: the URL path of a port, or "" if the image lacks it.
type PathPrefixFunc func(berth.PortID) string

// Expand runs a kind's template. Templates cannot loop or recurse, so each action runs at most once,
// and time and memory are bounded by the limit on size. Text without an action is returned as it is.
func Expand(text string, prefix PathPrefixFunc) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if len(text) > maxTemplateBytes {
		return "", fmt.Errorf("a template may have at most %d bytes, and this has %d", maxTemplateBytes, len(text))
	}
	parsed, err := template.New("value").Funcs(functions(prefix)).Parse(text)
	if err != nil {
		return "", err
	}
	if repeats(parsed.Root) {
		return "", errors.New("a template cannot use range, template or block")
	}
	var out boundedBuilder
	if err := parsed.Execute(&out, nil); err != nil {
		return "", err
	}
	return out.text.String(), nil
}

// repeats reports whether the list has an action that could run another more than once.
func repeats(list *parse.ListNode) bool {
	if list == nil {
		return false
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.RangeNode, *parse.TemplateNode:
			return true
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		}
		if branch != nil && (repeats(branch.List) || repeats(branch.ElseList)) {
			return true
		}
	}
	return false
}

// functions replaces the built-in functions that make strings with ones that share a budget, since
// a variable that is doubled forty times would exhaust memory without writing a byte.
func functions(prefix PathPrefixFunc) template.FuncMap {
	left := maxTemplateBytes
	metered := func(build func(...any) string, args []any) (string, error) {
		if size(args) > left {
			return "", errTooMuchOutput
		}
		text := build(args...)
		if left -= len(text); left < 0 {
			return "", errTooMuchOutput
		}
		return text, nil
	}
	meter := func(build func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) { return metered(build, args) }
	}
	return template.FuncMap{
		"httpPathPrefix": func(id string) string { return prefix(berth.PortID(id)) },
		"print":          meter(fmt.Sprint),
		"println":        meter(fmt.Sprintln),
		"html":           meter(template.HTMLEscaper),
		"js":             meter(template.JSEscaper),
		"urlquery":       meter(template.URLQueryEscaper),
		"printf": func(format string, args ...any) (string, error) {
			if amplifies(format) {
				return "", errors.New("a template's printf takes no width, precision or argument index")
			}
			return metered(func(args ...any) string { return fmt.Sprintf(format, args...) }, args)
		},
	}
}

func size(args []any) int {
	total := 0
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			total += len(text)
		}
	}
	return total
}

// amplifies reports whether a verb of the format could print far more than its argument.
func amplifies(format string) bool {
	for {
		_, verb, found := strings.Cut(format, "%")
		if verb = strings.TrimLeft(verb, "+-# "); !found || verb == "" {
			return false
		}
		if strings.ContainsAny(verb[:1], "0123456789.*[") {
			return true
		}
		format = verb[1:]
	}
}

type boundedBuilder struct{ text strings.Builder }

func (b *boundedBuilder) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxTemplateBytes {
		return 0, errTooMuchOutput
	}
	return b.text.Write(p)
}
