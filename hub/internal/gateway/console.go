package gateway

import (
	"net/http"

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

// serveConsoleLink needs no guard of its own: the API server has asked RBAC, and a session grants nothing.
func (g *Gateway) serveConsoleLink(v *visit) error {
	if !g.HasConsole {
		return problem{code: http.StatusNotImplemented, message: "this hub serves no console, which needs the chart values gateway.domain and " +
			"console.enabled; name a workspace to open that"}
	}
	link, err := g.issueLink(v, access.Invitation{User: v.user}, g.Layout.Hub()+connect.EnterPath)
	if err == nil {
		writeJSON(v.w, http.StatusCreated, link)
	}
	return err
}
