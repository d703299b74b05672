//go:build e2e

package kind_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/testbed"
)

const (
	// newcomerGroup has a namespace rule.
	newcomerGroup = "scientists"
	newcomer      = "newcomer@example.com"

	markup = `<b onclick="x">bold</b>`
	thesis = "thesis-b-onclick-x-bold-b"
)

// tour is a new user's first visit to the console.
type tour struct {
	team
	browser

	root string
}

func (p people) testConsole(t *testing.T) {
	gateway, err := p.GatewayURL()
	must(t, err)
	u := tour{team{suite: p.suite}, p.newBrowser(t), gateway + "/console/"}
	u.enterConsole(u.root, newcomer)
	u.see("h2", "No workspaces yet")
	u.screenshot("empty")
	u.namespace = p.personalNamespace(t, newcomer)
	t.Cleanup(func() { u.deleteWorkspaces(t) })

	w := u.create(t)
	u.pauseAndResume(t)
	u.moveAndRestore(t, w.Status.Cluster)
	u.showMarkup(t)
	u.stayHidden(t)
	u.showFleet(t)
	u.deleteAndUndelete(t)
}

func (b browser) enterConsole(root, email string) {
	b.t.Helper()
	b.open(root)
	b.screenshot("sign-in")
	b.click("#sign-in")
	b.fillInProvider(email, newcomerGroup)
}

func (s *suite) personalNamespace(t *testing.T, user string) string {
	var all corev1.NamespaceList
	must(t, s.clients[hub].List(t.Context(), &all))
	for _, namespace := range all.Items {
		if namespace.Annotations["berth.dev/user"] == user {
			return namespace.Name
		}
	}
	t.Fatalf("%s has no namespace", user)
	return ""
}

func (u tour) page(tab string) { u.open(u.root + "workspaces/" + u.namespace + "/" + thesis + tab) }

func (u tour) serveRepository(t *testing.T) string {
	handler, err := testbed.GitServer(t.Context(), t.TempDir())
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(u.gateway(t), "0"))
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/project.git"
}

// create ends in JupyterLab, with no click after the form's.
func (u tour) create(t *testing.T) *berth.Workspace {
	u.click("#new")
	u.see(".kind h2", "JupyterLab")
	u.screenshot("kinds")
	u.click(`a[href^="/console/new/jupyterlab"]`)
	u.see("#size-small", "Can start now")
	u.see("#quota", "2 of 2 free")
	u.fill("[name=name]", "Thesis "+markup)
	u.fill("[name=git-url]", u.serveRepository(t))
	u.fill("[name=home-size]", "0.25")
	u.click(".fold summary")
	u.click("#add-env")
	u.do("typing a variable", chromedp.KeyEvent("GREETING"+kb.Tab+"$(hello)"))
	u.screenshot("form")
	u.click("#create")
	u.see("h1", "Thesis "+markup)
	u.see(".steps", "Pulling")
	u.screenshot("progress")
	u.see(".jp-DirListing-itemText", "project")
	w := u.await(t, thesis, berth.WorkspaceRunning)
	u.wantOutput(t, w, `cat project/README; echo "$GREETING"; echo first >draft`, "two\n$(hello)")
	return w
}

// pauseAndResume stays on the list, which follows by itself.
func (u tour) pauseAndResume(t *testing.T) {
	u.open(u.root)
	u.press(`[aria-label^="Pause"]`)
	u.see(".badge", "Paused")
	u.see("[data-label='Last snapshot']", "just now")
	u.press(`[aria-label^="Resume"]`)
	u.see(".badge", "Running")
	u.press(".more summary")
	u.screenshot("list")
	u.wantOutput(t, u.await(t, thesis, berth.WorkspaceRunning), "cat draft; rm -r project; echo second >draft", "first")
}

