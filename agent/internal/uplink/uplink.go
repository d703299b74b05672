package uplink

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

// Config is what one member's link needs.
type Config struct {
	// Client reads and writes the member's API server directly, without a cache.
	Client client.Client
	// Namespace holds the token, the agent's identity and the link's status.
	Namespace   string
	TokenSecret string
	// KeyLifetime is how long the agent uses one key.
	KeyLifetime time.Duration
	Route       link.Route
	Kinds       map[link.Kind]Source
	// Open serves the tunnel's streams.
	Open tunnel.Opener
	// Met, if set, is told of the hub at each connection, before any item comes.
	Met func(Peer)

	KubernetesVersion string
	// Now is the member's clock.
	Now      func() time.Time
	Registry prometheus.Registerer
	Log      logr.Logger
}

// Run keeps the link and the tunnel up until the context ends. No failure of the hub or the network ends it.
func Run(ctx context.Context, config Config) error {
	var system corev1.Namespace
	if err := config.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return fmt.Errorf("identifying the cluster: %w", err)
	}
	hello := link.Hello{ClusterID: string(system.UID), AgentVersion: operator.BuildVersion(), KubernetesVersion: config.KubernetesVersion}

	// Every kind is listed before the first session, so that a slow cache never looks like absence.
	reports := newOutbox(config.Kinds, config.Log)
	watches := errgroup.Group{}
	for _, source := range config.Kinds {
		watches.Go(func() error { return source.Watch(ctx, reports.markChanged) })
	}
	if err := watches.Wait(); err != nil {
		return err
	}

	status := newStatus(config)
	metrics := newMetrics(config.Registry)
	identities := make(chan identity)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { status.publish(ctx); return nil })
	group.Go(func() error {
		defer close(identities)
		(&enroller{config: config, clusterID: hello.ClusterID, status: status}).run(ctx, identities)
		return nil
	})
	group.Go(func() error {
		return withLatest(ctx, identities, func(ctx context.Context, id identity) error {
			both, ctx := errgroup.WithContext(ctx)
			both.Go(func() error { return newConnection(config, hello, reports, status, metrics).run(ctx, id) })
			both.Go(func() error { return keepTunnel(ctx, config, id, metrics) })
			return both.Wait()
		})
	})
	return group.Wait()
}

// withLatest runs the function for each identity, and stops it when the next one comes.
func withLatest(ctx context.Context, identities <-chan identity, run func(context.Context, identity) error) error {
	id, open := <-identities
	for open {
		runCtx, stop := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func(id identity) { done <- run(runCtx, id) }(id)
		select {
		case err := <-done:
			stop()
			return err
		case id, open = <-identities:
			stop()
			<-done
		}
	}
	return nil
}
