package console

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

const fieldSignedOut = "signed-out"

type signInView struct {
	// Start is empty if the hub has no provider.
	Start, Message string
	// SignedOut is true just after a sign-out, and WorkspacesToo if that has reached the workspaces.
	SignedOut, WorkspacesToo bool
}

func signInPath(back string) string {
	return root + "sign-in?" + url.Values{fieldBack: {back}}.Encode()
}

// showSignIn waits for a click, so that someone who has signed out stays so.
func (c *Console) showSignIn(v *visit, code int, message string) error {
	view := signInView{Message: message, SignedOut: v.r.URL.Query().Has(fieldSignedOut), WorkspacesToo: c.signsOutOfWorkspaces()}
	if c.Gateway.OIDC != nil {
		back := root
		if v.r.Method == http.MethodGet && message == "" && !view.SignedOut {
			back = v.r.URL.RequestURI()
		}
		view.Start = signInPath(back)
	}
	return render(v, frame{template: "sign-in", Title: "Sign in", code: code}, view)
}

func (c *Console) beginSignIn(v *visit) error {
	if c.Gateway.OIDC == nil {
		return v.redirect(root)
	}
	provider, err := c.Gateway.OIDC.Begin(v.w, v.r, access.ConsoleScope, v.back(root))
	if err != nil {
		c.Log.Error(err, "Could not begin a sign-in")
		return c.showSignIn(v, http.StatusServiceUnavailable, "The hub cannot reach the sign-in provider. Try again in a moment.")
	}
	return v.redirect(provider)
}

func (c *Console) finishSignIn(v *visit) error {
	if c.Gateway.OIDC == nil {
		return v.redirect(root)
	}
	user, back, err := c.Gateway.OIDC.Finish(v.r, access.ConsoleScope)
	if err != nil {
		return c.showSignIn(v, http.StatusUnauthorized, err.Error())
	}
	if err := c.startSession(v, user, c.Gateway.Sessions.StartConsole); err != nil {
		return err
	}
	if err := c.Onboarding.Welcome(v.ctx, user); err != nil {
		c.Log.Error(err, "Could not apply a namespace rule", "user", user.Name)
		return &problemError{
			code: http.StatusServiceUnavailable, Details: []string{err.Error()},
			Message: "You are signed in, but a namespace for you could not be set up. Signing in again tries once more; if it lasts, show this to an admin.",
		}
	}
	return v.redirect(back)
}

type enterView struct {
	// Present is who is signed in, if that is someone else.
	Link, Invited, Present string
}

// followLink asks first if someone else may have chosen the link, to have the visitor work in their account.
func (c *Console) followLink(v *visit) error {
	view := enterView{Link: v.field(connect.ParamToken)}
	invitation, ok := c.Gateway.Links.Peek(view.Link, access.ConsoleScope.Workspace)
	view.Invited = invitation.User.Name
	if session, found := c.Gateway.Sessions.Find(v.r, access.ConsoleScope); found && session.User.Name != view.Invited {
		view.Present = session.User.Name
	}
	site := v.r.Header.Get("Sec-Fetch-Site") // a workspace's page is same-site
	if ok && invitation.Challenge == "" && (view.Present != "" || site == "cross-site" || site == "same-site") {
		return render(v, frame{template: "enter", Title: "Sign in"}, view)
	}
	return c.redeemLink(v)
}

// redeemLink has no session to take a form's token from. Only atOwnOrigin keeps other sites from posting to it.
func (c *Console) redeemLink(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxTokenRequestBytes)
	invitation, ok := c.Gateway.Links.Redeem(v.field(connect.ParamToken), access.ConsoleScope.Workspace)
	if !ok || invitation.Challenge != "" {
		return c.showSignIn(v, http.StatusUnauthorized, "This link has been used, or has expired.")
	}
	if err := c.startSession(v, invitation.User, c.Gateway.Sessions.StartConsoleByLink); err != nil {
		return err
	}
	return v.redirect(root)
}

func (c *Console) startSession(v *visit, user access.User, start func(http.ResponseWriter, *http.Request, access.User) error) error {
	if err := start(v.w, v.r, user); err != nil {
		return refuse(http.StatusForbidden, "%s", sentence(err.Error()))
	}
	c.Log.Info("Signed in", "user", user.Name, "from", v.r.RemoteAddr)
	return nil
}

func (c *Console) signOut(v *visit) error {
	c.Gateway.Sessions.End(v.w, v.r, access.ConsoleScope)
	if c.signsOutOfWorkspaces() {
		v.w.Header().Set("Clear-Site-Data", `"cookies"`)
	}
	return v.redirect(root + "?" + fieldSignedOut + "=1")
}

func (c *Console) signsOutOfWorkspaces() bool {
	return isBerthsOwnSite(c.Gateway.Layout.Hub(), c.Gateway.Layout.Of(types.NamespacedName{Namespace: "any", Name: "any"}))
}

// isBerthsOwnSite reports whether the workspaces' domain is the hub's whole registered domain. Browsers
// clear cookies by registered domain, which otherwise misses the workspaces, or hits other services too.
func isBerthsOwnSite(hubOrigin, workspaceOrigin string) bool {
	hub, hubErr := url.Parse(hubOrigin)
	workspace, workspaceErr := url.Parse(workspaceOrigin)
	if hubErr != nil || workspaceErr != nil {
		return false
	}
	_, domain, _ := strings.Cut(workspace.Hostname(), ".")
	site, err := publicsuffix.EffectiveTLDPlusOne(hub.Hostname())
	return err == nil && site == domain
}
