package cli

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// terminal writes text for people. All that it writes is made safe, since much of it comes from objects
// that other people wrote.
type terminal struct {
	genericiooptions.IOStreams

	mu       sync.Mutex // Helm sends requests, and so gets warnings, in parallel
	lastStep string
	warned   []string
}

// say prints a line of a command's result.
func (t *terminal) say(format string, args ...any) error {
	_, err := fmt.Fprintln(t.Out, plain(fmt.Sprintf(format, args...)))
	return err
}

// progress prints a line, unless it is the same as the last.
func (t *terminal) progress(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if step := fmt.Sprintf(format, args...); step != t.lastStep {
		t.lastStep = step
		t.note(step)
	}
}

// warn prints each distinct warning once.
func (t *terminal) warn(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.warned, text) {
		t.warned = append(t.warned, text)
		t.note("Warning: " + text)
	}
}

// HandleWarningHeader shows an API server's warnings.
func (t *terminal) HandleWarningHeader(_ int, _, text string) { t.warn(text) }

// fail indents an error's further lines, so that none can pass for other output.
func (t *terminal) fail(err error) {
	prefix := "Error: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		t.note(prefix + line)
		prefix = "  "
	}
}

func (t *terminal) note(line string) {
	_, _ = fmt.Fprintln(t.ErrOut, plain(line)) // there is nowhere to report a failure
}

// plain returns text as one line that a terminal shows and does not obey.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case steersTerminal(r):
			return -1
		}
		return r
	}, text)
}

func steersTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
