package access

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
)

var (
	thesis = types.NamespacedName{Namespace: "team", Name: "thesis"}
	other  = types.NamespacedName{Namespace: "team", Name: "other"}
)

func TestClaims(t *testing.T) {
	plain := Claims{Username: "email", Groups: "groups"}
	for name, tc := range map[string]struct {
		claims Claims
		token  string
		// want is the zero User if the token is refused.
		want User
	}{
		"prefixes":                    {Claims{"sub", "u:", "roles", "g:"}, `{"sub": "a", "roles": ["b"], "email_verified": false}`, User{Name: "u:a", Groups: []string{"g:b", groupAuthenticated}}},
		"free text gets the issuer":   {Claims{Username: "name"}.withDefaults("https://id"), `{"name": "admin"}`, User{Name: "https://id#admin", Groups: []string{groupAuthenticated}}},
		"unless that is turned off":   {Claims{Username: "name", UsernamePrefix: "-"}.withDefaults("https://id"), `{"name": "a"}`, User{Name: "a", Groups: []string{groupAuthenticated}}},
		"an address gets no prefix":   {plain.withDefaults("https://id"), `{"email": "a"}`, User{Name: "a", Groups: []string{groupAuthenticated}}},
		"one group as text":           {plain, `{"email": "a", "groups": "b", "email_verified": "true"}`, User{Name: "a", Groups: []string{"b", groupAuthenticated}}},
		"reserved groups are dropped": {plain, `{"email": "a", "groups": ["system:masters", ""]}`, User{Name: "a", Groups: []string{groupAuthenticated}}},
		"a reserved name":             {plain, `{"email": "system:admin"}`, User{}},
		"no name":                     {plain, `{"sub": "a"}`, User{}},
		"a number for a name":         {plain, `{"email": 1}`, User{}},
		"an unverified address":       {plain, `{"email": "a", "email_verified": false}`, User{}},
		"groups of another shape":     {plain, `{"email": "a", "groups": [{"id": "b"}]}`, User{}},
	} {
		var token map[string]json.RawMessage
		if err := json.Unmarshal([]byte(tc.token), &token); err != nil {
			t.Fatal(err)
		}
		if got, err := tc.claims.user(token); !cmp.Equal(got, tc.want) || (err == nil) != (tc.want.Name != "") {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func newSessions(t *testing.T, key string) Sessions {
	t.Helper()
	sealer, err := NewSealer([]byte(strings.Repeat(key, 32)))
	if err != nil {
		t.Fatal(err)
	}
	return Sessions{sealer, time.Hour}
}

func TestSessionIsForOneHubOneWorkspaceAndOneLifetime(t *testing.T) {
	for _, groups := range []int{1, 400} {
		synctest.Test(t, func(t *testing.T) {
			sessions, scope := newSessions(t, "a"), Scope{thesis, "/"}
			user := User{Name: "owner", Groups: slices.Repeat([]string{strings.Repeat("g", 36)}, groups)}
			w, r := httptest.NewRecorder(), &http.Request{Header: http.Header{}}
			if err := sessions.Start(w, r, scope, "uid", user); err != nil {
				t.Fatal(err)
			}
			for _, line := range w.Header()["Set-Cookie"] {
				cookie, err := http.ParseSetCookie(line)
				if err != nil || len(line) > 4096 || !cookie.Secure || !cookie.HttpOnly || !IsOwnCookie(cookie.Name) {
					t.Fatalf("set the cookie %s: %v", line, err)
				}
				r.AddCookie(cookie)
			}
			time.Sleep(time.Hour - time.Second)
			if got, _ := sessions.Find(r, scope); !cmp.Equal(got.User, user) {
				t.Errorf("found %+v", got)
			}
			_, inAnotherWorkspace := sessions.Find(r, Scope{other, "/"})
			_, atAnotherHub := newSessions(t, "b").Find(r, scope)
			time.Sleep(time.Second)
			if _, late := sessions.Find(r, scope); inAnotherWorkspace || atAnotherHub || late {
				t.Errorf("it works in another workspace: %v; at another hub: %v; too late: %v", inAnotherWorkspace, atAnotherHub, late)
			}
		})
	}
}

func TestANewWorkspaceOfTheSameNameInheritsNothing(t *testing.T) {
	sessions, scope := newSessions(t, "a"), Scope{thesis, "/"}
	r := &http.Request{Header: http.Header{}}
	signInClears := func(scope Scope, uid types.UID) bool {
		w := httptest.NewRecorder()
		if err := sessions.Start(w, r, scope, uid, User{Name: "owner"}); err != nil {
			t.Fatal(err)
		}
		r.Header.Del("Cookie")
		for _, line := range w.Header()["Set-Cookie"] {
			cookie, _ := http.ParseSetCookie(line)
			r.AddCookie(cookie)
		}
		return w.Header().Get("Clear-Site-Data") == `"cache", "storage"`
	}
	got := []bool{signInClears(scope, "first"), signInClears(scope, "first"), signInClears(scope, "second")}
	if want := []bool{true, false, true}; !slices.Equal(got, want) {
		t.Errorf("the origin was cleared: %v, want %v", got, want)
	}
	if session, _ := sessions.Find(r, scope); session.IsFor("first") || !session.IsFor("second") {
		t.Error("the session is not for the second workspace alone")
	}
	if signInClears(Scope{thesis, "/path/"}, "third") {
		t.Error("an origin that all workspaces share was cleared")
	}
}

func TestTooManyGroupsAreRefused(t *testing.T) {
	user := User{Name: "owner", Groups: slices.Repeat([]string{strings.Repeat("g", 36)}, 500)}
	if err := newSessions(t, "a").Start(httptest.NewRecorder(), &http.Request{}, Scope{thesis, "/"}, "uid", user); err == nil || !strings.Contains(err.Error(), "500 groups") {
		t.Errorf("got %v", err)
	}
}

func TestLinksWorkOnceAndAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links, invitation := NewLinks(time.Minute), Invitation{User: User{Name: "owner"}, Workspace: thesis}
		tokens := make([]string, maxLinksPerUser)
		for i := range tokens {
			tokens[i], _, _ = links.Issue(invitation)
		}
		issues := func(name string) bool {
			_, _, err := links.Issue(Invitation{User: User{Name: name}})
			return err == nil
		}
		works := func(token string, at types.NamespacedName) bool {
			_, ok := links.Redeem(token, at)
			return ok
		}
		got := map[string]bool{"over the limit": issues("owner"), "another user's": issues("guest")}
		got["once"], got["twice"], got["elsewhere"] = works(tokens[0], thesis), works(tokens[0], thesis), works(tokens[1], other)
		time.Sleep(time.Minute)
		got["late"] = works(tokens[2], thesis)
		want := map[string]bool{"over the limit": false, "another user's": true, "once": true, "twice": false, "elsewhere": false, "late": false}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestAnswersAreKeptBrieflyAndThroughAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			allowed = true
			outage  error
		)
		guard := NewGuard(nil, func(context.Context, authorizationv1.SubjectAccessReviewSpec) (bool, error) { return allowed, outage })
		expect := func(after time.Duration, user string, want bool, wantErr error) {
			t.Helper()
			time.Sleep(after)
			if got, err := guard.rbac.may(t.Context(), User{Name: user}, Browse.on(thesis)); got != want || !errors.Is(err, wantErr) {
				t.Fatalf("got %v, %v; want %v, %v", got, err, want, wantErr)
			}
		}
		expect(0, "owner", true, nil)
		allowed = false
		expect(allowedFor-1, "owner", true, nil)
		expect(1, "owner", false, nil)
		allowed = true
		expect(deniedFor, "owner", true, nil)
		outage = errors.New("no answer")
		expect(0, "newcomer", false, outage)
		expect(outageGrace-allowedFor, "owner", true, nil)
		expect(allowedFor, "owner", false, outage)
	})
}
