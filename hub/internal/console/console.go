// Package console serves the hub's web console, and the sign-in and API of a CLI that has no kubeconfig.
//
// It writes only as the signed-in user, by impersonation. Lists come from the hub's cache, and only after
// RBAC has said that the user could have listed them.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/gateway"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/onboard"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

const root = connect.ConsolePath

// Config is what a console is made of.
type Config struct {
	// Gateway lends its sign-in, and its ways into workspaces.
	Gateway      *gateway.Gateway
	HubNamespace string
	Homes        *home.Homes
	// Line returns the workspaces that wait, in order.
	Line       func() []scheduler.Workspace
	Onboarding *onboard.Desk
	Log        logr.Logger
}

// Console keeps nothing that must outlast a restart.
type Console struct {
	Config

	// cache is read with the hub's rights. asUser has those of its context's user.
	cache  client.Reader
	asUser client.Client
	kube   http.Handler

	limits    *limits
	forecasts *forecasts
}

// New adds its indexes to the cache of a manager that has yet to start.
func New(ctx context.Context, mgr manager.Manager, config Config) (*Console, error) {
	impersonating := access.Impersonating(mgr.GetConfig())
	httpClient, err := rest.HTTPClientFor(impersonating)
	if err != nil {
		return nil, fmt.Errorf("making a client that acts as users: %w", err)
	}
	c := &Console{Config: config, cache: mgr.GetClient(), limits: newLimits(), forecasts: newForecasts(config.Gateway)}
	if c.asUser, err = client.New(impersonating, client.Options{HTTPClient: httpClient, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return nil, fmt.Errorf("making a client that acts as users: %w", err)
	}
	if c.kube, err = newKubeProxy(impersonating, httpClient.Transport); err != nil {
		return nil, err
	}
	return c, errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &berth.Workspace{}, indexByPerson, peopleOf),
		mgr.GetFieldIndexer().IndexField(ctx, &rbacv1.RoleBinding{}, indexByPerson, subjectsOf),
	)
}

// Route adds the console to the hub's port.
func (c *Console) Route(mux *http.ServeMux, atLeader gateway.AtLeader) {
	const workspace = "workspaces/{namespace}/{name}"
	pages := http.NewServeMux()
	for _, route := range []struct {
		method, path string
		serve        func(*visit) error
	}{
		{"GET", "{$}", c.showList},
		{"GET", "new", c.showKinds},
		{"GET", "new/{kind}", c.showForm},
		{"POST", "new/{kind}", c.create},
		{"GET", "kinds/{kind}/logo", c.serveLogo},
		{"GET", "deleted", c.showDeleted},
		{"POST", "deleted", c.undelete},
		{"GET", workspace, c.showWorkspace},
		{"GET", workspace + "/{tab}", c.showWorkspace},
		{"GET", workspace + "/open", c.open},
		{"GET", workspace + "/log.txt", c.streamLog},
		{"POST", workspace + "/{action}", c.act},
		{"GET", "fleet", c.forAdmins(c.showMembers)},
		{"GET", "fleet/queue", c.forAdmins(c.showQueue)},
		{"GET", "fleet/storage", c.forAdmins(c.showStorage)},
		{"GET", "fleet/orphans", c.forAdmins(c.showOrphans)},
		{"POST", "fleet/members/{name}/{action}", c.forAdmins(c.actOnMember)},
		{"GET", "cli", c.notByLink(c.showApproval)},
		{"POST", "cli", c.notByLink(c.approve)},
		{"POST", "sign-out", c.signOut},
		{"GET", "", func(*visit) error { return errNoPage }},
	} {
		pages.Handle(route.method+" "+root+route.path, c.handler(c.signedIn(route.serve)))
	}
	pages.Handle("GET "+root+"sign-in", c.handler(c.beginSignIn))
	pages.Handle("GET "+connect.CallbackPath, c.handler(c.finishSignIn))
	pages.Handle("GET "+connect.EnterPath, c.handler(c.followLink))
	pages.Handle("POST "+connect.EnterPath, c.handler(c.redeemLink))
	pages.HandleFunc("GET "+root+"static/{version}/{file}", serveStatic)

	mux.Handle(root, atLeader(c.atOwnOrigin(pages)))
	mux.Handle("GET /{$}", c.atOwnOrigin(http.RedirectHandler(root, http.StatusFound)))
	mux.Handle("POST "+connect.TokenPath, atLeader(http.HandlerFunc(c.serveToken)))
	mux.Handle(connect.KubePath+"/", http.StripPrefix(connect.KubePath, http.HandlerFunc(c.serveKube)))
}
