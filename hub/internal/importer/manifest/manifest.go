// Package manifest reads Kubernetes manifests as people save them, and remembers the line of each
// value. It gives scalars and merge keys the meaning that kubectl gives them.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Limits on everything that one [Reader] reads.
const (
	// MaxBytes bounds the input, and twice it bounds the text that aliases expand to.
	MaxBytes = 16 << 20
	// MaxValues bounds the scalars, lists and maps, with aliases expanded.
	MaxValues = 1_000_000
	// MaxDepth bounds how deep lists and maps nest.
	MaxDepth = 100
)

// ErrLimit is wrapped by the errors for input beyond a limit.
var ErrLimit = errors.New("over the limit")

var (
	errTooLarge = fmt.Errorf("input is %w of %d MiB; import it in parts", ErrLimit, MaxBytes>>20)
	errTooMany  = fmt.Errorf("input is %w of %d values, with aliases expanded", ErrLimit, MaxValues)
	errTooWordy = fmt.Errorf("text is %w of %d MiB, with aliases expanded", ErrLimit, 2*MaxBytes>>20)
	errTooDeep  = fmt.Errorf("nesting is %w of %d levels", ErrLimit, MaxDepth)
)

// Error is a fault in a file.
type Error struct {
	File string
	// Line is zero if the fault is in the file as a whole.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return Printable(fmt.Sprintf("%s: %v", e.File, e.Err))
	}
	return Printable(fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err))
}

func (e *Error) Unwrap() error { return e.Err }

// Reader reads files against one budget. The zero value is ready for use.
type Reader struct {
	bytes, values, text int
}

// Read returns the documents of one file, less the empty ones. Its errors are of type [*Error].
func (r *Reader) Read(file string, in io.Reader) ([]*Node, error) {
	raw, err := io.ReadAll(io.LimitReader(in, int64(MaxBytes-r.bytes)+1))
	if err != nil {
		return nil, &Error{File: file, Err: err}
	}
	if r.bytes += len(raw); r.bytes > MaxBytes {
		return nil, &Error{File: file, Err: errTooLarge}
	}
	documents, fault := r.parse(raw)
	if fault != nil {
		fault.File = file
		return nil, fault
	}
	return documents, nil
}

var startsLikeJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)

func (r *Reader) parse(raw []byte) ([]*Node, *Error) {
	text, fault := decodeText(raw)
	if fault != nil {
		return nil, fault
	}
	if punctuation(text) > 2*MaxValues {
		return nil, &Error{Err: fmt.Errorf("input is %w of %d lines, commas and brackets", ErrLimit, 2*MaxValues)}
	}
	if !startsLikeJSON.MatchString(text) {
		return r.expandAll(parseYAML(text))
	}
	documents, fault := parseJSON(text)
	if fault != nil && !errors.Is(fault, ErrLimit) {
		// It may be YAML in flow style, or JSON documents with --- between them.
		if asYAML, yamlFault := parseYAML(text); yamlFault == nil || strings.Contains(text, "\n---") {
			return r.expandAll(asYAML, yamlFault)
		}
	}
	return r.expandAll(documents, fault)
}

// punctuation counts the marks that can start a value. The YAML parser builds a whole document before
// its values can be counted, so this is what bounds its memory.
func punctuation(text string) int {
	count := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- ", "? "} {
		count += strings.Count(text, mark)
	}
	return count
}
