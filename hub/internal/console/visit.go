package console

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
)

const (
	maxFormBytes = 256 << 10
	// pageTimeout bounds the requests to the API server that one page makes.
	pageTimeout = 20 * time.Second

	fieldToken = "token"
	// fieldBack names the page to return to.
	fieldBack = "back"

	// No page runs, styles or loads anything but the console's own files, and none builds HTML from text.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; form-action 'self'"
)

// visit is one request for a page.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// ctx acts as the session's user.
	ctx     context.Context
	session access.Session
	// admin is true for someone who may see the fleet's pages.
	admin bool
	// refusal is why the form that was just sent had no effect.
	refusal *problemError
}

func (v *visit) user() access.User { return v.session.User }

// field returns a field of the form or the query, trimmed.
func (v *visit) field(name string) string { return strings.TrimSpace(v.r.FormValue(name)) }

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// back returns the page that the request names, if that is one of the console's.
func (v *visit) back(otherwise string) string {
	const limit = 512 // which keeps an OIDC state within what providers accept
	if to := v.field(fieldBack); strings.HasPrefix(to, root) && len(to) <= limit && !strings.ContainsAny(to, "\\\r\n\t") && !strings.Contains(to, "/.") {
		return to
	}
	return otherwise
}

// atOwnOrigin keeps the console out of workspaces' origins, and their pages out of the console. Cookies
// alone would not: a workspace's host and the hub's are usually one site.
func (c *Console) atOwnOrigin(next http.Handler) http.Handler {
	own := c.Gateway.Layout.Hub()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case origin.FromHost(r.Host) != own:
			http.Error(w, "the console is at "+own+root, http.StatusNotFound)
		case origin.IsForeign(r, own):
			http.Error(w, "a page of another origin may not call the console", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// handler takes a function that returns an error only if it has written no answer.
func (c *Console) handler(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		v := &visit{w: w, r: r, ctx: ctx}
		if err := serve(v); err != nil {
			c.showProblem(v, c.explain(v, err))
		}
	})
}

func (c *Console) signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) (err error) {
		session, found := c.Gateway.Sessions.Find(v.r, access.ConsoleScope)
		if !found {
			return c.showSignIn(v, http.StatusUnauthorized, "")
		}
		v.session, v.ctx = session, access.As(v.ctx, session.User)
		if err := c.limits.admit(session.User.Name); err != nil {
			return err
		}
		if v.r.Method == http.MethodPost {
			if err := readForm(v); err != nil {
				return err
			}
		}
		if v.admin, err = c.mayAll(v, "", administerWorkspaces, listWorkspaces, listMembers); err != nil {
			return err
		}
		return serve(v)
	}
}

func readForm(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "A form may have at most %d KiB. Go back, and shorten it.", maxFormBytes>>10)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "The form cannot be read: %v", err)
	}
	if subtle.ConstantTimeCompare([]byte(v.r.PostFormValue(fieldToken)), []byte(v.session.FormToken())) != 1 {
		return refuse(http.StatusForbidden, "This form is from another site, or from before you last signed in, so nothing was done. Reload its page, and try again.")
	}
	return nil
}
