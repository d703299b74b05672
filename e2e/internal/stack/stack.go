// Package stack runs a hub and several agents on envtest clusters, under the charts' own RBAC and
// webhooks, with a relay on each link that a test can break.
package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/chart/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/operator"
)

// Namespace is where the hub and the agents are installed.
const Namespace = "berth-system"

// Image is what agents are told Berth's image is. Nothing pulls it.
const Image = "berth.local/berth:dev"

// Options describe a Stack.
type Options struct {
	// Members names the clusters beside the hub's.
	Members []string
	// StandIns run in each member. The default is all of them.
	StandIns []standin.StandIn
	// Console gives the hub the rights that its console needs, with a namespace rule for each of the groups.
	Console         bool
	OnboardedGroups []string
	Provider        fleet.Envtest
	Log             logr.Logger
}

// Stack is a hub cluster and member clusters with the charts installed. Start runs no program and joins
// no member.
type Stack struct {
	Fleet   *fleet.Fleet
	Hub     *Hub
	Members map[string]*Member

	options  Options
	mu       sync.Mutex
	cleanups []func()
}

// Cluster is one cluster, and the account of the Berth program in it.
type Cluster struct {
	Name string
	// Client is an administrator's, with no cache.
	Client client.WithWatch
	Admin  *rest.Config
	// Account has only the rights that the chart gives the program.
	Account *rest.Config
	Log     logr.Logger

	running *fleet.Cluster
}

// Start starts the clusters. The context bounds their stand-ins too.
func Start(ctx context.Context, options Options) (*Stack, error) {
	specs := []fleet.Spec{{Name: "hub"}}
	for _, name := range options.Members {
		specs = append(specs, fleet.Spec{Name: name})
	}
	certificates, err := os.MkdirTemp("", "stack-certificates-")
	if err != nil {
		return nil, err
	}
	var clusters *fleet.Fleet
	if options.Provider, err = withAggregation(options.Provider, certificates); err == nil {
		clusters, err = fleet.Start(ctx, options.Provider, specs...)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(certificates))
	}
	s := &Stack{Fleet: clusters, Hub: &Hub{}, Members: map[string]*Member{}, options: options}
	s.onStop(func() { _ = os.RemoveAll(certificates) })
	var group errgroup.Group
	group.Go(func() error { return s.installHub(ctx, options) })
	for _, name := range options.Members {
		m := &Member{}
		s.Members[name] = m
		group.Go(func() error { return s.installMember(ctx, m, clusters.Cluster(name), options) })
	}
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	for _, m := range s.Members {
		m.Link.SetTarget(s.Hub.Port.Addr())
	}
	return s, nil
}

func (s *Stack) installHub(ctx context.Context, options Options) (err error) {
	h := s.Hub
	if h.Port, err = s.relay(); err != nil {
		return err
	}
	if h.Webhook, err = s.relay(); err != nil {
		return err
	}
	if h.Options.Store.Restic, err = testbed.Tool(ctx, "restic"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "berth-store-")
	if err != nil {
		return err
	}
	h.Options.Store.Dir = dir
	s.onStop(func() { _ = os.RemoveAll(dir) })
	h.Cluster, err = installChart(ctx, s.Fleet.Cluster("hub"), "berth-hub", options.hubValues(), h.Webhook.Addr(), options.Log)
	return err
}

// hubValues matter only for the chart's RBAC, since nothing runs its Deployment.
func (o *Options) hubValues() common.Values {
	if !o.Console {
		return nil
	}
	rules := []any{}
	for _, group := range o.OnboardedGroups {
		rules = append(rules, map[string]any{"group": group})
	}
	return common.Values{
		"gateway": map[string]any{"url": "https://berth.test", "domain": "berth.test"},
		"oidc":    map[string]any{"issuer": "https://id.test", "clientID": "berth"},
		"console": map[string]any{"namespaceRules": rules},
	}
}

func (s *Stack) installMember(ctx context.Context, m *Member, cluster *fleet.Cluster, options Options) (err error) {
	if m.Link, err = s.relay(); err != nil {
		return err
	}
	if m.Cluster, err = installChart(ctx, cluster, "berth-agent", common.Values{"hubURL": m.HubURL()}, "", options.Log); err != nil {
		return err
	}
	if options.StandIns == nil {
		options.StandIns = standin.All(standin.Kubelet{Address: m.Pods.address})
	}
	stop, err := standin.Start(ctx, m.Admin, options.StandIns...)
	if err == nil {
		s.onStop(stop)
	}
	return err
}

// Replace stops a member's agent, and gives its name to a new and empty cluster, which has not joined.
func (s *Stack) Replace(ctx context.Context, name string) error {
	if err := s.Members[name].Stop(); err != nil {
		return err
	}
	fresh, err := fleet.Start(ctx, s.options.Provider, fleet.Spec{Name: name})
	if err != nil {
		return err
	}
	defer s.onStop(func() { _ = fresh.Stop() }) // after its stand-ins
	m := &Member{}
	if err := s.installMember(ctx, m, fresh.Cluster(name), s.options); err != nil {
		return err
	}
	m.Link.SetTarget(s.Hub.Port.Addr())
	s.Members[name] = m
	return nil
}

func installChart(ctx context.Context, cluster *fleet.Cluster, chart string, values common.Values, webhook string, log logr.Logger) (c Cluster, err error) {
	c = Cluster{Name: cluster.Name(), Admin: cluster.Config(), Log: log.WithName(cluster.Name()), running: cluster}
	if c.Client, err = client.NewWithWatch(c.Admin, client.Options{Scheme: operator.NewScheme()}); err != nil {
		return c, err
	}
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}); err != nil {
		return c, err
	}
	if err := install(ctx, c.Client, chart, values, webhook); err != nil {
		return c, err
	}
	c.Account, err = cluster.ServiceAccountConfig(ctx, Namespace, chart)
	return c, err
}

func (s *Stack) relay() (*fleet.Relay, error) {
	relay, err := fleet.NewRelay("")
	if err == nil {
		s.onStop(relay.Close)
	}
	return relay, err
}

func (s *Stack) onStop(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

// Stop stops the programs and the clusters.
func (s *Stack) Stop() error {
	err := s.Hub.Stop()
	for _, m := range s.Members {
		err = errors.Join(err, m.Stop())
	}
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	return errors.Join(err, s.Fleet.Stop())
}

// Until calls check until it returns nil. If the time runs out first, it returns check's last error.
func Until(ctx context.Context, timeout time.Duration, check func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("after %s: %w", timeout, errors.Join(last, ctx.Err()))
	}
	return nil
}
