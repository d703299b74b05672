package gateway

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/pkg/tunnel"
)

// problem is a refusal in words for the user.
type problem struct {
	code    int
	message string
	// wait is set if the workspace may become ready, so that a page should wait for it.
	wait *wait
}

func (p problem) Error() string { return p.message }

var errNoAddress error = problem{
	code:    http.StatusServiceUnavailable,
	message: "the hub does not know at which address browsers reach it; an admin must run `berth install --set gateway.url=https://HOST`",
}

// explain turns any error into a problem. The hub's own failures are for its log, not for the user.
func (g *Gateway) explain(v *visit, err error) problem {
	if p, ok := errors.AsType[problem](err); ok {
		return p
	}
	if denied, ok := errors.AsType[*access.DeniedError](err); ok {
		return problem{code: http.StatusForbidden, message: denied.Message}
	}
	if refused, ok := errors.AsType[*tunnel.RefusedError](err); ok {
		return problem{code: codeFor(refused.Reason), message: refused.Message}
	}
	if apierrors.IsNotFound(err) {
		return problem{code: http.StatusNotFound, message: fmt.Sprintf("namespace %q has no workspace %q", v.workspace.Namespace, v.workspace.Name)}
	}
	if v.r.Context().Err() == nil {
		g.Log.Error(err, "Could not serve a request", "namespace", v.workspace.Namespace, "workspace", v.workspace.Name)
	}
	return problem{code: http.StatusServiceUnavailable, message: "the hub could not check the request; try again, or see the hub's log"}
}

func codeFor(reason tunnel.Reason) int {
	switch reason {
	case tunnel.Undeclared:
		return http.StatusNotFound
	case tunnel.Busy:
		return http.StatusTooManyRequests
	default:
		return http.StatusServiceUnavailable
	}
}

// refuse answers a browser.
func (g *Gateway) refuse(v *visit, err error) {
	p := g.explain(v, err)
	g.audit.refused(v, p)
	if !wantsPage(v.r) {
		showProblem(v.w, v.r, p)
		return
	}
	shown := page{Title: http.StatusText(p.code), Message: p.message, User: v.user.Name, SignOut: ownPath(v.workspace, endpointSignOut)}
	if p.wait != nil {
		shown.Title, shown.Wait = p.wait.Title, p.wait
	}
	shown.show(v.w, p.code)
}
