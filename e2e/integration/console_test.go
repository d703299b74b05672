package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestAFirstSignInGivesANamespaceOnce(t *testing.T) {
	s, name := newScenario(t), "First.User+x@example.com"
	user := s.enterConsole(name, soloGroup, teamGroup)
	own := s.personal(name)
	if !strings.HasPrefix(own.namespace, "user-first-user-x-") {
		t.Errorf("the namespace is %s", own.namespace)
	}
	user.sees("new", "Shell", "<option selected>"+own.namespace, teamNamespace)
	user.sees("new/shell", "May wait for a disk", "untick")
	user.sees("new/shell?keep=no", "Can start now", "Running workspaces", "1 of 1 free")
	s.shows(user.post("new/shell", "name", "one", "keep", "no"), http.StatusOK, "goes into the workspace")
	own.await("one", berth.WorkspaceRunning)
	user.sees("new/shell", "Would wait", "0 of 1 free")
	user.post("new/shell", "name", "two", "keep", "no")
	user.sees(pagePath(own.get("two")), "The quota is used up", "in the queue")
	s.enterConsoleAsAdmin().sees("fleet/queue", ">two</a>", "Waiting for quota")

	s.must(hub.Client.Delete(s.ctx, &berth.WorkspaceQuota{ObjectMeta: own.meta("default")}))
	s.must(hub.Client.DeleteAllOf(s.ctx, &rbacv1.RoleBinding{}, client.InNamespace(own.namespace)))
	user = s.enterConsole(name, soloGroup)
	user.sees("new", "nowhere to create")
	user.sees("", "No workspaces yet")
	s.must(s.absent(hub.Client, own.key("default"), &berth.WorkspaceQuota{}))
	s.enterConsole("outsider@example.com").sees("new", "nowhere to create")
}

func TestTheConsoleActsWithTheUsersOwnRights(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.GroupKind, teamGroup)
	owner, colleague, outsider := s.enterConsole(ownerName, teamGroup), s.enterConsole(guestName, teamGroup), s.enterConsole("other@example.com", soloGroup)
	form := "new/shell?namespace=" + s.namespace
	owner.sees(form, `value="yes" checked`, "does not let you read the secrets")
	s.lacks(owner.sees(form+"&keep=no"), `value="yes" checked`)
	s.lacks(owner.sees(form+"&data-name=missing", "Would wait"), "Can start now")

	s.shows(owner.post(form, "name", "Résumé 2", "secret-name", "payroll", "secret-value", "/kept"),
		http.StatusUnprocessableEntity, `may not get Secret "payroll"`, `value="Résumé 2"`, `value="/kept"`)
	s.shows(owner.post(form, "name", "a", "home-size", "1e99999"), http.StatusUnprocessableEntity, "number of GiB")
	owner.post(form, "name", "Résumé 2", "keep", "no", "size", "medium", "env-name", "PRICE", "env-value", "$(HOME)", "git-url", "https://git.test/a.git")
	ws := s.await("resume-2", berth.WorkspaceRunning)
	want := berth.WorkspaceSpec{
		Kind: "shell", DisplayName: "Résumé 2", Owner: ownerName, Git: &berth.GitSource{URL: "https://git.test/a.git"},
		Storage: &berth.WorkspaceStorage{Type: berth.StorageEphemeral},
		PodTemplate: berth.WorkspacePodTemplate{
			Options: berth.WorkspaceOptions{ImageConfig: "shell", PodConfig: "medium"}, Env: []corev1.EnvVar{{Name: "PRICE", Value: "$$(HOME)"}},
		},
	}
	if diff := cmp.Diff(want, ws.Spec); diff != "" {
		t.Error(diff)
	}
	s.shows(owner.post(form, "name", "resume-2"), http.StatusConflict, "That name is taken")
	owner.sees(pagePath(ws)+"/events", "Placed on")

	for _, page := range []string{"", "?show=all", "deleted"} {
		s.lacks(outsider.sees(page), "resume-2")
	}
	for _, page := range []string{pagePath(ws), pagePath(ws) + "/open", pagePath(ws) + "/log.txt", form, "fleet", "fleet/queue"} {
		s.lacks(s.shows(outsider.fetch(consoleURL(page)), http.StatusForbidden), "Résumé")
	}
	s.shows(outsider.post("fleet/members/east/cordon"), http.StatusForbidden)
	s.lacks(colleague.sees(""), "resume-2")
	s.lacks(colleague.sees("?show=all", "Résumé 2"), "/pause", "/open")
	s.shows(colleague.act(ws, "pause"), http.StatusForbidden, "only a workspace's owner")
	s.shows(colleague.act(ws, "delete", "confirm", ws.Name), http.StatusForbidden)
	s.shows(colleague.act(ws, "restart"), http.StatusUnprocessableEntity, "only its owner or an admin")

	owner.act(ws, "share", "users", guestName+"\r\n\r\n"+guestName, "groups", "CN=Lab, O=Example")
	if diff := cmp.Diff(berth.Sharing{Users: []string{guestName}, Groups: []string{"CN=Lab, O=Example"}}, s.get(ws.Name).Spec.Sharing); diff != "" {
		t.Error(diff)
	}
	s.lacks(s.shows(owner.act(ws, "share", "users", "late@example.com"), http.StatusConflict, "nothing was saved", guestName+"</textarea>"), "late@example.com")
	s.shows(owner.act(ws, "share", "users", guestName, "users-before", guestName, "groups-before", "CN=Lab, O=Example"), http.StatusOK)
	s.lacks(colleague.sees("", "Résumé 2", "/open"), "/pause")
	owner.act(ws, "resize", "size", "small")
	if ws = s.awaitNewPod(ws); ws.Spec.PodTemplate.Options.PodConfig != "small" {
		t.Errorf("the options are %+v", ws.Spec.PodTemplate.Options)
	}
	owner.act(ws, "restart")
	s.awaitNewPod(ws)
	s.shows(owner.post(pagePath(ws)+"/pause", "uid", "an-earlier-one"), http.StatusConflict, "Nothing was done")
	s.shows(owner.act(ws, "delete", "confirm", "yes"), http.StatusUnprocessableEntity, "Nothing was deleted")
	owner.act(ws, "delete", "confirm", ws.Name)
	s.awaitGone(hub.Client, s.key(ws.Name), &berth.Workspace{})
}

