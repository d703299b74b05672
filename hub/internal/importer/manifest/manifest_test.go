package manifest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	kubectl "sigs.k8s.io/yaml"
)

func read(text string) ([]*Node, error) { return new(Reader).Read("f", strings.NewReader(text)) }

// compact returns the documents as a JSON array, or the error.
func compact(documents []*Node, err error) string {
	if err != nil {
		return err.Error()
	}
	text, err := json.Marshal((&Node{Items: documents}).Plain())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func asKubectl(text string) string {
	converted, err := kubectl.YAMLToJSON([]byte(text))
	if err != nil {
		return err.Error()
	}
	return "[" + string(converted) + "]"
}

func TestMeaningIsKubectls(t *testing.T) {
	for _, text := range []string{
		"[yes, No, on, OFF, y, n, true, 'yes', !!str on, !!bool yes, oN, ~, null, '']",
		"[0644, 0o17, 0x1F, 0b11, 1_000, +1, -0, 089, 1e3, 1.0, 1.10, .5, 1e-7, 12e03, 1:30, 1.2.3, !!float 2]",
		"[9007199254740993, 18446744073709551615, -9223372036854775808]",
		"[2025-01-02, 2025-01-02T03:04:05Z, !!binary aGk=, !custom text, <<, =]",
		"{on: 1, 0x10: 2, 1.5: 3, '<<': 4}",
		"a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {<<: [*a, *b], q: 3}\nd: {p: 9, <<: *a}\ne: *b",
		"a: |\n  yes\nb: >-\n  1\nc: one\n  two",
	} {
		documents, err := read(text)
		want := asKubectl(text)
		if got := compact(documents, err); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
		if written, err := YAML(documents); err != nil || asKubectl(string(written)) != want {
			t.Errorf("%s\nis written as\n%s%v", text, written, err)
		}
	}
}

func TestRead(t *testing.T) {
	for name, tc := range map[string]struct{ in, want string }{
		"empty documents":        {"# c\n---\n---\na: 1 # c\n...\n---\n", `[{"a":1}]`},
		"files joined with cat":  {"\uFEFFa: 1\n\uFEFF---\nb: 2\n", `[{"a":1},{"b":2}]`},
		"concatenated JSON":      {"{\"a\":\"\\/\\ud83d\\ude00\"}{\n\t\"b\": [null, 1.0, \"no\", false]}", `[{"a":"/😀"},{"b":[null,1,"no",false]}]`},
		"JSON between dashes":    {"{\"a\":1}\n---\n{\"b\":2}", `[{"a":1},{"b":2}]`},
		"a huge integer":         {"a: 123456789012345678901234567890", `[{"a":123456789012345678901234567890}]`},
		"a huge integer in JSON": {`{"a": 123456789012345678901234567890}`, `[{"a":123456789012345678901234567890}]`},

		"a duplicate key":         {"a: 1\n---\nb: 1\n'b': 2", `f:4: duplicate key "b", first on line 3`},
		"a duplicate key in JSON": {"{\n\"a\": 1,\n\"a\": 2}", `f:3: duplicate key "a", first on line 2`},
		"bad indentation":         {"a:\n  b: 1\n  c:\n    d: 1\n   e: 2\nf: 3", "f:5: invalid YAML: did not find expected key"},
		"an open quote":           {"a: 1\nb: 'x\nc: 2\n", "f:2: invalid YAML: found unexpected end of stream"},
		"an unknown anchor":       {"a: 1\nb: *x\nc: 2", "f:2: invalid YAML: unknown anchor 'x' referenced"},
		"a Markdown fence":        {"```yaml\na: 1", "f:1: invalid YAML: found character that cannot start any token; remove the Markdown fence on line 1"},
		"a tab":                   {"a:\n\tb: 1", "f:2: invalid YAML: found character that cannot start any token; indent line 2 with spaces, not tabs"},
		"a no-break space":        {"a:\u00a01\nb: 2", "f:2: invalid YAML: mapping values are not allowed in this context; replace the no-break space on line 1"},
		"a missing comma":         {"{\n\"a\": 1\n\"b\": 2}", `f:3: invalid JSON: invalid character '"' after object key:value pair`},
		"JSON cut short":          {"{\n\"a\": [1,\n", "f:2: invalid JSON: the file ends inside a value"},
		"a chart's template":      {"a: 1\nb: {{ .Values.b }}", "f:2: a key must be text or a number; if this is a template, render it first"},
		"merging a scalar":        {"a:\n  <<: 1", "f:2: << needs a map or a list of maps"},
		"infinity":                {"a: .inf", "f:1: .inf is not a number that Kubernetes can store; quote it if it is text"},
		"Latin-1":                 {"a: 1\nb: caf\xe9", "f:2: the text is neither UTF-8 nor UTF-16; save it as UTF-8"},
		"a control character":     {"a: 1\nb: \x1b", `f:2: the control character '\x1b' is not allowed`},
		"UTF-16 cut short":        {"\xff\xfea\x00\n\x00b", "f:2: the UTF-16 or UTF-32 text is damaged or cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := compact(read(tc.in)); got != tc.want {
				t.Errorf("\n got %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	bomb := func(seed string) string {
		var text strings.Builder
		text.WriteString("a0: &a0 " + seed + "\n")
		for i := range 12 {
			fmt.Fprintf(&text, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
		}
		return text.String()
	}
	for name, text := range map[string]string{
		"deep YAML":          strings.Repeat("[", MaxDepth+2) + strings.Repeat("]", MaxDepth+2),
		"endless YAML":       strings.Repeat("[", 1<<20),
		"endless JSON":       strings.Repeat(`{"a":`, 1<<20),
		"an alias of itself": "a: &a [*a]",
		"an alias bomb":      bomb("x"),
		"a bomb of text":     bomb(strings.Repeat("x", 1<<20)),
		"a flood of values":  "[" + strings.Repeat("1,", 4*MaxValues) + "]",
	} {
		t.Run(name, func(t *testing.T) {
			start := time.Now()
			if _, err := read(text); !errors.Is(err, ErrLimit) || time.Since(start) > time.Minute {
				t.Errorf("got %v after %s", err, time.Since(start))
			}
		})
	}
	if _, err := new(Reader).Read("f", rand.Reader); !errors.Is(err, errTooLarge) {
		t.Errorf("an endless stream: got %v", err)
	}
	if _, err := read(strings.Repeat("[", MaxDepth) + "1" + strings.Repeat("]", MaxDepth)); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

// awkwardText is made of pieces that YAML gives a meaning to.
type awkwardText string

func (awkwardText) Generate(random *mathrand.Rand, _ int) reflect.Value {
	pieces := []string{
		"a", "no", "0", "1e3", "0644", ":", "-", "---", "#", "<<", "~", "'", `"`, `\`, "{", "*", "|", ".", "2025-01-02",
		" ", "\t", "\n", "\n", "\r", "\x1b", "\u0085", "\u2028", "\uFEFF", "\uFFFD", "é", "日", "😀",
	}
	var text strings.Builder
	for range random.Intn(5) {
		text.WriteString(pieces[random.Intn(len(pieces))])
	}
	return reflect.ValueOf(awkwardText(text.String()))
}

func TestEveryEncodingReadsTheSame(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	}
	property := func(data map[awkwardText][]awkwardText, number int64, pick uint8, windows bool) bool {
		object, err := From(struct {
			Data   map[awkwardText][]awkwardText `json:"data"`
			Number int64                         `json:"number"`
		}{data, number})
		objects := []*Node{object}
		want := compact(objects, err)
		asYAML, yamlErr := YAML(objects)
		asJSON, jsonErr := JSON(objects)
		if err := errors.Join(err, yamlErr, jsonErr); err != nil {
			t.Fatal(err)
		}
		reread := func(text []byte) []*Node {
			if windows {
				text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
			}
			saved, encodeErr := encodings[int(pick)%len(encodings)].NewEncoder().Bytes(text)
			documents, err := read(string(saved))
			if err := errors.Join(encodeErr, err); err != nil {
				t.Fatalf("%v in\n%s", err, text)
			}
			return documents
		}
		return asKubectl(string(asYAML)) == want && compact(reread(asYAML), nil) == want &&
			compact(reread(asJSON)[0].Get("items").List(), nil) == want
	}
	if err := quick.Check(property, &quick.Config{MaxCount: 200, Rand: mathrand.New(mathrand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
