// Package gateway takes people to workspaces, over the tunnels that agents dial out: browsers on the
// hub's port, and the CLI through an aggregated API.
package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/pkg/tunnel"
)

const (
	// CallbackPath is where, on the hub's own origin, the OIDC provider sends browsers back to.
	CallbackPath = "/oauth/callback"

	connectPath = "/workspace/connect/"
	// ownSegment stands in a port's place for the gateway's own endpoints. No port's id can be like it.
	ownSegment = "_berth"
)

// Config is what a gateway is made of.
type Config struct {
	Layout origin.Layout
	// Cache holds workspaces and kinds. Writer resumes workspaces.
	Cache   client.Reader
	Writer  client.Writer
	Tunnels tunnel.Dialer

	Guard      *access.Guard
	Sessions   access.Sessions
	Links      *access.Links
	FrontProxy *access.FrontProxy
	// OIDC is nil if browsers sign in only by link.
	OIDC *access.OIDC
	// HasConsole is true if the hub serves one.
	HasConsole bool

	// Explain says how the scheduler sees a workspace, once Elected is closed.
	Explain func(context.Context, *berth.Workspace) (*connect.Explanation, error)
	Elected <-chan struct{}

	Registry prometheus.Registerer
	Log      logr.Logger
}

// Gateway keeps nothing that must outlast a restart.
type Gateway struct {
	Config

	transport *http.Transport
	audit     *auditLog
	inFlight  inFlight
	// told holds the places whose agent has lately been told of use.
	told         *cache.Expiring
	explanations *rate.Limiter
}

func New(config Config) *Gateway {
	g := &Gateway{Config: config, audit: newAuditLog(config.Log, config.Registry), told: cache.NewExpiring()}
	g.transport, g.explanations = g.newTransport(), rate.NewLimiter(explanationsPerSecond, 2*explanationsPerSecond)
	return g
}

// AtLeader wraps a handler that only the leading replica can serve.
type AtLeader func(http.Handler) http.Handler

// RouteBrowsers adds what browsers use.
func (g *Gateway) RouteBrowsers(mux *http.ServeMux, atLeader AtLeader) {
	mux.Handle(ownPath(types.NamespacedName{Namespace: "{namespace}", Name: "{name}"}, endpointEnter), atLeader(http.HandlerFunc(g.serveBrowser)))
	mux.HandleFunc(connectPath, g.serveBrowser)
	mux.HandleFunc("GET "+CallbackPath, g.passCallbackOn)
}

// visit is one request to a workspace.
type visit struct {
	w http.ResponseWriter
	r *http.Request

	workspace types.NamespacedName
	// what is a port's id, or else a subresource or an endpoint of the gateway, for the log.
	what string
	// user is the zero User until it is known.
	user access.User
}

// root is the path above the workspace's ports.
func root(workspace types.NamespacedName) string {
	return connectPath + workspace.Namespace + "/" + workspace.Name + "/"
}

func ownPath(workspace types.NamespacedName, endpoint string) string {
	return root(workspace) + ownSegment + "/" + endpoint
}

func (g *Gateway) scope(workspace types.NamespacedName) access.Scope {
	if g.Layout.Isolated() {
		return access.Scope{Workspace: workspace, Path: "/"}
	}
	return access.Scope{Workspace: workspace, Path: root(workspace)}
}

// address is a path under connectPath, taken apart.
type address struct {
	workspace types.NamespacedName
	// port is empty if the path ends at the workspace.
	port berth.PortID
	// rest is still escaped. It starts with a slash, or is empty.
	rest string
}

// parseAddress takes an escaped path. Names need no escapes, so an escaped one is refused, and the
// gateway and the workspace cannot read a path differently.
func parseAddress(path string) (address, bool) {
	path, found := strings.CutPrefix(path, connectPath)
	var a address
	var port string
	a.workspace.Namespace, path, _ = strings.Cut(path, "/")
	a.workspace.Name, path, _ = strings.Cut(path, "/")
	port, _, _ = strings.Cut(path, "/")
	a.port, a.rest = berth.PortID(port), path[len(port):]
	return a, found && isWorkspaceName(a.workspace) && len(port) <= validation.DNS1123LabelMaxLength
}

func isWorkspaceName(workspace types.NamespacedName) bool {
	return len(validation.IsDNS1123Label(workspace.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(workspace.Name)) == 0
}

func (g *Gateway) serveBrowser(w http.ResponseWriter, r *http.Request) {
	a, ok := parseAddress(r.URL.EscapedPath())
	if !ok {
		showProblem(w, r, problem{code: http.StatusNotFound, message: "a workspace's path looks like " + connectPath + "NAMESPACE/NAME/PORT/"})
		return
	}
	v := &visit{w: w, r: r, workspace: a.workspace, what: string(a.port)}
	if err := g.serveAddress(v, a); err != nil {
		g.refuse(v, err)
	}
}

func (g *Gateway) serveAddress(v *visit, a address) error {
	if !g.Layout.Known() {
		return errNoAddress
	}
	own := g.Layout.Of(a.workspace)
	switch elsewhere := origin.FromHost(v.r.Host) != own; {
	case elsewhere && isNavigation(v.r):
		redirect(v, own+v.r.URL.RequestURI(), http.StatusFound)
		return nil
	case elsewhere:
		return problem{code: http.StatusMisdirectedRequest, message: "this workspace is served at " + own}
	case origin.IsForeign(v.r, own):
		return problem{code: http.StatusForbidden, message: "a page of another origin may not call this workspace"}
	case a.port == ownSegment:
		v.what += a.rest
		return g.serveOwn(v, strings.TrimPrefix(a.rest, "/"))
	case !strings.HasPrefix(v.r.URL.Path, root(a.workspace)):
		redirect(v, withQuery(root(a.workspace), v.r), http.StatusTemporaryRedirect) // into the cookie's path
		return nil
	default:
		return g.servePort(v, a)
	}
}

func (g *Gateway) serveOwn(v *visit, endpoint string) error {
	switch v.r.Method + " " + endpoint {
	case "GET " + endpointEnter:
		return g.redeemLink(v)
	case "GET " + endpointCallback:
		return g.finishSignIn(v)
	case "POST " + endpointSignOut:
		return g.signOut(v)
	case "GET " + endpointState:
		return g.serveState(v)
	case "POST " + endpointResume:
		return g.resume(v)
	default:
		return problem{code: http.StatusNotFound, message: "the gateway has no such endpoint"}
	}
}

// The gateway's own endpoints.
const (
	endpointEnter    = "enter"
	endpointCallback = "callback"
	endpointSignOut  = "sign-out"
	endpointState    = "state"
	endpointResume   = "resume"
)

func redirect(v *visit, to string, code int) {
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(code)
}

func withQuery(path string, r *http.Request) string {
	if r.URL.RawQuery == "" {
		return path
	}
	return path + "?" + r.URL.RawQuery
}
