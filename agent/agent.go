// Package agent runs Berth's agent for one member cluster: it keeps what the hub assigns, runs it, and
// reports back. It dials out to the hub, and holds no credential for the hub's Kubernetes API.
package agent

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
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/providers/single"

	"github.com/berth-project/berth/agent/internal/activity"
	"github.com/berth-project/berth/agent/internal/assignment"
	"github.com/berth-project/berth/agent/internal/entry"
	"github.com/berth-project/berth/agent/internal/inventory"
	"github.com/berth-project/berth/agent/internal/localpv"
	"github.com/berth-project/berth/agent/internal/sshlaunch"
	"github.com/berth-project/berth/agent/internal/storagecluster"
	"github.com/berth-project/berth/agent/internal/storagegateway"
	"github.com/berth-project/berth/agent/internal/storagepod"
	"github.com/berth-project/berth/agent/internal/uplink"
	"github.com/berth-project/berth/agent/internal/workspace"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

// DefaultKeyLifetime is how long an agent uses one key before it makes the next.
const DefaultKeyLifetime = 90 * 24 * time.Hour

// Options configure an agent.
type Options struct {
	// Namespace holds the join token, the agent's identity and its lease. Required.
	Namespace string
	// HubURL is the https address of the hub's port. Required.
	HubURL string
	// TokenSecret names the Secret whose key "token" holds the join token. Defaults to berth-join-token.
	TokenSecret string
	// KeyLifetime defaults to DefaultKeyLifetime.
	KeyLifetime time.Duration
	// Proxy chooses the proxy for the hub's URL, or none with nil. If it is nil, none is used.
	Proxy func(hub *url.URL) (*url.URL, error)
	// ExtraCAs, in PEM, are trusted for a proxy or an ingress on the way to the hub.
	ExtraCAs []byte
	// Image is Berth's own image, which node daemons, sidecars and clean-up Jobs run. Without it they
	// cannot be made, and whatever needs one says so.
	Image string
	// ImagePullPolicy is that image's. Defaults to IfNotPresent.
	ImagePullPolicy corev1.PullPolicy
	// StorageImage has SeaweedFS, for StorageClusters that name no image of their own.
	StorageImage string
	// NoStorageClusters refuses StorageClusters and their gateways, for an agent that lacks the rights to run them.
	NoStorageClusters bool
	// TransfersPerNode is how many homes a node saves or restores in bulk at once. Defaults to 2.
	TransfersPerNode int
	// Pods is how workspaces' pods are reached.
	Pods Pods
	// NetworkPolicy says who else may connect to them.
	NetworkPolicy NetworkPolicy
	// LeaseIdentity names this replica in leader election. If it is empty there is no election.
	LeaseIdentity string
	// Status, if set, serves /metrics, /healthz and /readyz. Run closes it.
	Status net.Listener
	// Now is the clock that heartbeats carry. Defaults to time.Now.
	Now func() time.Time
	Log logr.Logger
}

// Run runs an agent for the cluster until the context ends. It keeps no global state.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	registry := prometheus.NewRegistry()
	var started atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	if options.Status != nil {
		// Readiness does not depend on the hub: a member runs on alone.
		handler := operator.StatusHandler(registry, func() error {
			if !started.Load() {
				return errors.New("the agent is still listing the cluster")
			}
			return nil
		})
		group.Go(func() error { return operator.Serve(ctx, options.Status, handler, options.Log) })
	}
	group.Go(func() error {
		mgr, err := newManager(operator.Unthrottled(config, "berth-agent"), options, registry)
		if err != nil {
			return err
		}
		if err := mgr.GetLocalManager().Add(operator.OnEveryReplica(func(context.Context) error { started.Store(true); return nil })); err != nil {
			return err
		}
		return mgr.Start(ctx)
	})
	return group.Wait()
}

// shutdownTimeout is well within the hub's grace period, so that an agent which is slow to stop does not make
// its member go silent. Every step can be cut off and taken again.
const shutdownTimeout = 5 * time.Second

func newManager(config *rest.Config, options Options, registry prometheus.Registerer) (mcmanager.Manager, error) {
	if options.TransfersPerNode < 0 {
		return nil, fmt.Errorf("the number of transfers per node must be positive, not %d", options.TransfersPerNode)
	}
	if options.KeyLifetime < 0 {
		return nil, fmt.Errorf("the lifetime of a key must be positive, not %s", options.KeyLifetime)
	}
	route, err := options.route()
	if err != nil {
		return nil, err
	}
	if err := options.Pods.setDefaults(config); err != nil {
		return nil, err
	}
	lease := operator.Lease{Namespace: options.Namespace, Name: "berth-agent", Identity: options.LeaseIdentity}
	managerOptions, err := operator.ManagerOptions(config, lease, options.Log)
	if err != nil {
		return nil, err
	}
	managerOptions.Cache, managerOptions.GracefulShutdownTimeout = cacheOptions(), new(shutdownTimeout)
	local, err := manager.New(config, managerOptions)
	if err != nil {
		return nil, fmt.Errorf("connecting to the member: %w", err)
	}
	mgr, err := mcmanager.WithMultiCluster(local, single.New("member", local))
	if err != nil {
		return nil, err
	}
	board := &workspace.Board{}
	if err := workspace.Setup(mgr, workspace.Options{
		Image: options.Image, ImagePullPolicy: options.ImagePullPolicy, DialPod: options.Pods.Dial,
		Namespace: options.Namespace, Hub: route, TransfersPerNode: options.TransfersPerNode,
		AllowFrom: options.NetworkPolicy.peers(options.Namespace), Board: board,
	}); err != nil {
		return nil, err
	}
	if err := localpv.Setup(mgr, localpv.Options{Image: options.Image, ImagePullPolicy: options.ImagePullPolicy}); err != nil {
		return nil, fmt.Errorf("setting up local storage: %w", err)
	}
	stores := options.stores(route)
	if err := errors.Join(storagecluster.Setup(mgr, stores), storagegateway.Setup(mgr, stores)); err != nil {
		return nil, fmt.Errorf("setting up distributed stores: %w", err)
	}
	return mgr, local.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return runUplink(ctx, local, route, board, options, registry)
	}))
}

