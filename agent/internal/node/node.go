// Package node is the daemon that keeps one LocalStorage's volumes on one node. It takes its work from
// LocalVolumes and reports to a LocalNode, and can write nothing but their status.
package node

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/node/disk"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	workers = 8
	// lookAgain paces the checks of what no watch reports: free space, mounts and missing files.
	lookAgain = 10 * time.Second
	// retryProblem paces the attempts at a volume that has a problem.
	retryProblem = 2 * time.Second
	maxProblem   = 512
)

// Options configure a node daemon.
type Options struct {
	// Storage and Node name the AssignedLocalStorage and the node. Required.
	Storage, Node string
	// Paths and EnforceSize are the storage's localPath and enforceSize.
	Paths       []string
	EnforceSize bool
	// Prefix is the directory under which the daemon finds Paths. They must exist there.
	Prefix string
	// HostRoot is where the node's root directory is, for its e2fsprogs. If empty, it is the daemon's own.
	HostRoot string
	// MaxCapacity, if positive, is the most bytes to offer of each file system.
	MaxCapacity int64
	// Status, if set, serves /metrics, /healthz and /readyz. Run closes it.
	Status net.Listener
	Log    logr.Logger
}

// AddFlags is the reverse of [Options.Args].
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Storage, "storage", "", "the name of the LocalStorage (required)")
	flags.StringVar(&o.Node, "node", "", "the name of this node (required)")
	flags.BoolVar(&o.EnforceSize, "enforce-size", false, "make each volume a file system of its own")
	flags.StringVar(&o.Prefix, "prefix", "", "the directory under which the paths are mounted")
	flags.StringVar(&o.HostRoot, "host-root", "", "where the node's root directory is mounted, for its e2fsprogs")
	flags.Int64Var(&o.MaxCapacity, "max-capacity", 0, "the most bytes to offer of each file system; 0 offers all")
	flags.Func("path", "a directory of the node to make volumes in; may be repeated", func(path string) error {
		o.Paths = append(o.Paths, path)
		return nil
	})
}

// Args returns the flags that give a daemon these options.
func (o *Options) Args() []string {
	args := []string{"--storage=" + o.Storage, "--node=" + o.Node, "--prefix=" + o.Prefix}
	if o.EnforceSize {
		args = append(args, "--enforce-size", "--host-root="+o.HostRoot)
	}
	if o.MaxCapacity > 0 {
		args = append(args, fmt.Sprintf("--max-capacity=%d", o.MaxCapacity))
	}
	for _, path := range o.Paths {
		args = append(args, "--path="+path)
	}
	return args
}

// Run runs a node daemon until the context ends. Mounts outlive it.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	var started atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	if options.Status != nil {
		status := operator.StatusHandler(prometheus.NewRegistry(), func() error {
			if !started.Load() {
				return errors.New("the daemon is still listing its volumes")
			}
			return nil
		})
		group.Go(func() error { return operator.Serve(ctx, options.Status, status, options.Log) })
	}
	group.Go(func() error {
		mgr, err := newManager(operator.Unthrottled(config, "berth-node"), options)
		if err != nil {
			return err
		}
		err = mgr.Add(operator.OnEveryReplica(func(ctx context.Context) error {
			// After a node's restart, the daemon may be up before the way to the API server is.
			_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
				started.Store(mgr.GetClient().List(ctx, &member.LocalVolumeList{}) == nil)
				return started.Load(), nil
			})
			return nil
		}))
		if err != nil {
			return err
		}
		return mgr.Start(ctx)
	})
	return group.Wait()
}

func newManager(config *rest.Config, options Options) (manager.Manager, error) {
	if options.Storage == "" || options.Node == "" || len(options.Paths) == 0 {
		return nil, errors.New("a node daemon needs --storage, --node and --path")
	}
	if err := disk.CheckPaths(options.Paths); err != nil {
		return nil, err
	}
	settings, err := operator.ManagerOptions(config, operator.Lease{}, options.Log)
	if err != nil {
		return nil, err
	}
	settings.Cache = cache.Options{
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{member.LabelLocalStorage: options.Storage, member.LabelNode: member.NodeLabel(options.Node)}),
		DefaultTransform:     cache.TransformStripManagedFields(),
	}
	mgr, err := manager.New(config, settings)
	if err != nil {
		return nil, fmt.Errorf("connecting to the member: %w", err)
	}
	d := &daemon{Options: options, client: mgr.GetClient()}
	report := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: member.LocalNodeName(options.Storage, options.Node)}}}
	})
	// A daemon's own report of a problem must not wake it: the text may differ each time.
	orders := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return mgr, errors.Join(
		builder.ControllerManagedBy(mgr).Named("volume").For(&member.LocalVolume{}, orders).
			WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
			Complete(reconcile.AsReconciler(d.client, keeper{d})),
		builder.ControllerManagedBy(mgr).Named("capacity").For(&member.LocalNode{}).Watches(&member.LocalVolume{}, report).
			WithOptions(controller.Options{RateLimiter: operator.RetryLimiter[reconcile.Request]()}).
			Complete(reconcile.AsReconciler(d.client, &surveyor{daemon: d, walks: map[string]walk{}})),
	)
}