func TestTheConsoleRefusesOtherSitesAndKeepsMarkupText(t *testing.T) {
	const markup = `<img src=x onerror="alert(1)">`
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	ws := s.serve("a", mirror, func(spec *berth.WorkspaceSpec) { spec.DisplayName = markup })
	user := s.enterConsole(ownerName, teamGroup)
	for _, path := range []string{"", "?q=" + strings.ReplaceAll(markup, " ", "+"), pagePath(ws), pagePath(ws) + "/settings"} {
		page := user.sees(path, markup)
		s.lacks(page, "<img src=x")
		if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'; script-src 'self';") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
	}
	s.seenBy(user.visit(consoleURL(pagePath(ws) + "/open")))

	pause, body := consoleURL(pagePath(ws)+"/pause"), "token="+user.token+"&uid="+string(ws.UID)
	for _, header := range [][]string{{"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}, {"Origin", originOf(ws.Status.URL)}} {
		s.shows(user.do(http.MethodPost, pause, strings.NewReader(body), append(header, "Content-Type", "application/x-www-form-urlencoded")...), http.StatusForbidden, "another origin")
		s.shows(user.fetch(consoleURL(""), header...), http.StatusForbidden, "another origin")
	}
	s.shows(user.fetch(originOf(ws.Status.URL)+"/console/"), http.StatusNotFound, "the console is at")
	for _, token := range []string{"", s.enterConsole(ownerName).token} {
		s.shows(consoleUser{user.browser, token}.act(ws, "pause"), http.StatusForbidden, "another site")
	}
	s.shows(user.act(ws, "pause", "pad", strings.Repeat("x", 256<<10)), http.StatusRequestEntityTooLarge, "256 KiB")
	if s.get("a").Spec.Paused {
		t.Error("a refused form paused the workspace")
	}
	if landed := user.act(ws, "pause", "back", "//elsewhere.test/console/").url.String(); landed != consoleURL(pagePath(ws)) {
		t.Errorf("the form led to %s", landed)
	}
	s.shows(user.post("sign-out"), http.StatusUnauthorized, "Sign in to Berth", "You are signed out")
}

func TestALinkAsksBeforeItSignsInSomeoneWhoMayNotWantIt(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, guestName)
	s.must(hub.AwaitConnectAPI(s.ctx))
	asGuest := clusters.Fleet.Cluster("hub").UserConfig(guestName)
	for site, b := range map[string]browser{"none": s.enterConsole(ownerName).browser, "cross-site": s.browser(), "same-site": s.browser()} {
		link := s.linkFrom(s.connectAPI(asGuest, http.MethodPost, "consolelinks"))
		token := s.find(s.shows(b.navigateFrom(site, link), http.StatusOK, "Sign in as "+guestName+"?"), `name="token" value="([^"]+)"`)
		s.shows(b.do(http.MethodPost, link, nil, "Sec-Fetch-Site", "cross-site"), http.StatusForbidden, "another origin")
		s.lacks(b.fetch(consoleURL("")), guestName)
		s.shows(consoleUser{b, token}.post("enter"), http.StatusOK, guestName, "Sign out")
		s.shows(b.paste(link), http.StatusUnauthorized, "has been used")
	}
}

