package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/internal/simmember"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// fleetRig is a hub with simulated members instead of agents. Its addresses outlast a restart.
type fleetRig struct {
	rig

	port, webhook, status string
	audit                 auditLog
	members               *simmember.Fleet
}

// start returns once the hub admits workspaces. Call stop even if it fails.
func (f *fleetRig) start(ctx context.Context) (err error) {
	if f.secrets, err = os.MkdirTemp("", "bench-fleet-"); err != nil {
		return err
	}
	if f.logs, err = newLogDir(); err != nil {
		return err
	}
	auditFlags, err := f.audit.prepare(f.secrets)
	if err != nil {
		return err
	}
	if f.clusters, err = stack.Start(ctx, stack.Options{Provider: fleet.Envtest{APIServerFlags: auditFlags}, Log: logr.Discard()}); err != nil {
		return err
	}
	hub := f.clusters.Hub
	if err := stack.Until(ctx, patience, func() error { return hub.Client.List(ctx, &berth.WorkspaceKindList{}) }); err != nil {
		return fmt.Errorf("waiting for the CRDs: %w", err)
	}
	addresses, err := freeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	f.port, f.webhook, f.status = addresses[0], addresses[1], addresses[2]
	hub.Webhook.SetTarget(f.webhook)
	if err := f.launchHub(ctx); err != nil {
		return err
	}
	if err := hub.AwaitAdmission(ctx); err != nil {
		return fmt.Errorf("waiting for the webhook: %w", err)
	}
	return f.createKind(ctx)
}

// createKind gives the sample a notebook's size. With its own, all workspaces would fit on a few members.
func (f *fleetRig) createKind(ctx context.Context) error {
	manifest, err := deploy.Samples.ReadFile("samples/" + kindName + "-kind.yaml")
	var kind berth.WorkspaceKind
	if err := errors.Join(err, yaml.Unmarshal(manifest, &kind)); err != nil {
		return err
	}
	kind.Spec.PodTemplate.Options.PodConfig.Values[0].Spec.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("8Gi")},
	}
	return f.clusters.Hub.Client.Create(ctx, &kind)
}

func (f *fleetRig) launchHub(ctx context.Context) (err error) {
	name := "hub"
	if f.hub != nil {
		name = "restarted-hub"
	}
	f.hub, err = f.launch(ctx, name, hubProgram, &f.clusters.Hub.Cluster, "--store-dir="+filepath.Join(f.secrets, "store"),
		"--listen="+f.port, "--gateway-url=https://"+f.port, "--webhook-listen="+f.webhook, "--metrics-listen="+f.status)
	return err
}

func (f *fleetRig) stop(failure error) error {
	if f.members != nil {
		f.members.Stop()
	}
	return f.rig.stop(failure)
}
