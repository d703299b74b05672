//go:build e2e

package kind_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/idp"
)

const clientSecret = "oidc-client"

// startProvider starts an OIDC provider, and returns a file of the hub's values for it.
func (s *suite) startProvider(t *testing.T) string {
	gateway, err := s.GatewayURL()
	must(t, err)
	provider, err := idp.Start(t.Context(), s.gateway(t), gateway+"/oauth/callback")
	must(t, err)
	t.Cleanup(provider.Close)
	values, err := yaml.Marshal(map[string]map[string]string{"oidc": {
		"issuer": provider.Issuer, "clientID": idp.ClientID, "clientSecretName": clientSecret, "caBundle": string(provider.CA),
	}})
	must(t, err)
	values = fmt.Appendf(values, "console: {namespaceRules: [{group: %s, quota: {total: {workspaces: 2, memory: 4Gi, storage: 20Gi}}}]}\n", newcomerGroup)
	file := filepath.Join(t.TempDir(), "oidc.yaml")
	must(t, os.WriteFile(file, values, 0o600))
	return file
}

// addClientSecret waits for the install to make the namespace.
func (s *suite) addClientSecret(ctx context.Context) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: clientSecret},
		StringData: map[string]string{"secret": idp.ClientSecret},
	}
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := client.IgnoreAlreadyExists(s.clients[hub].Create(ctx, secret))
		return err == nil, client.IgnoreNotFound(err)
	})
}

func (p people) testJupyterLab(t *testing.T) {
	url := p.await(t, notebook, berth.WorkspaceRunning).Status.URL
	b := p.newBrowser(t)
	b.signIn(url, user)
	b.runCell("print(6 * 7)", "42")
	b.screenshot("cell")

	b.open("about:blank")
	p.berth(t, "pause", notebook)
	b.open(url)
	b.see("h1", "notebook is paused")
	b.screenshot("paused")
	b.click("main button")
	b.see("h1", "notebook is starting")
	b.screenshot("starting")
	b.see(".jp-DirListing-itemText", "Untitled.ipynb")
}

// runCell types the code into a new notebook.
func (b browser) runCell(code, want string) {
	b.t.Helper()
	b.see(".jp-LauncherCard", "Python 3")
	b.do("waiting for the splash screen to go", chromedp.WaitNotPresent(chromedp.CSS("#jupyterlab-splash")))
	b.click(`.jp-LauncherCard[data-category="Notebook"]`)
	b.see(".jp-StatusBar-Widget", "Idle")
	b.click(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell .cm-content")
	b.do("typing", chromedp.KeyEvent(code))
	b.click(`.jp-NotebookPanel:not(.lm-mod-hidden) [data-command="notebook:run-cell-and-select-next"]`)
	b.see(".jp-OutputArea-output", want)
}

func (p people) testCodeServer(t *testing.T) {
	w := p.await(t, editor, berth.WorkspaceRunning)
	p.wantOutput(t, w, "echo written-in-the-pod >greeting.txt", "")
	b := p.newBrowser(t)
	b.signIn(w.Status.URL, "stranger@example.com")
	b.see("h1", "Forbidden")
	b.screenshot("forbidden")
	b.click("footer button")
	b.see("h1", "Signed out")
	b.screenshot("signed-out")

	b.signIn(w.Status.URL, user)
	b.see(".explorer-item", "greeting.txt")
	b.click(`.explorer-item[aria-label*="greeting.txt"]`)
	b.see(".monaco-editor .view-line", "written-in-the-pod")
	b.screenshot("editor")
}

func (p people) testSSH(t *testing.T) {
	dir := t.TempDir()
	config, sent, received := filepath.Join(dir, "config"), filepath.Join(dir, "sent"), filepath.Join(dir, "received")
	must(t, os.WriteFile(config, []byte(p.berth(t, "ssh-config")), 0o600))
	openSSH := func(program string, args ...string) string {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, append([]string{"-F", config}, args...)...)
		cmd.Stderr, cmd.WaitDelay = t.Output(), time.Second
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s %q: %v", program, args, err)
		}
		return strings.TrimSpace(string(out))
	}
	host := func(name string) string { return name + "." + p.namespace + ".berth" }
	p.await(t, editor, berth.WorkspaceRunning)
	for name, want := range map[string]string{ownClaim: "1000 /home/user", editor: "1000 /home/coder"} {
		if got := openSSH("ssh", host(name), `echo "$(id -u) $PWD"`); got != want {
			t.Errorf("ssh to %s printed %q, want %q", name, got, want)
		}
	}

	content := make([]byte, 100<<20)
	_, _ = rand.Read(content) // it never fails
	must(t, os.WriteFile(sent, content, 0o600))
	// The file stays, and gives the drain something to carry.
	openSSH("scp", sent, host(ownClaim)+":large")
	p.wantOutput(t, p.workspace(t, ownClaim, berth.WorkspaceRunning), "sha256sum large", fmt.Sprintf("%x  large", sha256.Sum256(content)))
	openSSH("scp", host(ownClaim)+":large", received)
	back, err := os.ReadFile(received)
	must(t, err)
	if !bytes.Equal(back, content) {
		t.Errorf("the %d bytes that came back are not the %d that were sent", len(back), len(content))
	}
}

// testNetworkPolicy holds the policy against the labels of real pods, since the network of Berth's own
// node image enforces none.
func (p people) testNetworkPolicy(t *testing.T) {
	c := p.clients[east]
	var policy networkingv1.NetworkPolicy
	must(t, c.Get(t.Context(), p.key("berth-workspaces"), &policy))
	selects := func(selector *metav1.LabelSelector, object client.Object) bool {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		must(t, err)
		return selector == nil || parsed.Matches(labels.Set(object.GetLabels()))
	}
	if pod := p.pod(t, p.workspace(t, ownClaim, berth.WorkspaceRunning)); !selects(&policy.Spec.PodSelector, pod) {
		t.Errorf("the policy does not select the workspace's pod, which has the labels %v", pod.Labels)
	}
	var pods corev1.PodList
	must(t, c.List(t.Context(), &pods))
	var admitted []string
	for _, pod := range pods.Items {
		var namespace corev1.Namespace
		must(t, c.Get(t.Context(), client.ObjectKey{Name: pod.Namespace}, &namespace))
		for _, rule := range policy.Spec.Ingress {
			if len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
				return (peer.NamespaceSelector != nil || pod.Namespace == p.namespace) && selects(peer.NamespaceSelector, &namespace) && selects(peer.PodSelector, &pod)
			}) {
				admitted = append(admitted, pod.Name)
			}
		}
	}
	if agent := (outage{team: p.team}).awaitProgram(t, east, nil); !slices.Equal(admitted, []string{agent.Name}) {
		t.Errorf("the policy admits %q, want only %s", admitted, agent.Name)
	}
}
