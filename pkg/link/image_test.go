package link

import "testing"

func TestHashImage(t *testing.T) {
	for name, tc := range map[string]struct {
		a, b string
		same bool
	}{
		"a mirror's copy":          {"jupyter/scipy:2", "mirror.example:5000/hub/jupyter/scipy:2", true},
		"the default tag":          {"localhost:5000/shell", "shell:latest", true},
		"one digest under any tag": {"a/scipy:2@sha256:00ff", "b/other@sha256:00ff", true},
		"another tag":              {"scipy:2", "scipy:3", false},
		"another digest":           {"scipy@sha256:00ff", "scipy@sha256:ff00", false},
	} {
		if got := HashImage(tc.a) == HashImage(tc.b); got != tc.same {
			t.Errorf("%s: same = %t, want %t", name, got, tc.same)
		}
	}
}
