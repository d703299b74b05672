package podexec

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestOnlyAddressesThatAPodCanHave(t *testing.T) {
	for address, want := range map[string]bool{
		"10.244.0.7:8888": true, "[fd00::7]:8888": true,
		"127.0.0.1:80": false, "[::1]:80": false, "[::ffff:127.0.0.1]:80": false, "0.0.0.0:80": false,
		"169.254.1.1:80": false, "[fe80::1]:80": false, "224.0.0.1:80": false, "example.com:80": false, ":80": false,
	} {
		if got := isPodAddress(address); got != want {
			t.Errorf("isPodAddress(%q) = %t", address, got)
		}
	}
}

func TestDialRefusesTheAgentsOwnLoopback(t *testing.T) {
	own := httptest.NewServer(http.NotFoundHandler())
	defer own.Close()
	if _, err := Dial(t.Context(), "tcp", own.Listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "not a pod's address") {
		t.Errorf("got %v", err)
	}
}

// The server speaks the exec protocol, whose messages start with the number of their stream.
func TestExecReturnsOutputAndStatus(t *testing.T) {
	const failure = `{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"v5.channel.k8s.io"}})
		if err != nil {
			return
		}
		defer ws.Close(websocket.StatusNormalClosure, "")
		_, input, _ := ws.Read(r.Context())
		query := r.URL.Query()
		_ = ws.Write(r.Context(), websocket.MessageBinary, fmt.Appendf(nil, "\x01%s %s %q %q", r.URL.Path, query.Get("container"), query["command"], input))
		_ = ws.Write(r.Context(), websocket.MessageBinary, []byte("\x03"+failure))
	}))
	defer server.Close()
	runner, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	err = runner.Exec(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ws-a-0"}},
		Command{Container: "main", Args: []string{"sh", "a b&c"}, Stdin: strings.NewReader("in"), Stdout: &output})
	const want = `/api/v1/namespaces/team/pods/ws-a-0/exec main ["sh" "a b&c"] "\x00in"`
	if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Code != 3 || output.String() != want {
		t.Errorf("got %s and %v, want %s and status 3", &output, err, want)
	}
}