func TestALinkIsNoWayToALongerCredential(t *testing.T) {
	s := newScenario(t)
	admin, challenge := s.enterConsoleAsAdmin(), strings.Repeat("a", 43)
	s.shows(admin.post("cli", "challenge", challenge), http.StatusForbidden, "not enough for berth login")
	start := s.find(s.shows(admin.paste(consoleURL("cli?challenge="+challenge)), http.StatusForbidden), `id="sign-in"[^>]* href="([^"]+)"`)
	s.shows(admin.signIn(hub.Options.Gateway.URL+start, ownerName), http.StatusOK, "asks to act as")

	robot := "system:serviceaccount:" + s.namespace + ":robot"
	s.grant("berth-user", rbacv1.UserKind, robot)
	s.eventually("the service account to be refused", func() error {
		body, err := s.connectAPI(clusters.Fleet.Cluster("hub").UserConfig(robot), http.MethodPost, "consolelinks").DoRaw(s.ctx)
		if err == nil || !strings.Contains(string(body), "is a service account") {
			return fmt.Errorf("the answer is %s", body)
		}
		return nil
	})
}

func TestANewWorkspaceKeepsItsFilesAndItsRepositoryCanChange(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	user, form := s.enterConsole(ownerName, teamGroup), "new/shell?namespace="+s.namespace
	user.sees(form, "May wait for a disk")
	user.post(form, "name", "diskless")
	user.sees(pagePath(s.get("diskless")), "cannot give it a disk")

	s.offerDisks(east)
	s.setMember(east, func(m *berth.MemberCluster) { m.Spec.Defaults.StorageClassName = berth.ObjectName(s.namespace) })
	s.setMember(west, func(m *berth.MemberCluster) { m.Spec.Unschedulable = true })
	user.sees(form+"&home-size=5", "No cluster can give it a disk of this size")
	user.sees(form+"&home-size=0.1", "Can start now")
	user.post(form, "name", "My notes", "home-size", "0.1", "git-url", "https://git.test/typo.git")
	ws := s.await("my-notes", berth.WorkspaceRunning)
	if !ws.Spec.Storage.Async() {
		t.Errorf("the home is %+v", ws.Spec.Storage)
	}
	user.sees(pagePath(ws)+"/settings", `value="https://git.test/typo.git"`)
	s.shows(user.act(ws, "repository", "git-url", "https://me:secret@git.test/a.git"), http.StatusUnprocessableEntity, "must look like")
	for address, want := range map[string]*berth.GitSource{"https://git.test/a.git": {URL: "https://git.test/a.git", Ref: "v1", Directory: "b"}, "": nil} {
		s.shows(user.act(ws, "repository", "git-url", address, "git-ref", "v1", "git-directory", "b"), http.StatusOK)
		if diff := cmp.Diff(want, s.get(ws.Name).Spec.Git); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheConsoleShowsWhatAKindSays(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	name := s.kind("menu", requesting("10m"))
	ws := s.run("a", ofKind(name), ownedBy(ownerName))
	edit(s, hub.Client, client.ObjectKey{Name: name}, func(k *berth.WorkspaceKind) {
		k.Spec.Spawner.Deprecated, k.Spec.Spawner.DeprecationMessage = true, "Use Shell."
		k.Spec.Spawner.Logo = &berth.Picture{URL: "data:image/svg+xml;base64,PHN2Zy8+"}
		sizes := &k.Spec.PodTemplate.Options.PodConfig.Values
		(*sizes)[0].Redirect = &berth.Redirect{To: "medium", Message: &berth.RedirectMessage{Level: "Warning", Text: "Small is going away."}}
		(*sizes)[1].Spec.Resources.Requests["cpu"] = resource.MustParse("5000")
	})
	user := s.enterConsole(ownerName, teamGroup)
	user.sees("", "The size “Small” is replaced by “Medium”", "Small is going away.")
	user.sees("new", "Deprecated", "Use Shell.", "/console/kinds/"+name+"/logo")
	user.sees("new/"+name+"?keep=no&namespace="+ws.Namespace, "Can start now", "No cluster has room for it now")
	if logo := s.shows(user.fetch(consoleURL("kinds/"+name+"/logo")), http.StatusOK, "<svg/>"); !strings.HasSuffix(logo.header.Get("Content-Security-Policy"), "sandbox") {
		t.Errorf("a picture has the headers %v", logo.header)
	}
}

func TestTheListIsPagedAndSearched(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	for i := range 30 {
		s.create(fmt.Sprintf("w%02d", i), ownedBy(ownerName), paused(true))
	}
	user := s.enterConsole(ownerName)
	first := user.sees("", "1–25 of 30", ">w00<", ">w24<")
	s.lacks(first, ">w25<", `rel="prev"`)
	s.lacks(user.sees(strings.TrimPrefix(s.find(first, `rel="next" href="([^"]+)"`), "/console/"), "26–30 of 30", ">w29<"), ">w24<", `rel="next"`)
	s.lacks(user.sees("?q=W27+paused&page=9", ">w27<"), ">w26<")
	user.sees("?q=nothing", "Nothing matches")
}

func TestAnAdminDrainsAMemberFromTheConsole(t *testing.T) {
	s := newScenario(t)
	s.setMember(west, func(m *berth.MemberCluster) { m.Spec.Unschedulable = true })
	s.setMember(east, func(*berth.MemberCluster) {})
	s.run("stays")
	s.run("goes")
	s.set("goes", paused(true))
	s.await("goes", berth.WorkspacePaused)
	admin := s.enterConsoleAsAdmin()
	admin.sees("fleet", "east", "Cordoned", "2 workspaces", "CPU", "Memory", "<progress")
	admin.post("fleet/members/west/uncordon")
	admin.sees("fleet?q=west", "Ready")
	admin.post("fleet/members/east/drain")
	admin.sees("fleet?q=east", "Some could not move", "1 of 2 moved", ">stays</a>", "Try again", "Stop draining", "every hour")
	settings := &berth.MemberDrain{MoveRequest: berth.MoveRequest{Cluster: west.Name}, Parallel: 2}
	edit(s, hub.Client, client.ObjectKey{Name: east.Name}, func(m *berth.MemberCluster) { m.Spec.Drain = settings })
	admin.sees("fleet?q=east", "moves its workspaces to west")
	s.shows(admin.post("fleet/members/east/drain"), http.StatusOK)
	if diff := cmp.Diff(settings, s.member(east.Name).Spec.Drain); diff != "" {
		t.Error(diff)
	}
	if got := s.get("goes").Status.Cluster; got != west.Name {
		t.Errorf("the paused workspace is on %s", got)
	}
	admin.post("fleet/members/east/uncordon")
	if diff := cmp.Diff(berth.MemberClusterSpec{}, s.member(east.Name).Spec); diff != "" {
		t.Error(diff)
	}
	admin.sees("fleet/storage", "Fleet")
	admin.sees("fleet/orphans", "No orphans")
}
