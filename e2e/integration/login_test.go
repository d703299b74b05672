package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// withoutKubeconfig returns the berth command on a machine that has no cluster's credentials.
func (d desk) withoutKubeconfig(args ...string) *exec.Cmd {
	cmd := d.command(filepath.Join(d.dir, "berth"), args...)
	cmd.Env = append(os.Environ(), "HOME="+d.dir, "XDG_CONFIG_HOME="+filepath.Join(d.dir, "config"), "KUBECONFIG=", "BROWSER=true")
	return cmd
}

func (d desk) prints(code int, phrase string, args ...string) string {
	d.Helper()
	out, got := d.outcome(d.withoutKubeconfig(args...))
	if got != code || !strings.Contains(out, phrase) {
		d.Fatalf("berth %s ended with %d, want %d and %q:\n%s", args, got, code, phrase, out)
	}
	return out
}

// login runs the command, and has the user allow it. It returns the command's exit code.
func (d desk) login(user consoleUser, alterCode func(string) string, args ...string) int {
	d.Helper()
	cmd := d.withoutKubeconfig(append([]string{"login"}, args...)...)
	progress, err := cmd.StderrPipe()
	d.must(err)
	input, err := cmd.StdinPipe()
	d.must(err)
	d.must(cmd.Start())
	line, _ := bufio.NewReader(progress).ReadString('\n')
	address, found := strings.CutPrefix(strings.TrimSpace(line), "Allow the sign-in at ")
	if !found {
		d.Fatalf("it printed %q", line)
	}
	asked := d.shows(user.visit(address), http.StatusOK, "asks to act as").url.Query()
	answer := user.post("cli", "challenge", asked.Get("challenge"), "loopback", asked.Get("loopback"))
	if asked.Get("loopback") == "" {
		_, err = fmt.Fprintln(input, alterCode(d.find(answer, `id="code"[^>]*>([^<]+)`)))
		d.must(err)
	} else {
		d.shows(answer, http.StatusOK, "close this tab")
	}
	_, _ = io.Copy(io.Discard, progress)
	_ = cmd.Wait() // the exit code says enough
	return cmd.ProcessState.ExitCode()
}

func TestLoginServesTheCLIWithoutAKubeconfig(t *testing.T) {
	d := newEmptyDesk(t)
	d.grant("berth-user", rbacv1.UserKind, "cli@example.com")
	d.run("a", on(east), ownedBy("cli@example.com"))
	var info corev1.ConfigMap
	d.must(hub.Client.Get(d.ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "berth-hub-info"}, &info))
	d.must(os.WriteFile(filepath.Join(d.dir, "ca.crt"), []byte(info.Data["ca.crt"]), 0o600))
	user, address := d.enterConsole("cli@example.com"), hub.Options.Gateway.URL

	d.prints(1, "--certificate-authority", "login", address)
	if code := d.login(user, nil, address+"/console/", "--certificate-authority", "ca.crt"); code != 0 {
		t.Fatalf("the sign-in ended with %d", code)
	}
	d.prints(0, "Running", "list")
	d.prints(1, `User "cli@example.com" cannot list`, "list", "-A")
	d.prints(0, "is Paused", "pause", "a")
	d.prints(0, "is Running", "resume", "a")
	d.must(hub.AwaitConnectAPI(d.ctx))
	d.prints(0, "/_berth/enter?token=", "open", "a", "--print")
	d.shows(d.browser().paste(strings.TrimSpace(d.prints(0, "/console/enter", "open", "--print"))), http.StatusOK, "cli@example.com", "Sign out")
	d.eventually("SSH", func() error {
		if out, code := d.outcome(d.withoutKubeconfig("ssh", "a", "--", "echo", "inside")); code != 0 || !strings.Contains(out, "inside") {
			return fmt.Errorf("it ended with %d: %s", code, out)
		}
		return nil
	})

	file := filepath.Join(d.dir, "config", "berth", "sign-in")
	if stat, err := os.Stat(file); err != nil || stat.Mode().Perm() != 0o600 {
		t.Errorf("the sign-in's file is %v, %v", stat, err)
	}
	saved, err := clientcmd.LoadFromFile(file)
	d.must(err)
	bearer, kube := "Bearer "+saved.AuthInfos["cli@example.com"].Token, address+"/cli/kube"
	list := kube + "/apis/" + berth.GroupVersion.String() + "/workspaces"
	for _, path := range []string{"/api/v1/namespaces/" + d.namespace + "/secrets", "/apis/berth.dev/%2e%2e/apps/v1/deployments", "/apis/berth.dev.example.com/v1"} {
		d.shows(user.fetch(kube+path, "Authorization", bearer), http.StatusForbidden, "needs a kubeconfig")
	}
	d.shows(user.fetch(list, "Authorization", bearer, "Impersonate-Group", "system:masters"), http.StatusForbidden, "cli@example.com")
	d.shows(user.fetch(list), http.StatusUnauthorized, "berth login")
	d.shows(user.fetch(consoleURL("cli?challenge="+strings.Repeat("a", 43)+"&loopback="+url.QueryEscape("80@elsewhere.test"))), http.StatusBadRequest)

	if code := d.login(user, func(code string) string { return code + "X" }, "--no-browser"); code != 1 {
		t.Errorf("a mistyped code ended with %d", code)
	}
	if code := d.login(user, strings.ToLower, "--no-browser"); code != 0 {
		t.Errorf("a pasted code ended with %d", code)
	}
	d.prints(0, "signed out", "logout")
	d.prints(1, "", "list")
}
