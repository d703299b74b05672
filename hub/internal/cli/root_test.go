package cli

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-project/berth/pkg/operator"
)

func TestErrorsNameTheCause(t *testing.T) {
	for command, want := range map[string]string{
		"list --context east":                       `does not serve berth.dev; pick the hub with --context, or run "berth install"`,
		"create a --kind shell --context east":      "the Berth hub is not installed",
		"pause a --context east":                    "the Berth hub is not installed",
		"version --context east":                    "the Berth hub is not installed",
		"list --context absent":                     `context "absent" does not exist`,
		"list -n absent":                            `namespace "absent" does not exist`,
		"list --as nobody":                          "forbidden",
		"list -o xml":                               "use one of json, yaml",
		"list --extra-ca-file root.go":              "--extra-ca-file",
		"create a --kind shell -n absent":           `namespace "absent" does not exist`,
		"create a --kind shel":                      `kind "shel" does not exist; use one of shell`,
		"create a":                                  "--kind is required",
		"create --kind shell":                       "give exactly one NAME",
		"create A --kind shell":                     "metadata.name",
		"create a --kind shell --env A":             "use NAME=VALUE",
		"create a --kind shell --data claim":        "use NAME:/PATH",
		"create a --kind shell --data claim:/a:rx":  "use NAME:/PATH",
		"create a --kind shell --selector =":        "--selector",
		"pause absent":                              `namespace "default" has no workspace "absent"`,
		"set a":                                     "nothing to change",
		"join a":                                    "--member-context",
		"join a.b --print token":                    "no dots",
		"join a --print token --ttl 0":              "--ttl must be positive",
		"join a --print token --hub-url hub.test":   "/hubURL",
		"join a --print token --proxy user:pw@host": "--proxy: use http://",
		"leave absent":                              `the hub has no member "absent"`,
		"open a":                                    "does not serve connect.berth.dev",
		"exec a -- true":                            "does not serve connect.berth.dev",
		"logs ../a":                                 "not a workspace's name",
		"ssh a -n a;b":                              "not a namespace's name",
		"logs a --tail 0":                           "must be positive",
		"exec a":                                    "give a COMMAND",
		"exec a ls":                                 "give exactly one NAME",
		"port-forward a":                            "give a NAME and a PORT",
		"port-forward a 80:0":                       "from 1 to 65535",
		"port-forward a 65536:80":                   "from 1 to 65535",
		"port-forward a 80 --address=":              "not an IP address",
		"ssh-config absent":                         `has no workspace "absent"`,
		"ssh-config a --token secret":               "put it in the kubeconfig",
		"import absent.yaml":                        "absent.yaml",
		"import":                                    "give a FILE",
	} {
		t.Run(command, func(t *testing.T) { start(t, "%s", command).fails(want) })
	}
}

func TestVersion(t *testing.T) {
	own := "Client: " + operator.BuildVersion() + "\n"
	equal(t, start(t, "version").succeeds(), own+"Hub:    v1.2.3\n")
	equal(t, start(t, "version --client --context absent").succeeds(), own)
}

func TestHelpUsesThePluginsName(t *testing.T) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	equal(t, Run(t.Context(), []string{"/bin/kubectl-berth", "pause", "--help"}, streams), 0)
	for _, want := range []string{"  kubectl berth pause NAME [flags]\n", "  kubectl berth pause thesis\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the help lacks %q:\n%s", want, out)
		}
	}
}

func TestImportNeedsNoCluster(t *testing.T) {
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(`
apiVersion: kubeflow.org/v1beta1
kind: Workspace
metadata: {name: a}
spec: {kind: jupyterlab, podTemplate: {options: {imageConfig: scipy, podConfig: small}}}
`)
	code := Run(t.Context(), []string{"berth", "import", "-", "-o", "json", "--kubeconfig", "absent"}, streams)
	if code != 0 || !strings.Contains(out.String(), `"berth.dev/v1alpha1"`) {
		t.Errorf("exit code %d:\n%s%s", code, out, errOut)
	}
}

func TestExtraCAAddsToTheKubeconfigs(t *testing.T) {
	file := func(c *cluster) string {
		path := filepath.Join(t.TempDir(), "ca.crt")
		must(t, os.WriteFile(path, c.config.CAData, 0o600))
		return path
	}
	right, wrong := file(world.hub), file(world.east)
	start(t, "version --certificate-authority %s", wrong).fails("certificate")
	start(t, "version --certificate-authority %s --extra-ca-file %s", wrong, right).succeeds()
	start(t, "version --extra-ca-file %s", wrong).succeeds()
}

// Go never proxies loopback addresses, so the command names a host that only the proxy knows.
func TestHTTPSProxyWithCredentials(t *testing.T) {
	hub, err := url.Parse(world.hub.config.Host)
	must(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "hub.test:443" || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:pass")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if err := tunnel(w, r, hub.Host); err != nil {
			t.Error(err)
		}
	}))
	defer proxy.Close()

	program, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), program,
		"version", "--kubeconfig", world.kubeconfig, "--server", "https://hub.test", "--tls-server-name", hub.Hostname())
	cmd.Env = []string{asProgram + "=true", "HTTPS_PROXY=http://user:pass@" + proxy.Listener.Addr().String()}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("v1.2.3")) {
		t.Errorf("%v:\n%s", err, out)
	}
}

func tunnel(w http.ResponseWriter, r *http.Request, address string) error {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
	if err != nil {
		return err
	}
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return errors.Join(err, server.Close())
	}
	// Either copy ends with an error when the command exits.
	go func() { _, _ = io.Copy(caller, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), server)) }()
	_, _ = io.Copy(server, caller)
	return errors.Join(caller.Close(), server.Close())
}