func (o Options) stores(route link.Route) *storagepod.Options {
	return &storagepod.Options{
		Image: o.Image, EngineImage: o.StorageImage, ImagePullPolicy: o.ImagePullPolicy, Disabled: o.NoStorageClusters, Dial: o.Pods.Dial, Hub: route,
	}
}

func (o Options) route() (link.Route, error) {
	hub, err := url.Parse(o.HubURL)
	if err != nil || hub.Scheme != "https" || hub.Hostname() == "" {
		return link.Route{}, fmt.Errorf("the hub's URL must look like https://hub.example.com:443, not %q", o.HubURL)
	}
	route := link.Route{HubURL: hub, ExtraCAs: o.ExtraCAs}
	if o.Proxy != nil {
		if route.Proxy, err = o.Proxy(hub); err != nil {
			return route, fmt.Errorf("choosing a proxy: %w", err)
		}
	}
	_, err = route.Transport("") // to refuse a bad CA bundle now
	return route, err
}

// kinds is the table of everything that crosses the link.
func kinds(member cluster.Cluster, namespace string, board *workspace.Board, use *activity.Source, hub *atomic.Pointer[uplink.Peer]) map[link.Kind]uplink.Source {
	return map[link.Kind]uplink.Source{
		link.KindWorkspace:       assignment.Workspaces{Cluster: member, Namespace: namespace, Hub: hub, Board: board},
		link.KindSecret:          assignment.Copies{Cluster: member, Kind: link.KindSecret},
		link.KindConfigMap:       assignment.Copies{Cluster: member, Kind: link.KindConfigMap},
		link.KindClaim:           assignment.Claims{Cluster: member},
		link.KindLocalStorage:    assignment.LocalStorages{Cluster: member},
		link.KindStorageCluster:  assignment.StorageClusters(member),
		link.KindStorageGateway:  assignment.StorageGateways(member),
		link.KindNodeStorage:     localpv.Room{Cache: member.GetCache()},
		link.KindActivity:        use,
		link.KindNode:            inventory.Nodes{Cache: member.GetCache()},
		link.KindStorageClass:    inventory.StorageClasses{Cache: member.GetCache()},
		link.KindClosedNamespace: inventory.ClosedNamespaces{Cache: member.GetCache()},
	}
}

func runUplink(ctx context.Context, member cluster.Cluster, route link.Route, board *workspace.Board, options Options, registry prometheus.Registerer) error {
	direct, err := client.New(member.GetConfig(), client.Options{Scheme: member.GetScheme(), Mapper: member.GetRESTMapper(), HTTPClient: member.GetHTTPClient()})
	if err != nil {
		return fmt.Errorf("connecting to the member: %w", err)
	}
	server, err := discovery.NewDiscoveryClientForConfigAndClient(member.GetConfig(), member.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("connecting to the member: %w", err)
	}
	version, err := server.ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the member's version: %w", err)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	pods, tracker := options.Pods, &activity.Tracker{}
	way := &entry.Entry{Cache: member.GetCache(), Dial: pods.Dial, Runner: pods.Runner, SSH: sshlaunch.New(pods.SSHServers), Tracker: tracker}
	use := activity.NewSource(member.GetCache(), tracker, activity.Prober{Dial: pods.Dial, Runner: pods.Runner})
	stores := storagepod.Member{Options: options.stores(route), Client: member.GetClient(), Live: member.GetAPIReader()}
	open := func(ctx context.Context, target tunnel.Target) (tunnel.Session, error) {
		if target.Service == tunnel.ServiceFiler {
			return storagecluster.OpenFiler(ctx, stores, target)
		}
		return way.Open(ctx, target)
	}
	var hub atomic.Pointer[uplink.Peer]
	err = uplink.Run(ctx, uplink.Config{
		Client:            direct,
		Namespace:         options.Namespace,
		TokenSecret:       cmp.Or(options.TokenSecret, "berth-join-token"),
		KeyLifetime:       cmp.Or(options.KeyLifetime, DefaultKeyLifetime),
		Route:             route,
		Kinds:             kinds(member, options.Namespace, board, use, &hub),
		Open:              open,
		Met:               func(peer uplink.Peer) { hub.Store(&peer) },
		KubernetesVersion: version.GitVersion,
		Now:               options.Now,
		Registry:          registry,
		Log:               options.Log.WithName("uplink"),
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Being stopped while starting is no failure.
	}
	return err
}
