package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"

	"github.com/berth-project/berth/e2e/internal/stack"
)

// profileServers saves CPU profiles of the API servers, if -profile asks for them, until stop is called.
func (r *rig) profileServers(ctx context.Context, prefix string) (stop func() error) {
	if r.profileDir == "" {
		return func() error { return nil }
	}
	wanted, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	profile := func(cluster *stack.Cluster) error {
		server, err := discovery.NewDiscoveryClientForConfig(cluster.Admin)
		err = errors.Join(err, os.MkdirAll(r.profileDir, 0o750))
		// A server must be told beforehand how long to profile. pprof merges the pieces.
		for piece := 0; err == nil && wanted.Err() == nil; piece++ {
			var data []byte
			if data, err = server.RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", "10").DoRaw(ctx); err == nil {
				err = os.WriteFile(filepath.Join(r.profileDir, fmt.Sprintf("%s-%s-%d.prof", prefix, cluster.Name, piece)), data, 0o600)
			}
		}
		return err
	}
	group.Go(func() error { return profile(&r.clusters.Hub.Cluster) })
	for _, m := range r.clusters.Members {
		group.Go(func() error { return profile(&m.Cluster) })
	}
	return func() error {
		cancel()
		if err := group.Wait(); err != nil {
			return fmt.Errorf("profiling the API servers: %w", err)
		}
		return nil
	}
}
