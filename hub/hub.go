// Package hub runs Berth's hub: it admits members, places workspaces on them, and shows what they report.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/hub/internal/console"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/gateway"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/join"
	"github.com/berth-project/berth/hub/internal/peers"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/server"
	"github.com/berth-project/berth/hub/internal/stores"
	"github.com/berth-project/berth/hub/internal/workspace"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	storeserver "github.com/berth-project/berth/pkg/store/server"
	"github.com/berth-project/berth/pkg/tunnel"
)

// DefaultMemberGrace is how long a member may be silent before its workspaces show Unknown.
const DefaultMemberGrace = 15 * time.Second

// Options configure a hub. Run closes the listeners.
type Options struct {
	// Namespace holds the hub's keys, its members' bindings and its lease. Required.
	Namespace string
	// Port is the one port that members and browsers dial. Run adds TLS. Required.
	Port net.Listener
	// Webhook takes the API server's admission requests, and the aggregated API. Run adds TLS. Required.
	Webhook net.Listener
	// Status, if set, serves /metrics, /healthz and /readyz.
	Status net.Listener
	// Store says where snapshots are kept. Run fills in its key and its log. It needs a place,
	// unless StoreCluster names the StorageCluster that keeps them.
	Store        storeserver.Config
	StoreCluster string

	// URL, if set, is published as the address at which members reach Port.
	URL string
	// Gateway says how browsers reach workspaces through Port.
	Gateway GatewayOptions
	Console ConsoleOptions
	// NATSURL is the ws or wss address of an external NATS server. If it is empty the hub runs its own.
	NATSURL string
	// NATSCAs, in PEM, replace the system's authorities for NATSURL.
	NATSCAs []byte
	// MemberGrace defaults to DefaultMemberGrace, and must outlast a heartbeat's interval of 2s.
	MemberGrace time.Duration
	// LeaseIdentity names this replica in leader election. If it is empty there is no election.
	LeaseIdentity string
	Replicas      ReplicaOptions
	// CALifetime defaults to DefaultCALifetime. The certificate is renewed when a third of it is left.
	CALifetime time.Duration
	Log        logr.Logger
}

// replica is one running hub.
type replica struct {
	Options

	config   *rest.Config
	registry *prometheus.Registry
	origins  origin.Layout
	keys     *server.Keys
	broker   *server.Broker
	conn     *nats.Conn
	members  *join.Registry
	// tunnels are those that members have opened to this replica. dialer also reaches the others'.
	tunnels *tunnel.Switchboard
	dialer  tunnel.Dialer
	// roster and mesh are nil for a hub that runs alone.
	roster  *peers.Roster
	mesh    *peers.Mesh
	relay   *stores.Relay
	store   *storeserver.Server
	explain workspace.Explainer
	ledger  *scheduler.Ledger
	gateway *gateway.Gateway
	// console is nil unless it is enabled.
	console *console.Console
	serving atomic.Bool
}

// Run runs a hub for the cluster until the context ends. It keeps no global state.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	options.MemberGrace, options.CALifetime = cmp.Or(options.MemberGrace, DefaultMemberGrace), cmp.Or(options.CALifetime, DefaultCALifetime)
	for _, listener := range []net.Listener{options.Port, options.Webhook, options.Status} {
		if listener != nil {
			defer listener.Close()
		}
	}
	if err := options.validate(); err != nil {
		return err
	}
	origins, err := options.layout()
	if err != nil {
		return err
	}
	r := &replica{Options: options, origins: origins, config: operator.Unthrottled(config, "berth-hub"), registry: prometheus.NewRegistry()}
	group, ctx := errgroup.WithContext(ctx)
	if r.Status != nil {
		group.Go(func() error { return operator.Serve(ctx, r.Status, operator.StatusHandler(r.registry, r.ready), r.Log) })
	}
	group.Go(func() error { return r.run(ctx) })
	return group.Wait()
}

