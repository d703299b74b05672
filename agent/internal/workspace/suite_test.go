package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/providers/single"

	"github.com/berth-project/berth/agent/internal/workspace"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	agentUser      = "agent"
	agentNamespace = "default"
)

// bed is the one member that all tests share. A test that stops its agent must not be parallel.
var bed testbed

type testbed struct {
	cluster   *fleet.Cluster
	admin     client.WithWatch
	stopAgent func() error
	// agent and board are those of the agent that runs now.
	agent cluster.Cluster
	board *workspace.Board
	// failStatus makes the agent's writes of a status fail.
	failStatus atomic.Bool
	// holds maps a namespace to the kubelet's Hold for its pods.
	holds sync.Map
	// gauge is the address of the server that stands in for every pod's sidecar, while a test runs one.
	gauge atomic.Pointer[string]
	// store is that of the one that stands in for every namespace's snapshot store.
	store atomic.Pointer[string]
	// movers maps a mover's key to its *scriptedMover, and moverAddress is where all of them answer.
	movers       sync.Map
	moverAddress string

	mu sync.Mutex
	// writes has the method and path of each of the agent's requests other than reads.
	writes []string
}

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	if err := bed.run(m); err != nil {
		log.Fatal(err)
	}
}

func (b *testbed) run(m *testing.M) (err error) {
	ctx := context.Background()
	members, err := fleet.Start(ctx, fleet.Envtest{}, fleet.Spec{Name: "east", CRDPaths: []string{"../../../deploy/charts/berth-agent/crd"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, members.Stop()) }()
	b.cluster = members.Cluster("east")
	config := b.cluster.Config()
	if b.admin, err = client.NewWithWatch(config, client.Options{Scheme: operator.NewScheme()}); err != nil {
		return err
	}
	// No garbage collector, so whatever goes was removed by the agent.
	stop, err := standin.Start(ctx, config, standin.StatefulSets{}, standin.Scheduler{}, standin.Kubelet{Hold: b.hold}, standin.Volumes{}, standin.Namespaces{})
	if err != nil {
		return err
	}
	defer stop()
	if err := errors.Join(standin.AddNodes(ctx, config, standin.Node{Name: "one"}, standin.Node{Name: "two"}), b.grantRights(ctx)); err != nil {
		return err
	}
	movers := httptest.NewServer(http.HandlerFunc(b.serveMover))
	defer movers.Close()
	b.moverAddress = movers.Listener.Addr().String()
	if err := b.startAgent(); err != nil {
		return err
	}
	m.Run()
	return b.stopAgent()
}

// grantRights gives the agent what the reconciler needs and no more.
func (b *testbed) grantRights(ctx context.Context) error {
	rule := func(group, resources, verbs string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	}
	const keep = "get list watch create update delete"
	name := metav1.ObjectMeta{Name: agentUser}
	return errors.Join(
		b.admin.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			rule("member.berth.dev", "assignedworkspaces", "get list watch patch"),
			rule("member.berth.dev", "assignedworkspaces/status", "patch"),
			rule("networking.k8s.io", "networkpolicies", keep),
			rule("apps", "statefulsets", keep),
			rule("", "services serviceaccounts", keep),
			rule(rbacv1.GroupName, "rolebindings", keep),
			rule(rbacv1.GroupName, "clusterroles", "bind", "view", "not-there-yet"),
			rule("", "pods", "get list watch create patch delete"),
			rule("", "namespaces", "get list watch create patch"),
			rule("", "secrets", keep),
			rule("", "configmaps", "get list watch"),
			rule("", "nodes events persistentvolumes", "list watch"),
			rule("", "persistentvolumeclaims", "get list watch create patch delete"),
			rule("storage.k8s.io", "storageclasses", "list watch"),
			rule("batch", "jobs", "get list watch create delete"),
		}}),
		b.admin.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: name,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: agentUser},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: agentUser}},
		}))
}

func (b *testbed) startAgent() error {
	config := b.cluster.UserConfig(agentUser)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &recorder{next, b} })
	byObject := workspace.CacheOptions()
	managed := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{berth.LabelManaged: "true"})}
	byObject[&corev1.Secret{}], byObject[&corev1.ConfigMap{}] = managed, managed
	east, err := cluster.New(config, func(o *cluster.Options) {
		o.Scheme, o.NewClient, o.Cache.ByObject = operator.NewScheme(), operator.NewClient, byObject
	})
	if err != nil {
		return err
	}
	mgr, err := mcmanager.New(config, single.New("east", east), mcmanager.Options{
		Scheme: operator.NewScheme(), Metrics: metricsserver.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	b.agent, b.board = east, &workspace.Board{}
	if err := errors.Join(mgr.GetLocalManager().Add(east), workspace.Setup(mgr, workspace.Options{
		Image: "example.com/berth:1", DialPod: b.dialPod, Namespace: agentNamespace, Board: b.board,
		Hub:       link.Route{HubURL: &url.URL{Scheme: "https", Host: "hub.example.com"}, Proxy: &url.URL{Scheme: "http", Host: "proxy.example.com"}},
		AllowFrom: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{}}},
	})); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	b.stopAgent = func() error {
		cancel()
		return <-done
	}
	return nil
}

func (b *testbed) hold(pod *corev1.Pod) bool {
	stored, _ := b.holds.Load(pod.Namespace)
	hold, ok := stored.(func(*corev1.Pod) bool)
	return ok && hold(pod)
}

func (b *testbed) dialPod(ctx context.Context, network, asked string) (net.Conn, error) {
	address := b.gauge.Load()
	switch _, port, _ := net.SplitHostPort(asked); port {
	case strconv.Itoa(render.MoverPort):
		address = &b.moverAddress
	case strconv.Itoa(render.StorePort):
		address = b.store.Load()
	}
	if address == nil {
		return nil, errors.New("no sidecar runs")
	}
	return new(net.Dialer).DialContext(ctx, network, *address)
}

type recorder struct {
	next http.RoundTripper
	bed  *testbed
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.bed.failStatus.Load() && strings.HasSuffix(request.URL.Path, "/status") {
		return nil, errors.New("the test fails this write")
	}
	if request.Method != http.MethodGet {
		r.bed.mu.Lock()
		r.bed.writes = append(r.bed.writes, fmt.Sprintf("%s %s", request.Method, request.URL.Path))
		r.bed.mu.Unlock()
	}
	return r.next.RoundTrip(request)
}
