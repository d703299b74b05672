package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/hub"
)

const startTimeout = time.Minute

var leasePath = regexp.MustCompile(`^/apis/coordination\.k8s\.io/`)

// Program is a hub or an agent that runs in this process.
type Program struct {
	// Intercept, if set before Start, sees each of the program's API requests before it is sent.
	Intercept func(*http.Request)
	// StatusURL serves the program's /metrics and /readyz.
	StatusURL string

	writes atomic.Int64
	killed atomic.Bool
	stop   func() error
}

// Writes counts the program's API requests, leases aside, that were not reads.
func (p *Program) Writes() int64 { return p.writes.Load() }

// Metric returns the value of one series, which is zero if the program has none.
func (p *Program) Metric(ctx context.Context, series string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.StatusURL+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	for line := range strings.Lines(string(text)) {
		if number, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(number), 64)
		}
	}
	return 0, err
}

// Stop stops the program, if it runs, and returns its error.
func (p *Program) Stop() error {
	stop := p.stop
	if p.stop = nil; stop == nil {
		return nil
	}
	return stop()
}

// Kill stops the program with no last word to its API server, so that it keeps its lease.
func (p *Program) Kill() {
	p.killed.Store(true)
	defer p.killed.Store(false)
	_ = p.Stop() // it complains of that
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (p *Program) start(account *rest.Config, run func(context.Context, *rest.Config, net.Listener) error) error {
	status, err := listen()
	if err := errors.Join(err, p.Stop()); err != nil {
		return err
	}
	p.StatusURL = "http://" + status.Addr().String()
	config, intercept := rest.CopyConfig(account), p.Intercept
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
			if p.killed.Load() {
				return nil, net.ErrClosed
			}
			if r.Method != http.MethodGet && !leasePath.MatchString(r.URL.Path) {
				p.writes.Add(1)
			}
			if intercept != nil {
				intercept(r)
			}
			return next.RoundTrip(r)
		})
	})
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx, config, status) }()
	p.stop = func() error { cancel(); return <-done }
	return nil
}

func listen() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

// Hub is the hub's cluster and program. Its relays keep their addresses when the program restarts.
type Hub struct {
	Cluster
	Program

	// Options are used by the next Start, which fills in the namespace, the listeners and the log.
	Options       hub.Options
	Port, Webhook *fleet.Relay
}

// Start starts the hub, or restarts it, and does not wait.
func (h *Hub) Start(ctx context.Context) error {
	if err := Until(ctx, startTimeout, func() error { return h.Client.List(ctx, &berth.WorkspaceKindList{}) }); err != nil {
		return fmt.Errorf("waiting for the CRDs: %w", err)
	}
	options := h.Options
	options.Namespace, options.Log = Namespace, h.Log
	var err error
	if options.Port, err = listen(); err != nil {
		return err
	}
	if options.Webhook, err = listen(); err != nil {
		return err
	}
	defer h.Port.SetTarget(options.Port.Addr().String())
	defer h.Webhook.SetTarget(options.Webhook.Addr().String())
	return h.start(h.Account, func(ctx context.Context, config *rest.Config, status net.Listener) error {
		options.Status = status
		return hub.Run(ctx, config, options)
	})
}

// AwaitAdmission waits until the API server reaches the hub's webhooks.
func (h *Hub) AwaitAdmission(ctx context.Context) error {
	return Until(ctx, startTimeout, func() error {
		probe := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "admission-probe"}, Spec: berth.WorkspaceSpec{Kind: "none"}}
		if err := h.Client.Create(ctx, probe, client.DryRunAll); err != nil || probe.Spec.Owner != "" {
			return err
		}
		return errors.New("the webhook was not called")
	})
}

// AwaitConnectAPI waits until the API server passes requests for the aggregated API on to the hub.
func (h *Hub) AwaitConnectAPI(ctx context.Context) error {
	api, err := discovery.NewDiscoveryClientForConfig(h.Admin)
	if err != nil {
		return err
	}
	return Until(ctx, startTimeout, func() error {
		return api.RESTClient().Get().AbsPath("/apis/connect.berth.dev/v1alpha1").Do(ctx).Error()
	})
}

// Member is a member's cluster and its agent.
type Member struct {
	Cluster
	Program

	// Options are used by the next Start, which fills in the namespace, the hub's URL, the image, the
	// log and, if that is unset, the way to pods.
	Options agent.Options
	// Link is the network between the agent and the hub.
	Link *fleet.Relay
	// Pods is what the agent finds in its pods. Their ports need the default stand-ins.
	Pods Pods
}

// HubURL is the hub's address as this member reaches it.
func (m *Member) HubURL() string { return "https://" + m.Link.Addr() }

// Start starts the agent, or restarts it, and does not wait.
func (m *Member) Start(ctx context.Context) error {
	if err := Until(ctx, startTimeout, func() error { return m.Client.List(ctx, &member.AssignedWorkspaceList{}) }); err != nil {
		return fmt.Errorf("waiting for the CRDs: %w", err)
	}
	options := m.Options
	options.Namespace, options.HubURL, options.Image, options.Log = Namespace, m.HubURL(), Image, m.Log
	if options.Pods.Dial == nil {
		options.Pods.Dial, options.Pods.Runner = m.Pods.dial, &m.Pods
	}
	return m.start(m.Account, func(ctx context.Context, config *rest.Config, status net.Listener) error {
		options.Status = status
		return agent.Run(ctx, config, options)
	})
}

// GiveToken puts a join token where the agent looks for one.
func (m *Member) GiveToken(ctx context.Context, token string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "berth-join-token"}, StringData: map[string]string{"token": token}}
	if err := m.Client.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	return m.Client.Create(ctx, secret)
}
