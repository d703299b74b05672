package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const hostedRetry = 5 * time.Second

// HostOptions configure a process that is the agent of many members.
type HostOptions struct {
	// Namespace has a Secret of the type [berth.HostedSecretType] for each member. Required.
	Namespace string
	// LeaseIdentity names this process in the election on each member. If it is empty there is none.
	LeaseIdentity string
	// Status, if set, serves /metrics, /healthz and /readyz. RunHost closes it.
	Status net.Listener
	Log    logr.Logger
}

// host gives each member a manager, with queues and workers of its own, so that one that hangs holds up no other.
type host struct {
	HostOptions

	running sync.WaitGroup
	mu      sync.Mutex
	agents  map[string]*hostedAgent
}

// hostedAgent serves one version of one Secret.
type hostedAgent struct {
	data     map[string][]byte
	stop     context.CancelFunc
	stopped  chan struct{}
	registry atomic.Pointer[prometheus.Registry]
}

// RunHost runs an agent for each member that has a Secret in the cluster, until the context ends.
func RunHost(ctx context.Context, config *rest.Config, options HostOptions) error {
	clients, err := kubernetes.NewForConfig(config)
	if err != nil || options.Namespace == "" {
		return errors.Join(errors.New("hosted agents need a cluster and a namespace"), err)
	}
	h := &host{HostOptions: options, agents: map[string]*hostedAgent{}}
	defer h.running.Wait()
	group, ctx := errgroup.WithContext(ctx)
	secrets := informers.NewSharedInformerFactoryWithOptions(clients, 0, informers.WithNamespace(h.Namespace),
		informers.WithTweakListOptions(func(list *metav1.ListOptions) { list.FieldSelector = "type=" + berth.HostedSecretType }),
	).Core().V1().Secrets().Informer()
	changed := func(object any) {
		if secret, ok := object.(*corev1.Secret); ok {
			h.put(ctx, secret)
		}
	}
	if _, err := secrets.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: h.drop,
	}); err != nil {
		return fmt.Errorf("watching members' Secrets: %w", err)
	}
	if h.Status != nil {
		handler := operator.StatusHandler(h, func() error {
			if !secrets.HasSynced() {
				return errors.New("the members' Secrets are still being listed")
			}
			return nil
		})
		group.Go(func() error { return operator.Serve(ctx, h.Status, handler, h.Log) })
	}
	secrets.RunWithContext(ctx)
	return group.Wait()
}

// put starts the member's agent, after any earlier one has stopped.
func (h *host) put(ctx context.Context, secret *corev1.Secret) {
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.agents[secret.Name]
	if earlier != nil && earlier.data != nil && maps.EqualFunc(earlier.data, secret.Data, bytes.Equal) {
		return
	}
	ctx, stop := context.WithCancel(ctx)
	agent := &hostedAgent{data: secret.Data, stop: stop, stopped: make(chan struct{})}
	h.agents[secret.Name] = agent
	h.running.Go(func() {
		defer h.forget(secret.Name, agent)
		if earlier != nil {
			earlier.stop()
			<-earlier.stopped
		}
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := h.serve(ctx, secret, agent); ctx.Err() == nil {
				h.Log.Error(err, "A member's agent stopped, and will be started again", "member", secret.Name)
			}
		}, hostedRetry)
	})
}

func (h *host) serve(ctx context.Context, secret *corev1.Secret, agent *hostedAgent) error {
	config, options, err := readHosted(secret.Data)
	if err != nil {
		return fmt.Errorf("reading Secret %s: %w", secret.Name, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cutOffAfter(ctx, config)
	options.LeaseIdentity, options.Log = h.LeaseIdentity, h.Log.WithValues("member", secret.Name)
	registry := prometheus.NewRegistry()
	agent.registry.Store(registry)
	mgr, err := newManager(operator.Unthrottled(config, "berth-agent"), options, prometheus.WrapRegistererWith(prometheus.Labels{"member": secret.Name}, registry))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (h *host) drop(object any) {
	name, _ := cache.DeletionHandlingObjectToName(object) // a Secret has one
	h.mu.Lock()
	defer h.mu.Unlock()
	if agent := h.agents[name.Name]; agent != nil {
		agent.data = nil // so that the same Secret, made again, is a change
		agent.stop()
	}
}

func (h *host) forget(name string, agent *hostedAgent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if close(agent.stopped); h.agents[name] == agent {
		delete(h.agents, name)
	}
}

// Gather returns every agent's metrics, labelled with its member.
func (h *host) Gather() ([]*dto.MetricFamily, error) {
	var registries prometheus.Gatherers
	h.mu.Lock()
	for _, agent := range h.agents {
		if registry := agent.registry.Load(); registry != nil {
			registries = append(registries, registry)
		}
	}
	h.mu.Unlock()
	return registries.Gather()
}
