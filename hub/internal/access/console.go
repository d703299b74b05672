package access

import (
	"crypto/rand"
	"net/http"
	"time"
)

const tokenPurpose = "command line"

// ConsoleScope is that of the console, which has the hub's origin to itself.
var ConsoleScope = Scope{Path: "/"}

// StartConsole signs the browser in to the console. Whatever the user opens from there expires when this
// session would, but has a cookie or token of its own, which [Sessions.End] does not reach.
func (s Sessions) StartConsole(w http.ResponseWriter, r *http.Request, user User) error {
	return s.startConsole(w, r, user, false)
}

// StartConsoleByLink is [Sessions.StartConsole] for a user whom a link vouches for, and not the provider.
func (s Sessions) StartConsoleByLink(w http.ResponseWriter, r *http.Request, user User) error {
	return s.startConsole(w, r, user, true)
}

func (s Sessions) startConsole(w http.ResponseWriter, r *http.Request, user User, byLink bool) error {
	return s.start(w, r, ConsoleScope, signIn{User: user.endingAt(s.endFor(user)), Instance: rand.Text(), ByLink: byLink})
}

// FormToken is a secret of one console session, which its forms must send back.
func (s Session) FormToken() string { return s.instance }

// Token returns a bearer token for the CLI, and when it ends.
func (s Sessions) Token(user User) (string, time.Time) {
	end := s.endFor(user)
	return seal(s.Sealer, tokenPurpose, user.endingAt(end), end), end
}

// Bearer returns the user of a token, unless that is expired or forged.
func (s Sessions) Bearer(token string) (User, bool) {
	user, _, ok := unseal[User](s.Sealer, tokenPurpose, token)
	return user, ok
}
