package activity

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// finding is what a test expects of a probe: a use of some age, no use, or a failure with a phrase.
type finding struct {
	by      string
	age     time.Duration
	failure string
}

func (want finding) check(t *testing.T, got outcome) {
	t.Helper()
	if message := got.cause + ": " + got.detail; (got.result == berth.ProbeSuccess) != (want.failure == "") || !strings.Contains(message, want.failure) {
		t.Fatalf("%s, %s; want the failure %q", got.result, message, want.failure)
	}
	if age := time.Since(got.found.at); got.found.by != want.by || (want.by != "" && (age-want.age).Abs() > time.Minute) {
		t.Errorf("used by %q %s ago, want by %q %s ago", got.found.by, age, want.by, want.age)
	}
}

func TestJupyter(t *testing.T) {
	// The pod's clock is years behind the agent's.
	const podNow = "Wed, 01 Jan 2020 12:00:00 GMT"
	process := func(hour int, state string) string {
		return fmt.Sprintf(`{"last_activity": "2020-01-01T%02d:00:00.000001Z", "execution_state": %q}`, hour, state)
	}
	list := func(items ...string) string { return "[" + strings.Join(items, ",") + "]" }
	for name, tc := range map[string]struct {
		code               int
		kernels, terminals string
		want               finding
	}{
		"nothing runs":         {200, list(), list(), finding{}},
		"the latest kernel":    {200, list(process(9, "idle"), process(10, "idle")), list(process(8, "")), finding{by: byKernel, age: 2 * time.Hour}},
		"a later terminal":     {200, list(process(9, "idle")), list(process(11, "")), finding{by: byTerminal, age: time.Hour}},
		"a busy, silent cell":  {200, list(process(9, "idle"), process(1, "busy")), list(), finding{by: byBusyKernel}},
		"terminals are off":    {200, list(process(9, "idle")), "", finding{by: byKernel, age: 3 * time.Hour}},
		"a time in the future": {200, list(process(20, "idle")), list(), finding{by: byKernel}},
		"a token is needed":    {403, list(), list(), finding{failure: "403 Forbidden for /base/api/kernels"}},
		"another base path":    {404, list(), list(), finding{failure: "404"}},
		"a redirect":           {302, list(), list(), finding{failure: "302"}},
		"a web page":           {200, "<html>", list(), finding{failure: "not a list"}},
		"null":                 {200, "null", list(), finding{failure: "null"}},
		"no time":              {200, list("{}"), list(), finding{failure: "lacks last_activity"}},
		"too much":             {200, list(strings.Repeat(" ", maxAnswerBytes)), list(), finding{failure: "at most 1 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			bodies := map[string]string{"/base/api/kernels": tc.kernels, "/base/api/terminals": tc.terminals}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if bodies[r.URL.Path] == "" {
					http.NotFound(w, r)
					return
				}
				w.Header().Set("Date", podNow)
				w.Header().Set("Location", "/login")
				w.WriteHeader(tc.code)
				fmt.Fprint(w, bodies[r.URL.Path])
			}))
			defer server.Close()
			address, _ := server.Listener.Addr().(*net.TCPAddr)
			pod := &corev1.Pod{Status: corev1.PodStatus{PodIP: address.IP.String()}}
			probe := &member.ActivityProbe{Jupyter: &member.JupyterServer{Port: int32(address.Port), BasePath: "/base/"}}
			tc.want.check(t, Prober{Dial: new(net.Dialer).DialContext}.probe(t.Context(), pod, probe))
		})
	}
}

// localShell runs commands on this machine. As in a container, one runs on when its caller gives up.
type localShell struct {
	podexec.Runner

	tmp   string
	ended chan struct{}
}

func (s localShell) Exec(ctx context.Context, _ *corev1.Pod, command podexec.Command) (err error) {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), command.Args[0], command.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TMPDIR="+s.tmp), command.Stdin, command.Stdout, command.Stderr
	var failure error
	go func() { failure = cmd.Run(); close(s.ended) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.ended:
	}
	if exit, ran := errors.AsType[*exec.ExitError](failure); ran {
		return &podexec.ExitError{Code: exit.ExitCode()}
	}
	return failure
}

func TestScript(t *testing.T) {
	says := func(output string) string { return "echo noise; echo '" + output + `' >"$OUTPUT_JSON_PATH"` }
	hourAgo := `"last_activity": "` + time.Now().Add(-time.Hour).Format(time.RFC3339) + `"`
	for name, tc := range map[string]struct {
		script  string
		timeout int32
		want    finding
	}{
		"no file":               {"true", 60, finding{by: byScript}},
		"an empty file":         {says(""), 60, finding{by: byScript}},
		"an empty object":       {says("{}"), 60, finding{by: byScript}},
		"in use":                {says(`{"has_activity": true, ` + hourAgo + `}`), 60, finding{by: byScript}},
		"not in use":            {says(`{"has_activity": false, ` + hourAgo + `}`), 60, finding{}},
		"a time":                {says(`{` + hourAgo + `}`), 60, finding{by: byScript, age: time.Hour}},
		"a bad time":            {says(`{"last_activity": "noon"}`), 60, finding{failure: "RFC 3339"}},
		"bad JSON":              {says(`{"has_activity": "no"}`), 60, finding{failure: "not a JSON object"}},
		"too much":              {`head -c 70000 /dev/zero >"$OUTPUT_JSON_PATH"`, 60, finding{failure: "over 64 KiB"}},
		"a failure":             {says(`{"has_activity": false}`) + "; exit 3", 60, finding{failure: "status 3: noise"}},
		"a hang, which it ends": {"sleep 3600", 1, finding{failure: "No answer within 1s"}},
	} {
		t.Run(name, func(t *testing.T) {
			shell := localShell{tmp: t.TempDir(), ended: make(chan struct{})}
			probe := &member.ActivityProbe{PodExec: &berth.ExecProbe{Script: "#!/bin/sh\n" + tc.script, TimeoutSeconds: tc.timeout}}
			got := Prober{Runner: shell}.probe(t.Context(), &corev1.Pod{}, probe)
			<-shell.ended
			tc.want.check(t, got)
			if left, err := os.ReadDir(shell.tmp); err != nil || len(left) > 0 {
				t.Errorf("left behind: %v, %v", left, err)
			}
		})
	}
}

func TestScriptsTimeGoesByThePodsClock(t *testing.T) {
	found, err := readOutput("3600\n" + `{"last_activity": "1970-01-01T00:00:00Z"}`)
	if err != nil {
		t.Fatal(err)
	}
	finding{by: byScript, age: time.Hour}.check(t, outcome{result: berth.ProbeSuccess, found: found})
}
