package console

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"golang.org/x/oauth2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// The CLI signs in as a native OAuth client does: the person approves in the browser, a one-time code goes
// to the CLI's port on loopback, and only the holder of the verifier can trade that for a token.

const maxTokenRequestBytes = 1 << 10

var challengeForm = regexp.MustCompile(`^[-_A-Za-z0-9]{43}$`)

type approval struct {
	Challenge, Loopback string
	// Code is set once it is given, if there is no port to send it to.
	Code string
}

func (a approval) origin() string { return "http://" + net.JoinHostPort("127.0.0.1", a.Loopback) }

func readApproval(v *visit) (approval, error) {
	a := approval{Challenge: v.field(connect.ParamChallenge), Loopback: v.field(connect.ParamLoopback)}
	if _, err := strconv.ParseUint(a.Loopback, 10, 16); !challengeForm.MatchString(a.Challenge) || (a.Loopback != "" && err != nil) {
		return a, refuse(http.StatusBadRequest, "This address is incomplete. Run berth login again, and open the whole address that it prints.")
	}
	return a, nil
}

// notByLink keeps a credential that was good for one link from being traded for a token.
func (c *Console) notByLink(serve func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		switch {
		case !v.session.ByLink:
			return serve(v)
		case c.Gateway.OIDC == nil:
			return refuse(http.StatusForbidden, "This hub has no sign-in provider, which berth login needs. Use the kubeconfig with which you ran berth open.")
		}
		return render(v, frame{template: "sign-in", Title: "Sign in", code: http.StatusForbidden}, signInView{
			Start: signInPath(v.r.URL.RequestURI()), Message: "You came in by a link, which is not enough for berth login. Sign in to go on.",
		})
	}
}

func (c *Console) showApproval(v *visit) error {
	a, err := readApproval(v)
	if err != nil {
		return err
	}
	if a.Loopback != "" { // browsers hold a form's redirect to the policy too
		v.w.Header().Set("Content-Security-Policy", contentPolicy+" "+a.origin())
	}
	return render(v, frame{template: "approve", Title: "Sign in to the command line"}, a)
}

func (c *Console) approve(v *visit) error {
	a, err := readApproval(v)
	if err != nil {
		return err
	}
	if a.Code, _, err = c.Gateway.Links.Issue(access.Invitation{User: v.user(), Challenge: a.Challenge}); err != nil {
		return refuse(http.StatusTooManyRequests, "%s", sentence(err.Error()))
	}
	if a.Loopback != "" {
		return v.redirect(a.origin() + "/?" + url.Values{connect.ParamCode: {a.Code}}.Encode())
	}
	return render(v, frame{template: "approve", Title: "Sign in to the command line"}, a)
}

func (c *Console) serveToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxTokenRequestBytes)
	invitation, ok := c.Gateway.Links.Redeem(r.PostFormValue(connect.ParamCode), access.ConsoleScope.Workspace)
	if !ok || invitation.Challenge != oauth2.S256ChallengeFromVerifier(r.PostFormValue(connect.ParamVerifier)) {
		writeStatus(w, http.StatusUnauthorized, "the code is mistyped, used, expired or for another sign-in; run `berth login` again")
		return
	}
	token, end := c.Gateway.Sessions.Token(invitation.User)
	login := connect.Login{Token: token, Expires: metav1.NewTime(end), User: invitation.User.Name}
	// Without a namespace, the CLI has its usual default.
	if names, _ := c.namespacesWith(&visit{ctx: r.Context(), session: access.Session{User: invitation.User}}, createWorkspaces); len(names) > 0 {
		login.Namespace = names[0]
	}
	c.Log.Info("Signed in the CLI", "user", login.User, "from", r.RemoteAddr)
	writeJSON(w, http.StatusOK, login)
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
