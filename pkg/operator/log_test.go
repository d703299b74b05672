package operator

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestEachLineHasItsOwnLoggersValues(t *testing.T) {
	var out strings.Builder
	parent := newLogger(&out, slog.LevelInfo).WithValues("controller", "workspace").WithName("hub")
	first, second := parent.WithValues("name", "a"), parent.WithValues("name", "b")
	first.Info("Placed", "on", "east")
	second.Error(errors.New("refused"), "Failed")
	first.V(1).Info("Hidden")
	debugLog(first).Print("Hidden too")

	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	want := []string{
		`"level":"INFO","msg":"Placed","logger":"hub","controller":"workspace","name":"a","on":"east"}`,
		`"level":"ERROR","msg":"Failed","logger":"hub","err":"refused","controller":"workspace","name":"b"}`,
	}
	if len(lines) != len(want) || !strings.HasSuffix(lines[0], want[0]) || !strings.HasSuffix(lines[1], want[1]) {
		t.Errorf("got\n%s\nwant lines that end in\n%s", &out, strings.Join(want, "\n"))
	}
}
