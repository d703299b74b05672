package fleet

import (
	"os"
	"strings"
	"testing"
)

// ForTest starts a fleet that lives as long as the test, and saves its logs if the test fails.
func ForTest(tb testing.TB, provider Provider, specs ...Spec) *Fleet {
	tb.Helper()
	f, err := Start(tb.Context(), provider, specs...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := f.Stop(); err != nil {
			tb.Error(err)
		}
	})
	f.SaveLogsOnFailure(tb)
	return f
}

// SaveLogsOnFailure saves the fleet's logs when the test ends, if it failed, and says where: in a new
// directory under $ARTIFACTS, or else under the temporary directory.
func (f *Fleet) SaveLogsOnFailure(tb testing.TB) {
	tb.Helper()
	tb.Cleanup(func() {
		if !tb.Failed() {
			return
		}
		dir, err := newLogDir(tb.Name())
		if err != nil {
			tb.Logf("cannot save cluster logs: %v", err)
			return
		}
		if err := f.SaveLogs(dir); err != nil {
			tb.Logf("some cluster logs are missing: %v", err)
		}
		tb.Logf("cluster logs are in %s", dir)
	})
}

func newLogDir(test string) (string, error) {
	parent := os.Getenv("ARTIFACTS")
	if parent != "" {
		if err := os.MkdirAll(parent, 0o750); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(parent, strings.ReplaceAll(test, "/", "_")+"-")
}
