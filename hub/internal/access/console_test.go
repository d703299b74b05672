package access

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

func TestNoChainOfSignInsOutlastsTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sessions, end := newSessions(t, "a"), time.Now().Add(time.Hour)
		enter := func(user User) Session {
			w, r := httptest.NewRecorder(), &http.Request{Header: http.Header{}}
			if err := sessions.StartConsole(w, r, user); err != nil {
				t.Fatal(err)
			}
			for _, cookie := range w.Result().Cookies() {
				r.AddCookie(cookie)
			}
			session, _ := sessions.Find(r, ConsoleScope)
			return session
		}
		first := enter(User{Name: "owner"})
		time.Sleep(59 * time.Minute)
		token, _ := sessions.Token(first.User)
		user, _ := sessions.Bearer(token)
		if second := enter(user); !second.Expires.Equal(end) || second.FormToken() == first.FormToken() {
			t.Errorf("the second session is %+v, want one of its own that ends at %s", second, end)
		}
		ctx, cancel := user.WhileSignedIn(t.Context(), errors.New("ended"))
		defer cancel()
		<-ctx.Done()
		if _, valid := sessions.Bearer(token); valid || !time.Now().Equal(end) {
			t.Errorf("at %s a stream has ended, and the token is valid: %t", time.Now(), valid)
		}
	})
}

func TestARequestWithNoUserIsNotSentAsTheHub(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
	defer server.Close()
	transport, err := rest.TransportFor(Impersonating(&rest.Config{Host: server.URL}))
	if err != nil {
		t.Fatal(err)
	}
	if response, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)); err == nil {
		t.Error("it did not fail", response.Body.Close())
	}
}
