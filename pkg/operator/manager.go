package operator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Lease is the lease that a program's replicas compete for.
type Lease struct {
	Namespace, Name string
	// Identity names this replica, and is empty if there is no election. With the pod's name, a
	// restarted container takes its own lease back at once instead of waiting for it to expire.
	Identity string
}

// ManagerOptions returns the settings that the hub's and the agent's managers share. They let many
// managers run in one process.
func ManagerOptions(restConfig *rest.Config, lease Lease, log logr.Logger) (manager.Options, error) {
	options := manager.Options{
		Scheme:     NewScheme(),
		Logger:     log,
		NewClient:  NewClient,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), Logger: log},
	}
	if lease.Identity == "" {
		return options, nil
	}
	const renewDeadline = 10 * time.Second
	leaseConfig := rest.CopyConfig(restConfig)
	leaseConfig.Timeout = renewDeadline / 2 // so that one hung request does not cost the lease
	clients, err := kubernetes.NewForConfig(leaseConfig)
	if err != nil {
		return options, fmt.Errorf("making the lease client: %w", err)
	}
	lock, err := resourcelock.New(resourcelock.LeasesResourceLock, lease.Namespace, lease.Name,
		clients.CoreV1(), clients.CoordinationV1(), resourcelock.ResourceLockConfig{Identity: lease.Identity})
	if err != nil {
		return options, fmt.Errorf("making the lease lock: %w", err)
	}
	options.LeaderElection = true
	options.LeaderElectionID = lease.Name
	options.LeaderElectionResourceLockInterface = lock
	options.LeaderElectionReleaseOnCancel = true
	// A leader that cannot renew has stopped two seconds before another can take over.
	options.LeaseDuration = new(renewDeadline + 3*time.Second)
	options.RenewDeadline = new(renewDeadline)
	options.RetryPeriod = new(time.Second)
	return options, nil
}

// Unthrottled returns a copy of the config without a client-side rate limit, unless one was set. The
// API server's own priority and fairness protects it better.
func Unthrottled(restConfig *rest.Config, program string) *rest.Config {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.UserAgent = program + "/" + BuildVersion()
	if restConfig.QPS == 0 {
		restConfig.QPS = -1
	}
	return restConfig
}

// RetryLimiter backs off from failures, but only so far that a controller notices within seconds when
// their cause is gone.
func RetryLimiter[Request comparable]() workqueue.TypedRateLimiter[Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[Request](10*time.Millisecond, 5*time.Second)
}

// StatusHandler serves /healthz, /readyz and /metrics. The metrics are those of the registry and of
// controller-runtime.
func StatusHandler(registry prometheus.Gatherer, ready func() error) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{registry, metrics.Registry}, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}

// Serve serves HTTP on the listener until the context ends. Requests' contexts end with it.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log logr.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          debugLog(log),
		BaseContext:       func(net.Listener) context.Context { return logr.NewContext(ctx, log) },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	defer server.Close() // the listener may fail first
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving on %s: %w", listener.Addr(), err)
	}
	return nil
}

type connKey struct{}

// ConnOf returns the connection on which [Serve] took the request, or nil.
func ConnOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}

// OnEveryReplica is a manager's runnable that does not wait for the lease. It starts once the caches
// have synced.
type OnEveryReplica func(ctx context.Context) error

// Start runs the function.
func (f OnEveryReplica) Start(ctx context.Context) error { return f(ctx) }

// NeedLeaderElection returns false.
func (OnEveryReplica) NeedLeaderElection() bool { return false }
