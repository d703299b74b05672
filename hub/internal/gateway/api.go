package gateway

import (
	"errors"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// RouteAPI adds the aggregated API. The listener must ask for client certificates.
func (g *Gateway) RouteAPI(mux *http.ServeMux, atLeader AtLeader) {
	discovery := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: connect.GroupVersion}
	methods := map[string]string{"get": http.MethodGet, "create": http.MethodPost}
	// Only the subresources of workspaces are listed, so that `kubectl get workspaces` never means this group.
	for _, e := range []struct {
		verbs       metav1.Verbs
		kind        string
		subresource connect.Subresource
		handler     http.Handler
	}{
		{metav1.Verbs{"create"}, "Link", connect.SubresourceLink, g.leaderHandler(atLeader, connect.SubresourceLink, g.serveLink)},
		{metav1.Verbs{"get"}, "Log", connect.SubresourceLog, g.apiHandler(connect.SubresourceLog, g.serveLog)},
		{metav1.Verbs{"get"}, "Exec", connect.SubresourceSSH, g.apiHandler(connect.SubresourceSSH, g.serveSSH)},
		{metav1.Verbs{"get", "create"}, "Explanation", connect.SubresourceExplanation, g.leaderHandler(atLeader, connect.SubresourceExplanation, g.serveExplanation)},
	} {
		for _, verb := range e.verbs {
			mux.Handle(methods[verb]+" "+connect.Path("{namespace}", "{name}", e.subresource), e.handler)
		}
		discovery.APIResources = append(discovery.APIResources,
			metav1.APIResource{Name: "workspaces/" + string(e.subresource), Namespaced: true, Kind: e.kind, Verbs: e.verbs})
	}
	mux.Handle("POST "+connect.ConsoleLinkPath("{namespace}"), g.leaderHandler(atLeader, connect.ConsoleLinks, g.serveConsoleLink))
	discovery.APIResources = append(discovery.APIResources,
		metav1.APIResource{Name: connect.ConsoleLinks, SingularName: "consolelink", Namespaced: true, Kind: "Link", Verbs: metav1.Verbs{"create"}})
	mux.HandleFunc("GET "+connect.Root, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, discovery) })
	mux.HandleFunc(connect.Root+"/", func(w http.ResponseWriter, _ *http.Request) {
		writeStatus(w, problem{code: http.StatusNotFound, message: connect.Group + " has no such resource or method; run the same release of berth as the hub"})
	})
}

// apiHandler takes a function that returns an error only if it has written no answer.
func (g *Gateway) apiHandler(subresource connect.Subresource, serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, what: "api/" + string(subresource)}
		var err error
		switch v.user, err = g.FrontProxy.Identify(r); {
		case errors.Is(err, access.ErrNotFromAPIServer):
			err = problem{code: http.StatusUnauthorized, message: err.Error()}
		case err == nil:
			v.workspace = types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
			err = serve(v)
		}
		if err != nil {
			p := g.explain(v, err)
			g.audit.refused(v, p)
			writeStatus(w, p)
		}
	}
}

// leaderHandler finds out who is asking first, since only this replica has seen the API server's certificate.
func (g *Gateway) leaderHandler(atLeader AtLeader, subresource connect.Subresource, serve func(*visit) error) http.Handler {
	next := atLeader(g.apiHandler(subresource, serve))
	return g.apiHandler(subresource, func(v *visit) error {
		next.ServeHTTP(v.w, access.Vouch(v.r, v.user))
		return nil
	})
}

func writeStatus(w http.ResponseWriter, p problem) {
	writeJSON(w, p.code, connect.Refusal(p.code, p.message))
}

func (g *Gateway) serveLink(v *visit) error {
	link, err := g.workspaceLink(v)
	if err == nil {
		writeJSON(v.w, http.StatusCreated, link)
	}
	return err
}

// workspaceLink also serves a workspace that is not ready: its page says why, and waits.
func (g *Gateway) workspaceLink(v *visit) (*connect.Link, error) {
	ws, err := g.Guard.Admit(v.r.Context(), v.user, access.Browse, v.workspace)
	if err != nil {
		return nil, err
	}
	if !g.Layout.Known() {
		return nil, errNoAddress
	}
	r, err := g.findRoute(v.r.Context(), ws, berth.PortID(v.r.URL.Query().Get(connect.ParamPort)))
	if err != nil {
		return nil, err
	}
	invitation := access.Invitation{User: v.user, Workspace: v.workspace, Path: r.prefix()}
	return g.issueLink(v, invitation, g.Layout.Of(v.workspace)+ownPath(v.workspace, endpointEnter))
}

func (g *Gateway) issueLink(v *visit, invitation access.Invitation, entrance string) (*connect.Link, error) {
	token, expires, err := g.Links.Issue(invitation)
	if err != nil {
		return nil, problem{code: http.StatusTooManyRequests, message: err.Error()}
	}
	g.audit.note(v, "Issued a link")
	return &connect.Link{
		TypeMeta: metav1.TypeMeta{APIVersion: connect.GroupVersion, Kind: "Link"},
		URL:      entrance + "?" + url.Values{connect.ParamToken: {token}}.Encode(),
		Expires:  metav1.NewTime(expires),
	}, nil
}
