package stores

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/tunnel"
)

// RelayRoute is where a [Relay] is served.
const RelayRoute = "GET " + link.RelayPath + "{link}/{port}"

// Relay reaches members' filers through their tunnels: for SiteLinks, whose TLS it cannot read, and for the hub itself.
type Relay struct {
	Cache   client.Reader
	Tunnels tunnel.Dialer
	Secrets *Secrets
}

// Dial connects to a port of a store's filer.
func (r *Relay) Dial(ctx context.Context, store, port string) (net.Conn, error) {
	var cluster berth.StorageCluster
	if err := r.Cache.Get(ctx, client.ObjectKey{Name: store}, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("finding StorageCluster %q: %w", store, err)
	}
	// The id keeps each use of a store within one workspace's share of the tunnel.
	conn, err := r.Tunnels.Dial(ctx, cluster.Spec.Member, tunnel.Target{Name: store, ID: "store/" + store + "/" + port, Service: tunnel.ServiceFiler, Port: port})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	ctx, port := request.Context(), request.PathValue("port")
	var gateway berth.StorageGateway
	err := r.Cache.Get(ctx, client.ObjectKey{Name: request.PathValue("link")}, &gateway, client.UnsafeDisableDeepCopy)
	spec := gateway.Spec.SiteLink
	if err != nil || spec == nil || spec.Route == berth.LinkDirect || gateway.DeletionTimestamp != nil ||
		subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+r.Secrets.relayToken(&gateway))) != 1 {
		http.Error(w, "no relayed SiteLink has this name and token", http.StatusUnauthorized)
		return
	}
	var own berth.StorageCluster
	if r.Cache.Get(ctx, client.ObjectKey{Name: string(gateway.Spec.StorageCluster)}, &own, client.UnsafeDisableDeepCopy) != nil ||
		r.Cache.Get(ctx, client.ObjectKey{Name: own.Spec.Member}, &berth.MemberCluster{}, client.UnsafeDisableDeepCopy) != nil {
		http.Error(w, "this SiteLink's own store is on no member of the hub", http.StatusForbidden)
		return
	}
	if port != tunnel.PortFilerHTTP && port != tunnel.PortFilerRPC {
		http.NotFound(w, request)
		return
	}
	far, err := r.Dial(ctx, string(spec.Remote), port)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	socket, err := websocket.Accept(w, request, nil)
	if err != nil {
		return // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // Either end may have closed it.
	near := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
