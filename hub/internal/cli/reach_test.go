package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"pgregory.net/rapid"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// These tests play the hub's connect API. e2e/integration has the commands against a real hub and agent.

// serving returns the flag that points a command at the handler.
func serving(t *testing.T, handler http.HandlerFunc, changes ...func(*api.Cluster)) string {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	config, file := api.NewConfig(), filepath.Join(t.TempDir(), "kubeconfig")
	config.Clusters["hub"] = &api.Cluster{Server: server.URL + "/prefix", InsecureSkipTLSVerify: true}
	config.AuthInfos["user"] = &api.AuthInfo{Token: "secret"}
	config.Contexts["hub"], config.CurrentContext = &api.Context{Cluster: "hub", AuthInfo: "user", Namespace: "team"}, "hub"
	for _, change := range changes {
		change(config.Clusters["hub"])
	}
	must(t, clientcmd.WriteToFile(*config, file))
	return "--kubeconfig=" + file
}

func TestOpen(t *testing.T) {
	hub := serving(t, func(w http.ResponseWriter, r *http.Request) {
		equal(t, r.Method+r.URL.Path, "POST/prefix"+connect.Path("team", "a", connect.SubresourceLink))
		fmt.Fprintf(w, `{"url": "%s://hub.test/?a&b"}`, r.URL.Query().Get(connect.ParamPort))
	})
	const link = "https://hub.test/?a&b"
	browser := filepath.Join(t.TempDir(), "browser")
	t.Setenv("BROWSER", browser)
	equal(t, start(t, "open a %s --port https", hub).succeeds(), link+"\n")

	must(t, os.WriteFile(browser, []byte("#!/bin/sh\nprintf %s \"$1\" >>\"$0.opened\"\n"), 0o700))
	equal(t, start(t, "open a %s --port https --print", hub).succeeds(), link+"\n")
	start(t, "open a %s --port file", hub).fails("not an https address")
	equal(t, start(t, "open a %s --port https", hub).succeeds(), "workspace a opened in the browser\n")
	eventually(t, "only that link is opened", func() bool { opened, _ := os.ReadFile(browser + ".opened"); return string(opened) == link })
}

func TestLogs(t *testing.T) {
	hub := serving(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.URL.RawQuery)
		_ = http.NewResponseController(w).Flush()
		if r.URL.Query().Has(connect.ParamFollow) {
			<-r.Context().Done()
		} else if r.URL.Query().Get(connect.ParamContainer) == "cut" {
			panic(http.ErrAbortHandler)
		}
	})
	equal(t, start(t, "logs a %s -p -c a&b --timestamps --tail 3 --since 1500ms", hub).succeeds(),
		"container=a%26b&previous=true&sinceSeconds=2&tailLines=3&timestamps=true\n")
	start(t, "logs a %s -c cut", hub).fails("cut short")
	following := start(t, "logs a %s -f", hub)
	following.shows("follow=true\n")
	following.interrupt()
	following.succeeds()
}

func TestRefusalsAreExplained(t *testing.T) {
	for want, reply := range map[string]struct {
		code int
		body string
	}{
		"a is [2Jprivate":             {http.StatusForbidden, `{"kind": "Status", "message": "a is \u001b[2Jprivate"}`},
		"kubectl describe apiservice": {http.StatusServiceUnavailable, "service unavailable"},
		"answered 302 Found":          {http.StatusFound, ""},
	} {
		hub := serving(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, reply.body, reply.code)
		})
		for _, command := range []string{"open a", "logs a", "exec a -- true", "port-forward a :80", "ssh a --stdio"} {
			start(t, "%s %s", hub, command).fails(want)
		}
	}
}

func TestStdioGoesThroughTheKubeconfigsProxy(t *testing.T) {
	var proxied atomic.Bool
	var hubAddress string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxied.Store(r.Header.Get("Proxy-Authorization") == "Basic "+base64.StdEncoding.EncodeToString([]byte("user:pass")))
		_ = tunnel(w, r, hubAddress) // the command's output tells
	}))
	defer proxy.Close()
	hub := serving(t, func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			_ = socket.Write(r.Context(), websocket.MessageBinary, []byte(r.Header.Get("Authorization")))
			_ = socket.Close(websocket.StatusPolicyViolation, "no longer shared")
		}
	}, func(c *api.Cluster) {
		hubAddress = strings.Split(c.Server, "/")[2]
		c.ProxyURL = "http://user:pass@" + proxy.Listener.Addr().String()
	})
	cmd := asBerth(t, "ssh", "a", "--stdio", hub)
	_, err := cmd.StdinPipe()
	must(t, err)
	out, _ := cmd.CombinedOutput()
	equal(t, string(out), "Bearer secretError: the connection to workspace \"a\" was lost: no longer shared\n")
	equal(t, proxied.Load(), true)
}

func asBerth(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	t.Setenv(asProgram, "true")
	return exec.CommandContext(t.Context(), program, args...)
}

// OpenSSH, and then a shell, must hand the program the same hub, in another directory and environment.
func TestSSHConfigSurvivesAwkwardText(t *testing.T) {
	namespace, dir := newNamespace(t, world.hub), t.TempDir()
	must(t, world.hub.Create(t.Context(), &berth.Workspace{ObjectMeta: named(namespace, "a"), Spec: berth.WorkspaceSpec{Kind: "shell"}}))
	const awkward = `it's "%h" #$(false) \`
	config, err := clientcmd.LoadFromFile(world.kubeconfig)
	must(t, err)
	config.Contexts[awkward], config.CurrentContext = config.Contexts["hub"], awkward
	must(t, clientcmd.WriteToFile(*config, filepath.Join(dir, awkward)))

	generate := asBerth(t, "ssh-config", "-n", namespace, "--as", "u", "--as-group", "system:masters", "--as-group", awkward)
	generate.Dir, generate.Env = dir, append(os.Environ(), "KUBECONFIG="+awkward)
	entries, err := generate.Output()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "config"), entries, 0o600))

	config.CurrentContext = "absent"
	must(t, clientcmd.WriteToFile(*config, filepath.Join(dir, awkward)))
	out, _ := exec.CommandContext(t.Context(), "ssh", "-F", filepath.Join(dir, "config"), "a."+namespace+".berth").CombinedOutput()
	if !bytes.Contains(out, []byte("does not serve connect.berth.dev")) {
		t.Errorf("the API server was not reached:\n%s%s", out, entries)
	}
	start(t, "ssh a --as u\nv").fails("has a control character")
}

func TestShellWords(t *testing.T) {
	word := rapid.StringOf(rapid.SampledFrom([]rune("a=-'\"\\$`*~#;&|<(){}! \n\té")))
	var words []string
	for seed := range 500 {
		words = append(words, word.Example(seed))
	}
	for _, shell := range []string{"sh", "bash"} {
		cmd := exec.CommandContext(t.Context(), shell, "-c", `printf '%s\0' `+shellWords(words...))
		cmd.Dir = t.TempDir()
		out, err := cmd.Output()
		must(t, err)
		equal(t, strings.Split(string(out), "\x00"), append(words, ""))
	}
}
