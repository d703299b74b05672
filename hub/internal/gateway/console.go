package gateway

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// Enter sends a user of the console into a workspace, signed in.
func (g *Gateway) Enter(w http.ResponseWriter, r *http.Request, user access.User, workspace types.NamespacedName) {
	g.forConsole(&visit{w: w, r: r, user: user, workspace: workspace, what: "console/open"}, func(v *visit) error {
		link, err := g.workspaceLink(v)
		if err == nil {
			redirect(v, link.URL, http.StatusSeeOther)
		}
		return err
	})
}

// StreamLog answers a user of the console as the aggregated API's log does.
func (g *Gateway) StreamLog(w http.ResponseWriter, r *http.Request, user access.User, workspace types.NamespacedName) {
	g.forConsole(&visit{w: w, r: r, user: user, workspace: workspace, what: "console/log"}, g.serveLog)
}

// Occupy counts a request towards the user's limit of unfinished ones, until leave is called.
func (g *Gateway) Occupy(user string) (leave func(), err error) { return g.inFlight.enter(user) }

func (g *Gateway) forConsole(v *visit, serve func(*visit) error) {
	if err := serve(v); err != nil {
		p := g.explain(v, err)
		g.audit.refused(v, p)
		showProblem(v.w, v.r, p)
	}
}

// serveConsoleLink leaves RBAC to the API server, which has asked it. A session outlasts the credential that
// asked for it, so a service account, whose token is meant to end with its pod, gets none.
func (g *Gateway) serveConsoleLink(v *visit) error {
	if !g.HasConsole {
		return problem{code: http.StatusNotImplemented, message: "this hub serves no console, which needs the chart values gateway.domain and " +
			"console.enabled; name a workspace to open that"}
	}
	if strings.HasPrefix(v.user.Name, "system:serviceaccount:") {
		return problem{code: http.StatusForbidden, message: "the console is for people, and " + v.user.Name + " is a service account; use a person's kubeconfig"}
	}
	link, err := g.issueLink(v, access.Invitation{User: v.user}, g.Layout.Hub()+connect.EnterPath)
	if err == nil {
		writeJSON(v.w, http.StatusCreated, link)
	}
	return err
}
