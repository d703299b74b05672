package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	kindName = "shell"
	// workspacesPerNode leaves some of a node's 110 pods free.
	workspacesPerNode = 100
)

// rig is a hub and three agents, each a process with an API server of its own.
type rig struct {
	options

	// fail ends the run's context.
	fail context.CancelCauseFunc

	clusters      *stack.Stack
	hub           *process
	agents        []*process
	secrets, logs string
	ownAddress    string
	created       atomic.Int32
	// burstTook is how long the burst took, once it has run.
	burstTook time.Duration
}

// start returns once every member is Ready. Call stop even if it fails.
func (r *rig) start(ctx context.Context) (err error) {
	if r.secrets, err = os.MkdirTemp("", "bench-kubeconfigs-"); err != nil {
		return err
	}
	if r.logs, err = newLogDir(); err != nil {
		return err
	}
	if r.ownAddress, err = findOwnAddress(); err != nil {
		return err
	}
	members := []string{"east", "north", "west"}
	r.clusters, err = stack.Start(ctx, stack.Options{
		Members: members, Log: logr.Discard(),
		StandIns: []standin.StandIn{standin.InstantPods{Address: r.podAddress}},
	})
	if err != nil {
		return err
	}
	hubURL, err := r.startHub(ctx)
	if err != nil {
		return err
	}
	for _, name := range members {
		if err := r.startMember(ctx, r.clusters.Members[name], hubURL); err != nil {
			return fmt.Errorf("member %s: %w", name, err)
		}
	}
	return nil
}

func newLogDir() (string, error) {
	parent := os.Getenv("ARTIFACTS")
	if parent != "" {
		if err := os.MkdirAll(parent, 0o750); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(parent, "bench-logs-")
}

func (r *rig) startHub(ctx context.Context) (url string, err error) {
	hub := r.clusters.Hub
	if err := stack.Until(ctx, time.Minute, func() error { return hub.Client.List(ctx, &berth.WorkspaceKindList{}) }); err != nil {
		return "", fmt.Errorf("waiting for the CRDs: %w", err)
	}
	addresses, err := freeAddresses(ctx, 2)
	if err != nil {
		return "", err
	}
	port, webhook := addresses[0], addresses[1]
	flags := []string{"--listen=" + port, "--gateway-url=https://" + port, "--webhook-listen=" + webhook, "--store-dir=" + filepath.Join(r.secrets, "store")}
	if r.hub, err = r.launch(ctx, hub.Name, hubProgram, &hub.Cluster, flags...); err != nil {
		return "", err
	}
	hub.Webhook.SetTarget(webhook)
	if err := hub.AwaitAdmission(ctx); err != nil {
		return "", fmt.Errorf("waiting for the webhook: %w", err)
	}
	return "https://" + port, applyKind(ctx, hub)
}

func applyKind(ctx context.Context, hub *stack.Hub) error {
	manifest, err := deploy.Samples.ReadFile("samples/" + kindName + "-kind.yaml")
	if err != nil {
		return err
	}
	kind, err := stack.Decode(manifest)
	return errors.Join(err, stack.Apply(ctx, hub.Client, "", kind...))
}

func freeAddresses(ctx context.Context, count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}

func (r *rig) startMember(ctx context.Context, m *stack.Member, hubURL string) error {
	if err := errors.Join(r.addNodes(ctx, m, m.Name, warmUps+r.samples+r.burst), r.clusters.Hub.Offer(ctx, m)); err != nil {
		return err
	}
	agent, err := r.launch(ctx, m.Name, agentProgram, &m.Cluster, "--hub-url="+hubURL, "--image="+stack.Image)
	if err != nil {
		return err
	}
	r.agents = append(r.agents, agent)
	return r.clusters.Hub.AwaitReady(ctx, m.Name)
}

// addNodes gives a member room for its share of so many workspaces.
func (r *rig) addNodes(ctx context.Context, m *stack.Member, prefix string, workspaces int) error {
	nodes := make([]standin.Node, 1+workspaces/len(r.clusters.Members)/workspacesPerNode)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint(prefix, "-", i)
	}
	return standin.AddNodes(ctx, m.Admin, nodes...)
}

// stop ends all that start began, and adds its own errors to the run's. It keeps the logs of a failed run.
func (r *rig) stop(failure error) error {
	for _, agent := range r.agents {
		agent.stop()
	}
	if r.hub != nil {
		r.hub.stop()
	}
	if r.clusters != nil {
		failure = errors.Join(failure, r.clusters.Stop())
	}
	if failure = errors.Join(failure, os.RemoveAll(r.secrets)); failure != nil && r.hub != nil {
		return fmt.Errorf("%w\nThe hub's and agents' logs are in %s", failure, r.logs)
	}
	return errors.Join(failure, os.RemoveAll(r.logs))
}

func (r *rig) createNamespace(ctx context.Context, name string) error {
	return r.clusters.Hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func workspaceName(i int) string { return fmt.Sprint("w", i) }

// ephemeral returns a workspace that the hub may place anywhere.
func ephemeral(namespace string, i int) *berth.Workspace {
	return &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: workspaceName(i)},
		Spec:       berth.WorkspaceSpec{Kind: kindName, Storage: &berth.WorkspaceStorage{Type: berth.StorageEphemeral}},
	}
}

func (r *rig) createWorkspace(ctx context.Context, namespace string, i int) error {
	r.created.Add(1)
	return r.clusters.Hub.Client.Create(ctx, ephemeral(namespace, i))
}

// checkCounted fails until the kind counts every workspace, a write that the hub puts off in a burst.
func (r *rig) checkCounted(ctx context.Context) error {
	var kind berth.WorkspaceKind
	if err := r.clusters.Hub.Client.Get(ctx, client.ObjectKey{Name: kindName}, &kind); err != nil {
		return err
	}
	if counted, created := kind.Status.Workspaces, r.created.Load(); counted != created {
		return fmt.Errorf("kind %s counts %d of %d workspaces", kindName, counted, created)
	}
	return nil
}