func (u tour) moveAndRestore(t *testing.T, from string) {
	first := u.await(t, thesis, berth.WorkspaceRunning).Status.Snapshots.Head.ID
	to := map[string]string{east: west, west: east}[from]
	u.click(`.more a[href$="#move"]`)
	u.fill("#move select", to)
	u.screenshot("settings")
	u.click("#move button")
	u.see("#operations", "has moved from "+from+" to "+to)
	u.see("#cluster", to)
	u.screenshot("overview")
	// A clone that was removed does not come back.
	u.wantOutput(t, u.await(t, thesis, berth.WorkspaceRunning, onlyOn(to)), "cat draft; test ! -e project", "second")

	u.page("/snapshots")
	u.click(chromedp.CSS(fmt.Sprintf("#snapshot-%s button", first)))
	u.see("#confirm-text", "all files")
	u.screenshot("confirm")
	u.click("dialog .primary")
	u.see("#operations li:first-child", "Restore")
	u.see("#operations li:first-child", "Succeeded")
	u.see("h1 .badge", "Running")
	u.screenshot("snapshots")
	u.wantOutput(t, u.await(t, thesis, berth.WorkspaceRunning), "cat draft project/README", "first\ntwo")
	u.page("/events")
	u.see("#events", "Moved from "+from)
	u.screenshot("events")
}

// showMarkup has it in a log that is being followed, and in a state's message.
func (u tour) showMarkup(t *testing.T) {
	u.page("/logs")
	u.see("#log", "Jupyter Server")
	u.wantOutput(t, u.await(t, thesis, berth.WorkspaceRunning), fmt.Sprintf("echo '%s' >/proc/1/fd/1", markup), "")
	u.see("#log", markup)
	u.screenshot("logs")

	u.open(u.root + "new/shell")
	u.fill("[name=name]", "typo")
	u.click("#keep")
	u.fill("[name=git-url]", "http://127.0.0.1:1/<i>typo</i>"+kb.Enter)
	u.see(".notice", "The repository was not cloned. http://127.0.0.1:1/<i>typo</i> was not cloned")
	u.see("h1 .badge", "Running")
	u.open(u.root + "new/shell")
	u.click("#keep")
	u.fill("[name=name]", "third"+kb.Enter)
	u.see("#progress", "The quota is used up")
	u.screenshot("waiting")
	u.open(u.root)
	u.see(".notice", "<i>typo</i>")
	u.onPhoneInTheDark("list")
}

func (u tour) stayHidden(t *testing.T) {
	b := u.newBrowser(t)
	b.enterConsole(u.root, "second@example.com")
	b.see("h2", "No workspaces yet")
	b.open(u.root + "?show=all")
	b.see("h2", "No workspaces yet")
	for _, page := range []string{"workspaces/" + u.namespace + "/" + thesis, "fleet"} {
		b.open(u.root + page)
		b.see("h1", "Not allowed")
	}
	b.screenshot("not-allowed")
}

func (u tour) showFleet(t *testing.T) {
	b := u.newBrowser(t)
	b.open(strings.TrimSpace(u.berth(t, "open", "--print")))
	b.fill("[name=show]", "All")
	b.fill("[name=q]", "third")
	b.see("#list", "Waiting")
	for _, page := range [][3]string{
		{"", "#member-east", "Disk (" + homesClass + ")"}, {"/queue", "#queue", "third"}, {"/storage", "#storage", "Local disks"}, {"/orphans", "#orphans", "No orphans"},
	} {
		b.open(u.root + "fleet" + page[0])
		b.see(page[1], page[2])
		b.screenshot("fleet" + strings.ReplaceAll(page[0], "/", "-"))
	}
	b.open(u.root + "fleet")
	b.onPhoneInTheDark("fleet")
}

func (u tour) deleteAndUndelete(t *testing.T) {
	u.berth(t, "delete", "third")
	u.page("/settings")
	u.onPhoneInTheDark("settings")
	u.fill("[name=confirm]", thesis+kb.Enter)
	eventually(t, "it to go", func(ctx context.Context) error {
		return gone(ctx, u.clients[hub], client.ObjectKey{Namespace: u.namespace, Name: thesis}, &berth.Workspace{})
	})
	u.click(`a[href="/console/deleted"]`)
	u.see("#homes", thesis)
	u.see("#homes", "Thesis "+markup)
	u.screenshot("deleted")
	u.click("#homes tbody button")
	u.see("#undeletes", "is back")
	u.wantOutput(t, u.await(t, thesis, berth.WorkspaceRunning), "cat draft", "first")
}
