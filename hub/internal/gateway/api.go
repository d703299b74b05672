package gateway

import (
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// RouteAPI adds the aggregated API. The listener must ask for client certificates.
func (g *Gateway) RouteAPI(mux *http.ServeMux) {
	discovery := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: connect.GroupVersion}
	methods := map[string]string{"get": http.MethodGet, "create": http.MethodPost}
	// Only subresources are listed, so that `kubectl get workspaces` never means this group.
	for _, e := range []struct {
		verbs       metav1.Verbs
		kind        string
		subresource connect.Subresource
		serve       func(*visit) error
	}{
		{metav1.Verbs{"create"}, "Link", connect.SubresourceLink, g.serveLink},
		{metav1.Verbs{"get"}, "Log", connect.SubresourceLog, g.serveLog},
		{metav1.Verbs{"get"}, "Exec", connect.SubresourceSSH, g.serveSSH},
		{metav1.Verbs{"get", "create"}, "Explanation", connect.SubresourceExplanation, g.serveExplanation},
	} {
		for _, verb := range e.verbs {
			mux.Handle(methods[verb]+" "+connect.Path("{namespace}", "{name}", e.subresource), g.apiHandler(e.subresource, e.serve))
		}
		discovery.APIResources = append(discovery.APIResources,
			metav1.APIResource{Name: "workspaces/" + string(e.subresource), Namespaced: true, Kind: e.kind, Verbs: e.verbs})
	}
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

func writeStatus(w http.ResponseWriter, p problem) {
	status := apierrors.NewGenericServerResponse(p.code, "", schema.GroupResource{}, "", "", 0, false).ErrStatus
	status.TypeMeta, status.Message, status.Details = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, p.message, nil
	writeJSON(w, p.code, status)
}

// serveLink also serves a workspace that is not ready: its page says why, and waits.
func (g *Gateway) serveLink(v *visit) error {
	ws, err := g.Guard.Admit(v.r.Context(), v.user, access.Browse, v.workspace)
	if err != nil {
		return err
	}
	if !g.Layout.Known() {
		return errNoAddress
	}
	r, err := g.findRoute(v.r.Context(), ws, berth.PortID(v.r.URL.Query().Get(connect.ParamPort)))
	if err != nil {
		return err
	}
	token, expires, err := g.Links.Issue(access.Invitation{User: v.user, Workspace: v.workspace, Path: r.prefix()})
	if err != nil {
		return problem{code: http.StatusTooManyRequests, message: err.Error()}
	}
	g.audit.note(v, "Issued a link")
	writeJSON(v.w, http.StatusCreated, connect.Link{
		TypeMeta: metav1.TypeMeta{APIVersion: connect.GroupVersion, Kind: "Link"},
		URL:      g.Layout.Of(v.workspace) + ownPath(v.workspace, endpointEnter) + "?" + url.Values{paramToken: {token}}.Encode(),
		Expires:  metav1.NewTime(expires),
	})
	return nil
}
