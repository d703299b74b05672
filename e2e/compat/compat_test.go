// Package compat checks that today's code reads what earlier releases wrote. Each folder of testdata is one
// version's, and its files are added to but never changed.
package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixtures returns the paths in all versions' folders that match the pattern.
func fixtures(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", "*", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixture matches %s: %v", pattern, err)
	}
	return paths
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

// load decodes a fixture's JSON, and fails if that loses a field.
func load[T any](t *testing.T, path ...string) (value T) {
	t.Helper()
	data := read(t, path...)
	must(t, json.Unmarshal(data, &value))
	keeps(t, filepath.Join(path...), data, value)
	return value
}

// keeps fails unless the value, in JSON, has all that the stored JSON has. It may have more.
func keeps(t *testing.T, what string, stored []byte, value any) {
	t.Helper()
	written, err := json.Marshal(value)
	must(t, err)
	for _, loss := range losses("", generic(t, stored), generic(t, written)) {
		t.Errorf("%s: %s", what, loss)
	}
}

func generic(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	must(t, decoder.Decode(&value))
	return value
}

func losses(path string, before, after any) (found []string) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for key, value := range before {
				found = append(found, losses(path+"."+key, value, after[key])...)
			}
			return found
		}
	case []any:
		if after, ok := after.([]any); ok && len(after) == len(before) {
			for i, value := range before {
				found = append(found, losses(fmt.Sprintf("%s[%d]", path, i), value, after[i])...)
			}
			return found
		}
	default:
		if before == after {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, before, after)}
}

func TestLossesAreFound(t *testing.T) {
	const before = `{"a":[{"b":9007199254740993}]}`
	for after, want := range map[string]int{
		`{"a":[{"b":9007199254740993,"c":1}],"d":1}`: 0,
		`{"a":[{"b":9007199254740992}]}`:             1,
		`{"a":[{"c":9007199254740993}]}`:             1,
		`{"a":[]}`:                                   1,
		`{}`:                                         1,
	} {
		if got := losses("", generic(t, []byte(before)), generic(t, []byte(after))); len(got) != want {
			t.Errorf("%s has the losses %q, want %d", after, got, want)
		}
	}
}
