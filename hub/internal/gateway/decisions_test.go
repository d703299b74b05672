package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
)

var thesis = types.NamespacedName{Namespace: "team", Name: "thesis"}

// moving is ready on east, while west receives its files.
func moving() *berth.Workspace {
	return &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: thesis.Namespace, Name: thesis.Name},
		Spec:       berth.WorkspaceSpec{Owner: "owner"},
		Status: berth.WorkspaceStatus{
			ID: "id", State: berth.WorkspaceMoving,
			Placements: []berth.Placement{{Cluster: "west", Epoch: 2, Role: berth.PlacementIncoming}, {Cluster: "east", Epoch: 1, Role: berth.PlacementActive}},
			Conditions: []metav1.Condition{{Type: berth.ConditionReady, Status: metav1.ConditionTrue}},
		},
	}
}

func TestCrossOrigin(t *testing.T) {
	const own, other = "https://a.test", "https://b.test"
	for name, tc := range map[string]struct {
		method, origin, site, mode, destination string
		want                                    bool
	}{
		"a program":                     {method: "POST"},
		"its own WebSocket":             {method: "GET", origin: own},
		"another's WebSocket":           {method: "GET", origin: other, want: true},
		"a sandboxed page's WebSocket":  {method: "GET", origin: "null", want: true},
		"another port of the same host": {method: "GET", origin: own + ":8443", want: true},
		"its own form with no referrer": {"POST", "null", "same-origin", "navigate", "document", false},
		"a typed address":               {"GET", "", "none", "navigate", "document", false},
		"a link":                        {"GET", "", "cross-site", "navigate", "document", false},
		"a sibling's form":              {"POST", other, "same-site", "navigate", "document", true},
		"a sibling's frame":             {"GET", "", "same-site", "navigate", "iframe", true},
		"a sibling's script tag":        {"GET", "", "same-site", "no-cors", "script", true},
		"a sibling's fetch":             {"GET", other, "same-site", "cors", "empty", true},
	} {
		r := &http.Request{Method: tc.method, Header: http.Header{
			"Origin": {tc.origin}, "Sec-Fetch-Site": {tc.site}, "Sec-Fetch-Mode": {tc.mode}, "Sec-Fetch-Dest": {tc.destination},
		}}
		if got := origin.IsForeign(r, own); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnswersAffectOnlyTheirWorkspace(t *testing.T) {
	const prefix = "/workspace/connect/team/thesis/web/"
	got := http.Header{
		"Set-Cookie":      {"a=1; Domain=ws.test; Path=/", "domain=2", "__Host-berth-session-0=x", " __secure-BERTH-sign-in=x", "=__Host-berth-session-0=x"},
		"Clear-Site-Data": {`"*"`}, "Service-Worker-Allowed": {"/"}, "Cache-Control": {"max-age=60"}, "Location": {"/dir/"},
		"Content-Security-Policy": {"frame-ancestors *"}, "Cross-Origin-Resource-Policy": {"cross-origin"},
	}
	cleanResponse(got, route{workspace: moving(), port: "web", rules: berth.HTTPProxy{RemovePathPrefix: true}})
	want := http.Header{
		"Set-Cookie":           {"a=1; Path=/", "domain=2"},
		"Origin-Agent-Cluster": {"?1"}, "Service-Worker-Allowed": {prefix}, "Cache-Control": {"max-age=60", "private"}, "Location": {prefix + "dir/"},
		"Content-Security-Policy": {"frame-ancestors *", "frame-ancestors 'self'"}, "Cross-Origin-Resource-Policy": {"same-origin"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyPlainNamesAreAddresses(t *testing.T) {
	if got, ok := parseAddress(connectPath + "team/thesis/web/a%2Fb/"); !ok || got != (address{thesis, "web", "/a%2Fb/"}) {
		t.Errorf("got %+v, %v", got, ok)
	}
	for _, path := range []string{"", "team", "team/", "team/%74hesis/web/", "team%2Fthesis/web/", "team/../web/", "team/thesis/" + strings.Repeat("p", 64)} {
		if got, ok := parseAddress(connectPath + path); ok {
			t.Errorf("%q was read as %+v", path, got)
		}
	}
}

// oneWorkspace is a cache of a workspace and its kind.
type oneWorkspace struct {
	client.Reader

	get  func() *berth.Workspace
	kind *berth.WorkspaceKind
}

func (r oneWorkspace) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *berth.Workspace:
		*into = *r.get()
	case *berth.WorkspaceKind:
		*into = *r.kind
	}
	return nil
}

func TestConnectionLastsAsLongAsItsCopyIsActive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		switchAt := time.Now().Add(3 * time.Hour)
		cache := oneWorkspace{get: func() *berth.Workspace {
			ws := moving()
			if time.Now().After(switchAt) {
				ws.Status.Placements[0].Role, ws.Status.Placements[1].Role = berth.PlacementActive, berth.PlacementRetired
			}
			return ws
		}}
		g := New(Config{Guard: access.NewGuard(cache, func(context.Context, authorizationv1.SubjectAccessReviewSpec) (bool, error) { return true, nil })})
		at := placeOf(moving())
		if want := (place{"east", "team", "thesis", "id", 1}); at != want || !isReady(moving()) {
			t.Fatalf("a moving workspace is at %+v, want %+v and ready", at, want)
		}
		held, release := g.hold(t.Context(), &visit{workspace: thesis, user: access.User{Name: "owner"}}, access.Browse, at)
		defer release()
		<-held.Done()
		if late := time.Since(switchAt); late != recheckInterval || !errors.Is(context.Cause(held), errReplaced) {
			t.Errorf("it ended %s after the move, with %v", late, context.Cause(held))
		}
	})
}

func TestEachConnectionIsLoggedOnceWithNoQuery(t *testing.T) {
	var lines []string
	audit := newAuditLog(funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{}), nil)
	for _, from := range []string{"192.0.2.1:1", "192.0.2.1:1", "192.0.2.1:2"} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/lab?token=secret", nil)
		r.RemoteAddr = from
		audit.request(&visit{r: r, workspace: thesis, what: "web", user: access.User{Name: "owner"}})
	}
	line := func(port string) string {
		return `"level"=0 "msg"="Connected" "user"="owner" "namespace"="team" "workspace"="thesis" "what"="web" "from"="192.0.2.1:` + port + `" "method"="GET" "path"="/lab"`
	}
	if diff := cmp.Diff([]string{line("1"), line("2")}, lines); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
