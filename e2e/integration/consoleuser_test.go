package integration

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	berthhub "github.com/berth-project/berth/hub"
)

// Members of the first group get a namespace each, and those of the second share one.
const (
	soloGroup     = "scientists"
	teamGroup     = "lab"
	teamNamespace = "the-lab"
)

func namespaceRules() []berthhub.NamespaceRule {
	return []berthhub.NamespaceRule{
		{Group: soloGroup, Labels: map[string]string{"tier": "free"}, Quota: &berth.WorkspaceQuotaSpec{Total: corev1.ResourceList{"workspaces": resource.MustParse("1")}}},
		{Group: teamGroup, Namespace: teamNamespace},
	}
}

// consoleUser is a browser that is signed in to the console.
type consoleUser struct {
	browser

	token string
}

func consoleURL(path string) string { return hub.Options.Gateway.URL + "/console/" + path }

// find returns what the pattern's first group matches in a page.
func (s *scenario) find(page shown, pattern string) string {
	s.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page.body)
	if match == nil {
		s.Fatalf("%s has nothing like %s:\n%s", page.url, pattern, page.body)
	}
	return html.UnescapeString(match[1])
}

func (s *scenario) enterConsole(email string, groups ...string) consoleUser {
	s.Helper()
	b := s.browser()
	start := s.find(s.shows(b.visit(hub.Options.Gateway.URL), http.StatusUnauthorized, "Sign in to Berth"), `id="sign-in"[^>]* href="([^"]+)"`)
	return s.signedIn(b, b.signIn(hub.Options.Gateway.URL+start, email, groups...))
}

// enterConsoleAsAdmin takes the link that `berth open` would.
func (s *scenario) enterConsoleAsAdmin() consoleUser {
	s.Helper()
	s.must(hub.AwaitConnectAPI(s.ctx))
	link, b := s.linkFrom(s.connectAPI(hub.Admin, http.MethodPost, "consolelinks")), s.browser()
	admin := s.signedIn(b, b.paste(link))
	s.shows(s.browser().visit(link), http.StatusUnauthorized, "has been used")
	return admin
}

// paste opens an address as the address bar or a terminal does.
func (b browser) paste(address string) shown {
	b.s.Helper()
	return b.navigateFrom("none", address)
}

func (b browser) navigateFrom(site, address string) shown {
	b.s.Helper()
	return b.fetch(address, "Accept", "text/html", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document", "Sec-Fetch-Site", site)
}

func (s *scenario) signedIn(b browser, landing shown) consoleUser {
	s.Helper()
	return consoleUser{b, s.find(s.shows(landing, http.StatusOK, "Sign out"), `name="token" value="([^"]+)"`)}
}

// post sends a form as the console's own page would. Its fields are names and values in turn.
func (u consoleUser) post(path string, fields ...string) shown {
	u.s.Helper()
	form := url.Values{"token": {u.token}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return u.do(http.MethodPost, consoleURL(path), strings.NewReader(form.Encode()),
		"Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin")
}

func pagePath(ws *berth.Workspace) string { return "workspaces/" + ws.Namespace + "/" + ws.Name }

func (u consoleUser) act(ws *berth.Workspace, action string, fields ...string) shown {
	u.s.Helper()
	return u.post(pagePath(ws)+"/"+action, append(fields, "uid", string(ws.UID))...)
}

// sees waits until a page has the phrases.
func (u consoleUser) sees(path string, phrases ...string) (page shown) {
	u.s.Helper()
	u.s.eventually(fmt.Sprintf("%s to show %q", path, phrases), func() error {
		if page = u.fetch(consoleURL(path)); page.code != http.StatusOK || !containsAll(html.UnescapeString(page.body), phrases) {
			return fmt.Errorf("it is %d: %s", page.code, page.body)
		}
		return nil
	})
	return page
}

func (s *scenario) lacks(page shown, phrases ...string) {
	s.Helper()
	for _, phrase := range phrases {
		if strings.Contains(page.body, phrase) {
			s.Errorf("%s has %q:\n%s", page.url, phrase, page.body)
		}
	}
}

// personal returns a scenario in the user's own namespace.
func (s *scenario) personal(user string) *scenario {
	s.Helper()
	var all corev1.NamespaceList
	s.must(hub.Client.List(s.ctx, &all, client.MatchingLabels{"tier": "free"}))
	for _, namespace := range all.Items {
		if namespace.Annotations["berth.dev/user"] == user {
			own := &scenario{s.T, s.ctx, namespace.Name}
			s.Cleanup(own.deleteWorkspaces)
			return own
		}
	}
	s.Fatalf("%s has no namespace", user)
	return nil
}
