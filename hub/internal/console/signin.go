package console

import (
	"net/http"
	"net/url"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

type signInView struct {
	// Start is empty if the hub has no provider.
	Start, Message string
}

// showSignIn waits for a click, so that someone who has signed out stays so.
func (c *Console) showSignIn(v *visit, code int, message string) error {
	view := signInView{Message: message}
	if c.Gateway.OIDC != nil {
		back := root
		if v.r.Method == http.MethodGet && message == "" {
			back = v.r.URL.RequestURI()
		}
		view.Start = root + "sign-in?" + url.Values{fieldBack: {back}}.Encode()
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
	if err := c.startSession(v, user); err != nil {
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

func (c *Console) redeemLink(v *visit) error {
	invitation, ok := c.Gateway.Links.Redeem(v.field(connect.ParamToken), access.ConsoleScope.Workspace)
	if !ok || invitation.Challenge != "" {
		return c.showSignIn(v, http.StatusUnauthorized, "This link has been used, or has expired.")
	}
	if err := c.startSession(v, invitation.User); err != nil {
		return err
	}
	return v.redirect(root)
}

func (c *Console) startSession(v *visit, user access.User) error {
	if err := c.Gateway.Sessions.StartConsole(v.w, v.r, user); err != nil {
		return refuse(http.StatusForbidden, "%s", sentence(err.Error()))
	}
	c.Log.Info("Signed in", "user", user.Name, "from", v.r.RemoteAddr)
	return nil
}

func (c *Console) signOut(v *visit) error {
	c.Gateway.Sessions.End(v.w, v.r, access.ConsoleScope)
	return v.redirect(root)
}
