package hub

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/admission"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/peers"
	"github.com/berth-project/berth/hub/internal/server"
	"github.com/berth-project/berth/hub/internal/stores"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/tunnel"
)

// serve runs what every replica offers, leader or not.
func (r *replica) serve(ctx context.Context, mgr manager.Manager) error {
	if err := server.AnswerCallouts(ctx, r.conn, r.keys, r.members, r.Log.WithName("callout")); err != nil {
		return err
	}
	portTLS, err := r.portTLS(mgr)
	if err != nil {
		return err
	}
	public, _ := url.Parse(r.URL)                                     // validated
	webhookHost, _, _ := net.SplitHostPort(r.Webhook.Addr().String()) // for a hub that runs outside its cluster
	port := r.keys.Authority.Listen(tunnel.Listen(server.SkipAbandoned(r.Port)), portTLS, append(r.origins.Names(), link.ServerName, public.Hostname())...)
	webhook := r.keys.Authority.Listen(r.Webhook, server.TLS{ClientAuth: tls.RequestClientCert}, "berth-hub-webhook."+r.Namespace+".svc", webhookHost)
	portRoutes, apiRoutes := r.portRoutes(), r.apiRoutes(mgr)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return operator.Serve(ctx, port, portRoutes, r.Log.WithName("port")) })
	group.Go(func() error { return operator.Serve(ctx, webhook, apiRoutes, r.Log.WithName("admission")) })
	if r.mesh != nil {
		group.Go(func() error { return r.mesh.Serve(ctx, peers.Port, portRoutes) })
		group.Go(func() error { return r.mesh.Serve(ctx, peers.API, access.FromReplicas(apiRoutes)) })
	}
	r.serving.Store(true)
	return group.Wait()
}

// portRoutes leave to the leader whatever needs one process's memory or lock: joins, the store's records,
// one-time links and the scheduler.
func (r *replica) portRoutes() http.Handler {
	atLeader := func(own http.Handler) http.Handler { return r.mesh.AtLeader(peers.Port, own) }
	routes := http.NewServeMux()
	r.gateway.RouteBrowsers(routes, atLeader)
	if r.console != nil {
		r.console.Route(routes, atLeader)
	}
	if r.mesh != nil {
		routes.Handle(peers.Route, r.mesh)
	}
	routes.Handle("POST "+link.JoinPath, atLeader(r.members.JoinHandler()))
	routes.Handle("POST "+link.RenewPath, r.members.RenewHandler())
	routes.Handle("GET "+link.NATSPath, r.broker.Handler())
	routes.Handle(stores.RelayRoute, r.relay)
	routes.Handle(store.Path, atLeader(r.store))
	routes.Handle("GET "+tunnel.Path, r.tunnels)
	return routes
}

func (r *replica) apiRoutes(mgr manager.Manager) http.Handler {
	atLeader := func(own http.Handler) http.Handler { return r.mesh.AtLeader(peers.API, own) }
	routes := http.NewServeMux()
	webhooks := admission.NewHandler(mgr.GetClient(), mgr.GetAPIReader(), r.Namespace, home.New(r.store).Specs)
	routes.Handle("/", webhooks)
	routes.Handle(admission.OperationsRoute, atLeader(webhooks))
	r.gateway.RouteAPI(routes, atLeader)
	return routes
}
