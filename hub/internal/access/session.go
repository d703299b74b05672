package access

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A browser keeps 4 KiB in a cookie, so a user with many groups needs several.
	cookieBytes       = 3800
	maxSessionCookies = 6

	// seenLifetime is the longest that browsers keep a cookie.
	seenLifetime = 400 * 24 * time.Hour

	hostCookiePrefix = "__Host-berth-"
	pathCookiePrefix = "__Secure-berth-"
)

// IsOwnCookie reports whether a cookie's name is one of the hub's, which no workspace may see or set.
func IsOwnCookie(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	return strings.HasPrefix(name, strings.ToLower(hostCookiePrefix)) || strings.HasPrefix(name, strings.ToLower(pathCookiePrefix))
}

// Scope is the one workspace that a session opens, or else the console.
type Scope struct {
	Workspace types.NamespacedName
	// Path is where its cookies are sent: "/" if the workspace has an origin of its own.
	Path string
}

// cookieName has a prefix with which browsers, if they can, keep other hosts from setting the cookie.
func (s Scope) cookieName(name string) string {
	if s.Path == "/" {
		return hostCookiePrefix + name
	}
	return pathCookiePrefix + name
}

func (s Scope) sessionCookie(part int) string { return s.cookieName("session-" + strconv.Itoa(part)) }

func (s Scope) purpose() string { return "session " + s.Workspace.String() }

// setCookie removes the cookie if the value is empty.
func (s Scope) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name: name, Value: value, Path: s.Path, MaxAge: int(lifetime.Seconds()) + 1,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

// Session is a browser's sign-in to one workspace. It says who the user is, and grants nothing.
type Session struct {
	User    User
	Expires time.Time
	// ByLink is true for a session of the console that began with a link.
	ByLink bool

	instance string
}

// IsFor reports whether the session began with this workspace, and not an earlier one of its name.
func (s Session) IsFor(uid types.UID) bool { return s.instance == instanceOf(uid) }

// instanceOf has one length, so that a cookie does not tell whether a workspace exists.
func instanceOf(uid types.UID) string {
	sum := sha256.Sum256([]byte(uid))
	return hex.EncodeToString(sum[:12])
}

// signIn is what a session's cookies hold.
type signIn struct {
	User     User   `json:"u"`
	Instance string `json:"i"`
	ByLink   bool   `json:"l,omitempty"`
}

// Sessions keeps sessions in cookies.
type Sessions struct {
	Sealer   Sealer
	Lifetime time.Duration
}

// Start signs the browser in, in place of whoever was. The UID is empty if there is no such workspace.
func (s Sessions) Start(w http.ResponseWriter, r *http.Request, scope Scope, uid types.UID, user User) error {
	if err := s.start(w, r, scope, signIn{User: user, Instance: instanceOf(uid)}); err != nil {
		return err
	}
	if scope.Path == "/" {
		s.clearLeftovers(w, r, scope, uid)
	}
	return nil
}

func (s Sessions) endFor(user User) time.Time {
	latest := time.Now().Add(s.Lifetime)
	if end, limited := user.end(); limited && end.Before(latest) {
		return end
	}
	return latest
}

func (s Sessions) start(w http.ResponseWriter, r *http.Request, scope Scope, content signIn) error {
	user := content.User
	sealed := seal(s.Sealer, scope.purpose(), content, s.endFor(user))
	parts := slices.Collect(slices.Chunk([]byte(sealed), cookieBytes))
	if len(parts) > maxSessionCookies {
		return fmt.Errorf("the %d groups of user %q need %d bytes of cookies, and the limit is %d; an admin must have fewer groups sent",
			len(user.Groups), user.Name, len(sealed), cookieBytes*maxSessionCookies)
	}
	for i, part := range parts {
		scope.setCookie(w, scope.sessionCookie(i), string(part), s.Lifetime)
	}
	removeSessionCookies(w, r, scope, len(parts))
	return nil
}

// clearLeftovers has the browser drop the service workers and cached scripts that an earlier workspace
// of this name may have left in the origin, unless it last signed in to this very one.
func (s Sessions) clearLeftovers(w http.ResponseWriter, r *http.Request, scope Scope, uid types.UID) {
	name, purpose := scope.cookieName("seen"), "seen "+scope.Workspace.String()
	var seen string
	if cookie, err := r.Cookie(name); err == nil {
		seen, _, _ = unseal[string](s.Sealer, purpose, cookie.Value)
	}
	if seen != instanceOf(uid) {
		w.Header().Set("Clear-Site-Data", `"cache", "storage"`)
	}
	scope.setCookie(w, name, seal(s.Sealer, purpose, instanceOf(uid), time.Now().Add(seenLifetime)), seenLifetime)
}

// End signs the browser out of this scope alone.
func (Sessions) End(w http.ResponseWriter, r *http.Request, scope Scope) {
	removeSessionCookies(w, r, scope, 0)
}

func removeSessionCookies(w http.ResponseWriter, r *http.Request, scope Scope, from int) {
	for i := from; i < maxSessionCookies; i++ {
		if _, err := r.Cookie(scope.sessionCookie(i)); err == nil {
			scope.setCookie(w, scope.sessionCookie(i), "", 0)
		}
	}
}

// Find returns the request's session, unless it is absent, expired, forged or for another workspace.
func (s Sessions) Find(r *http.Request, scope Scope) (Session, bool) {
	var sealed strings.Builder
	for i := range maxSessionCookies {
		cookie, err := r.Cookie(scope.sessionCookie(i))
		if err != nil {
			break
		}
		if sealed.WriteString(cookie.Value); len(cookie.Value) < cookieBytes {
			break
		}
	}
	found, expires, ok := unseal[signIn](s.Sealer, scope.purpose(), sealed.String())
	return Session{found.User, expires, found.ByLink, found.Instance}, ok
}
