package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

// choice is a flag that takes one of a few words, or is empty.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errors.New("use one of " + strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

const (
	formatJSON = "json"
	formatYAML = "yaml"
)

// output is the -o flag.
type output struct{ choice }

func (o *output) addFlag(cmd *cobra.Command) {
	o.allowed = []string{formatJSON, formatYAML}
	cmd.Flags().VarP(o, "output", "o", "Print the result for programs, in this format")
}

func (o *output) structured() bool { return o.value != "" }

// print writes one JSON value if that was asked for, and else one YAML document.
func (o *output) print(w io.Writer, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding JSON: %w", err)
	}
	text := escapeControls(string(data)) + "\n"
	if o.value != formatJSON {
		if data, err = yaml.JSONToYAML([]byte(text)); err != nil {
			return fmt.Errorf("encoding YAML: %w", err)
		}
		// YAML's encoder lets some control characters through. JSON, which is also YAML, has them escaped.
		if document := string(data); escapeControls(document) == document {
			text = document
		}
		text = "---\n" + text
	}
	_, err = io.WriteString(w, text)
	return err
}

// escapeControls escapes the control characters that JSON lets stand in strings.
func escapeControls(document string) string {
	var escaped []byte
	for _, r := range document {
		if r > ' ' && steersTerminal(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return string(escaped)
}

// printObject prints an object or a list as kubectl would: with kinds, and without managed fields.
func (o *output) printObject(w io.Writer, scheme *runtime.Scheme, object runtime.Object) error {
	prepare := func(object runtime.Object) error {
		if metadata, ok := object.(metav1.Object); ok {
			metadata.SetManagedFields(nil)
		}
		kind, err := apiutil.GVKForObject(object, scheme)
		object.GetObjectKind().SetGroupVersionKind(kind)
		return err
	}
	err := prepare(object)
	if err == nil && meta.IsListType(object) {
		err = meta.EachListItem(object, prepare)
	}
	if err != nil {
		return fmt.Errorf("naming the object's kind: %w", err)
	}
	return o.print(w, object)
}

// table aligns rows. Columns only ever widen, so rows that a watch adds later still line up.
type table struct {
	out    io.Writer
	widths []int
}

func (t *table) print(rows ...[]string) error {
	const gap = 3
	for _, row := range rows {
		for i, cell := range row {
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(plain(cell))+gap)
		}
	}
	for _, row := range rows {
		var line []byte
		for i, cell := range row {
			line = fmt.Appendf(line, "%-*s", t.widths[i], plain(cell))
		}
		if _, err := fmt.Fprintln(t.out, strings.TrimRight(string(line), " ")); err != nil {
			return err
		}
	}
	return nil
}

func age(object metav1.Object) string {
	return duration.HumanDuration(time.Since(object.GetCreationTimestamp().Time))
}