func (o *Options) validate() error {
	public, err := url.Parse(o.URL)
	switch {
	case o.Namespace == "" || o.Port == nil || o.Webhook == nil:
		return errors.New("a hub needs a namespace, a port and a webhook port")
	case o.URL != "" && (err != nil || public.Scheme != "https" || public.Hostname() == ""):
		return fmt.Errorf("the hub's URL must look like https://hub.example.com:443, not %q", o.URL)
	case o.StoreCluster != "" && (o.Store.Dir != "" || o.Store.S3.URL != ""):
		return errors.New("the snapshot store is in a directory, in S3 or in a StorageCluster, and only in one of them")
	case o.MemberGrace <= link.HeartbeatInterval:
		return fmt.Errorf("a member's grace period of %s is no longer than the %s between its heartbeats", o.MemberGrace, link.HeartbeatInterval)
	default:
		return errors.Join(o.validateConsole(), o.validateReplicas(), o.validateCredentials())
	}
}

// ready does not depend on an external NATS server: admission must work while that is down.
func (r *replica) ready() error {
	if !r.serving.Load() {
		return errors.New("the hub is still listing its cluster")
	}
	return nil
}

func (r *replica) run(ctx context.Context) error {
	direct, err := client.New(r.config, client.Options{Scheme: operator.NewScheme()})
	if err != nil {
		return fmt.Errorf("connecting to the hub's cluster: %w", err)
	}
	if err := r.loadKeys(ctx, direct); err != nil {
		return err
	}
	routes, leave, err := r.enterRoster(ctx, direct)
	if err != nil {
		return err
	}
	defer leave()
	if r.NATSURL == "" {
		r.broker, err = server.EmbeddedBroker(r.keys, routes, r.Log.WithName("nats"))
	} else {
		r.broker, err = server.ExternalBroker(r.NATSURL, r.NATSCAs)
	}
	if err != nil {
		return err
	}
	defer r.broker.Close()
	if r.conn, err = r.broker.Connect(r.keys, r.Log); err != nil {
		return err
	}
	defer r.conn.Close()

	mgr, err := r.newManager()
	if err != nil {
		return err
	}
	if err := r.setUp(ctx, mgr, direct); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// setUp adds all of the hub to a manager. direct has no cache.
func (r *replica) setUp(ctx context.Context, mgr manager.Manager, direct client.Client) (err error) {
	r.members = join.NewRegistry(mgr.GetClient(), mgr.GetCache(), mgr.GetAPIReader(), r.Namespace)
	r.tunnels = tunnel.NewSwitchboard(r.members, r.registry, r.Log.WithName("tunnel"))
	if err := r.joinMesh(mgr); err != nil {
		return err
	}
	r.relay = &stores.Relay{Cache: mgr.GetCache(), Tunnels: r.dialer, Secrets: &stores.Secrets{
		Client: mgr.GetClient(), Namespace: r.Namespace, Derive: r.keys.Derive, CA: r.keys.Authority.PEM, SnapshotsIn: r.StoreCluster,
	}}
	if r.store, err = r.openStore(ctx, direct); err != nil {
		return err
	}
	exchange := delivery.New(r.MemberGrace, r.registry, r.Log.WithName("delivery"))
	events := eventlog.NewRecorder(direct, cmp.Or(r.LeaseIdentity, "berth-hub"), r.Log.WithName("events"))
	if err := errors.Join(
		r.members.Preload(ctx),
		r.members.Subscribe(ctx, mgr.GetCache(), func(member string) { r.recheck(ctx, member) }),
		r.addControllers(ctx, mgr, exchange, events),
		mgr.Add(events),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return exchange.Serve(ctx, r.conn) })),
		mgr.Add(manager.RunnableFunc(r.store.Run)),
		mgr.Add(operator.OnEveryReplica(func(ctx context.Context) error { return r.keepAuthority(ctx, direct) })),
		mgr.Add(operator.OnEveryReplica(func(ctx context.Context) error { return r.serve(ctx, mgr) })),
	); err != nil {
		return fmt.Errorf("setting up the hub: %w", err)
	}
	if r.gateway, err = r.newGateway(mgr); err != nil || !r.Console.Enabled {
		return err
	}
	if r.console, err = r.newConsole(ctx, mgr, direct, r.gateway); err != nil {
		return fmt.Errorf("setting up the console: %w", err)
	}
	return nil
}
