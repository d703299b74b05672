package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	// clients is how many creates are in flight, for W and for a burst alike.
	clients = 16
	// crdSettling outlasts the five seconds for which an API server delays each create of a new CRD's objects.
	crdSettling = 6 * time.Second

	blobCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.bench.berth.dev}
spec:
  group: bench.berth.dev
  names: {kind: Blob, plural: blobs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {data: {type: string}}}
`
)

// measureUnit returns a sample of W: the time per write when 16 clients create a 2 KB custom resource on a
// bare API server.
func measureUnit(ctx context.Context, writes int) (w time.Duration, err error) {
	bare, err := fleet.Start(ctx, fleet.Envtest{}, fleet.Spec{Name: "bare"})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, bare.Stop()) }()
	c, err := client.New(bare.Cluster("bare").Config(), client.Options{})
	if err != nil {
		return 0, err
	}
	crd, err := stack.Decode([]byte(blobCRD))
	if err := errors.Join(err, stack.Apply(ctx, c, "", crd...)); err != nil {
		return 0, err
	}
	var serial atomic.Int64
	data := strings.Repeat("x", 2048)
	create := func(ctx context.Context, _ int) error {
		blob := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "bench.berth.dev/v1", "kind": "Blob", "data": data}}
		blob.SetNamespace("default")
		blob.SetName(fmt.Sprint("blob-", serial.Add(1)))
		return c.Create(ctx, blob)
	}
	if err := stack.Until(ctx, time.Minute, func() error { return create(ctx, 0) }); err != nil {
		return 0, err
	}
	for served := time.Now(); time.Since(served) < crdSettling; {
		if err := inParallel(ctx, clients, create); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err = inParallel(ctx, writes, create)
	return time.Since(start) / time.Duration(writes), err
}

func inMs(d time.Duration) float64 { return d.Seconds() * 1000 }

func mean(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum / time.Duration(len(times))
}

// inParallel calls do for each number below count, from 16 clients.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range count {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
