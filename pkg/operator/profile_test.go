package operator

import (
	"strings"
	"testing"

	"github.com/go-logr/logr"
)

func TestProfilesAreServedOnLoopbackAlone(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "localhost:0", "127.0.0.1"} {
		if err := serveProfiles(t.Context(), address, logr.Discard()); err == nil || !strings.Contains(err.Error(), "give a loopback address") {
			t.Errorf("%s gave %v, want a refusal", address, err)
		}
	}
	if err := serveProfiles(t.Context(), "127.0.0.1:0", logr.Discard()); err != nil {
		t.Error(err)
	}
}
