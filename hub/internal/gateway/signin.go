package gateway

import (
	"fmt"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// maxReturnBytes keeps the state within what providers accept.
const maxReturnBytes = 512

// admit finds the browser's session, and returns the workspace if its user has the right.
func (g *Gateway) admit(v *visit, right access.Right) (*berth.Workspace, access.Session, error) {
	session, ok := g.Sessions.Find(v.r, g.scope(v.workspace))
	if ok {
		if ws, err := g.Guard.Admit(v.r.Context(), session.User, right, v.workspace); err != nil || session.IsFor(ws.UID) {
			v.user = session.User
			return ws, session, err
		}
	}
	return nil, session, problem{code: http.StatusUnauthorized, message: "you are not signed in; " + g.howToSignIn(v)}
}

func (g *Gateway) howToSignIn(v *visit) string {
	command := fmt.Sprintf("run `berth open %s -n %s`", v.workspace.Name, v.workspace.Namespace)
	if g.OIDC == nil {
		return command
	}
	return "open the workspace's URL in a browser, or " + command
}

func (g *Gateway) beginSignIn(v *visit) error {
	returnTo := v.r.URL.RequestURI()
	if len(returnTo) > maxReturnBytes {
		returnTo = root(v.workspace)
	}
	provider, err := g.OIDC.Begin(v.w, v.r, g.scope(v.workspace), returnTo)
	if err != nil {
		g.Log.Error(err, "Could not begin a sign-in")
		return problem{code: http.StatusServiceUnavailable, message: fmt.Sprintf(
			"the hub cannot reach the sign-in provider; try again, or run `berth open %s -n %s`", v.workspace.Name, v.workspace.Namespace)}
	}
	redirect(v, provider, http.StatusFound)
	return nil
}

// passCallbackOn lets the provider know one redirect address, however many origins there are.
func (g *Gateway) passCallbackOn(w http.ResponseWriter, r *http.Request) {
	if g.OIDC != nil {
		if workspace, ok := g.OIDC.Destination(r); ok {
			callback := g.Layout.Of(workspace) + ownPath(workspace, endpointCallback)
			if workspace == access.ConsoleScope.Workspace {
				callback = g.Layout.Hub() + connect.CallbackPath
			}
			redirect(&visit{w: w}, withQuery(callback, r), http.StatusFound)
			return
		}
	}
	showProblem(w, r, problem{code: http.StatusUnauthorized, message: access.ErrStaleSignIn.Error() + "; open the console's or the workspace's URL again"})
}

func (g *Gateway) finishSignIn(v *visit) error {
	if g.OIDC == nil {
		return problem{code: http.StatusNotFound, message: "this hub has no sign-in provider; " + g.howToSignIn(v)}
	}
	user, returnTo, err := g.OIDC.Finish(v.r, g.scope(v.workspace))
	if err != nil {
		return problem{code: http.StatusUnauthorized, message: err.Error() + "; " + g.howToSignIn(v)}
	}
	return g.startSession(v, user, returnTo)
}

func (g *Gateway) redeemLink(v *visit) error {
	invitation, ok := g.Links.Redeem(v.r.URL.Query().Get(connect.ParamToken), v.workspace)
	if !ok {
		return problem{code: http.StatusUnauthorized, message: "this link has been used, or has expired; " + g.howToSignIn(v)}
	}
	return g.startSession(v, invitation.User, invitation.Path)
}

func (g *Gateway) startSession(v *visit, user access.User, path string) error {
	var ws berth.Workspace
	if err := g.Cache.Get(v.r.Context(), v.workspace, &ws, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the workspace: %w", err)
	}
	if err := g.Sessions.Start(v.w, v.r, g.scope(v.workspace), ws.UID, user); err != nil {
		return problem{code: http.StatusForbidden, message: err.Error()}
	}
	v.user = user
	g.audit.note(v, "Signed in")
	redirect(v, path, http.StatusSeeOther)
	return nil
}

func (g *Gateway) signOut(v *visit) error {
	g.Sessions.End(v.w, v.r, g.scope(v.workspace))
	page{Title: "Signed out", Message: "to sign in again, " + g.howToSignIn(v)}.show(v.w, http.StatusOK)
	return nil
}
