//go:build e2e

// Package kind_test tests Berth on three kind clusters, installed with the berth command. Neither member
// accepts a connection from the hub, and west's only way out is a proxy. East has two nodes.
package kind_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/e2e/internal/kindstack"
)

var reuse = flag.Bool("reuse", false, "adopt the clusters of an earlier run, and leave them running")

const (
	prefix          = "berth-e2e-"
	systemNamespace = "berth-system"

	hub  = kindstack.Hub
	east = kindstack.East
	west = kindstack.West
)

// suite is the one fleet that every test shares.
type suite struct {
	*kindstack.Stack

	clients map[string]client.Client
	proxy   *proxy
}

type step struct {
	name string
	run  func(*testing.T)
}

func runSteps(t *testing.T, steps []step) {
	for _, step := range steps {
		t.Run(step.name, step.run)
	}
}

func TestBerth(t *testing.T) {
	s := start(t)
	runSteps(t, []step{
		{"Network", s.testNetwork},
		{"PodSecurity", s.testPodSecurity},
		{"Lifecycle", s.testLifecycle},
		{"Refusal", s.testRefusal},
		{"KubeflowSample", s.testKubeflowSample},
		{"OwnSample", s.testOwnSample},
		{"Kubelet", s.testKubelet},
		{"People", s.testPeople},
		{"Outages", s.testOutages},
		{"Store", s.testStore},
		// Last, since a node that restarts forgets the blocked paths.
		{"Storage", s.testStorage},
		{"Operations", s.testOperations},
	})
}

func start(t *testing.T) *suite {
	log.SetLogger(logr.Discard())
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	ctx := t.Context()
	if !*reuse {
		must(t, kindstack.Delete(prefix))
	}
	stack, err := kindstack.Start(ctx, kindstack.Options{
		Prefix: prefix, Reuse: *reuse, EastWorkers: 1, CLI: "../../bin/berth", Kubeconfig: "../../bin/e2e.kubeconfig", Log: t.Output(),
	})
	must(t, err)
	t.Cleanup(func() {
		must(t, stack.Stop())
		if !*reuse {
			must(t, os.Remove(stack.Kubeconfig))
		}
	})
	stack.SaveLogsOnFailure(t)

	s := &suite{Stack: stack, clients: map[string]client.Client{}}
	for _, cluster := range []string{hub, east, west} {
		s.clients[cluster], err = stack.Client(cluster)
		must(t, err)
	}
	// Until the storage tests, east schedules on its control plane alone, so that the members are equals.
	must(t, s.patch(ctx, east, named(&corev1.Node{}, s.Node(east)), `{"spec": {"taints": null}}`))
	must(t, s.cordonWorker(ctx, true))
	for _, path := range blockedPaths() {
		must(t, s.Block(ctx, path.from, path.to))
	}
	s.proxy = startProxy(t, s.gateway(t), s.Cluster(hub).Address(kindstack.HubPort))
	oidcValues := s.startProvider(t)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.Cluster(east).LoadImages(ctx, kindstack.JupyterLabImage) })
	group.Go(func() error {
		return s.Cluster(west).LoadImages(ctx, kindstack.JupyterLabImage, kindstack.CodeServerImage)
	})
	group.Go(func() error { return s.addClientSecret(ctx) })
	group.Go(func() error { return s.install(ctx, oidcValues) })
	must(t, group.Wait())
	return s
}

func (s *suite) install(ctx context.Context, values string) error {
	if err := s.Install(ctx, "--values", values); err != nil {
		return err
	}
	for _, member := range []string{east, west} {
		if err := kindstack.Apply(ctx, s.clients[hub], metav1.NamespaceNone, restrictedMember(member)); err != nil {
			return err
		}
	}
	if err := s.Join(ctx, east); err != nil {
		return err
	}
	if err := s.Join(ctx, west, "--proxy", s.proxy.url.String()); err != nil {
		return err
	}
	return kindstack.ApplySample(ctx, s.clients[hub], metav1.NamespaceNone, "shell-kind.yaml")
}

func (s *suite) cordonWorker(ctx context.Context, cordoned bool) error {
	return s.patch(ctx, east, named(&corev1.Node{}, s.Worker(east)), fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, cordoned))
}

func restrictedMember(name string) []byte {
	return []byte(`
apiVersion: berth.dev/v1alpha1
kind: MemberCluster
metadata: {name: ` + name + `}
spec:
  defaults:
    namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}
`)
}
