package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/e2e/internal/stack"
)

// profiled is a server that has Go's profiles.
type profiled struct {
	name   string
	config *rest.Config
}

// profileFlags has a program serve its profiles, if -profile asks for them.
func (r *rig) profileFlags(ctx context.Context) (address string, flags []string, err error) {
	if r.profileDir == "" {
		return "", nil, nil
	}
	addresses, err := freeAddresses(ctx, 1)
	if err != nil {
		return "", nil, err
	}
	return addresses[0], []string{"--profile-listen=" + addresses[0]}, nil
}

func (r *rig) profiledServers() []profiled {
	servers := []profiled{{"apiserver-hub", r.clusters.Hub.Admin}}
	for _, m := range r.clusters.Members {
		servers = append(servers, profiled{"apiserver-" + m.Name, m.Admin})
	}
	for _, p := range append([]*process{r.hub}, r.agents...) {
		servers = append(servers, profiled{"berth-" + p.name, &rest.Config{Host: "http://" + p.profileAddress}})
	}
	return servers
}

// profile saves CPU profiles of Berth's programs and the API servers until stop is called, and then one
// of each heap, if -profile asks for them.
func (r *rig) profile(ctx context.Context, prefix string) (stop func() error) {
	if r.profileDir == "" {
		return func() error { return nil }
	}
	wanted, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	for _, server := range r.profiledServers() {
		base := filepath.Join(r.profileDir, prefix+"-"+server.name)
		group.Go(func() error {
			// A program that has just been started does not listen yet.
			if err := stack.Until(ctx, patience, func() error { return server.save(ctx, "heap", base+".heap") }); err != nil {
				return err
			}
			// A server must be told beforehand how long to profile. pprof merges the pieces.
			for piece := 0; wanted.Err() == nil; piece++ {
				if err := server.save(ctx, "profile?seconds=10", fmt.Sprintf("%s-%d.prof", base, piece)); err != nil {
					return err
				}
			}
			return server.save(ctx, "heap", base+".heap")
		})
	}
	return func() error {
		cancel()
		if err := group.Wait(); err != nil {
			return fmt.Errorf("profiling: %w", err)
		}
		return nil
	}
}

func (s profiled) save(ctx context.Context, profile, path string) error {
	httpClient, clientErr := rest.HTTPClientFor(s.config)
	server, _, addressErr := rest.DefaultServerUrlFor(s.config)
	if err := errors.Join(clientErr, addressErr, os.MkdirAll(filepath.Dir(path), 0o750)); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("debug/pprof").String()+"/"+profile, nil)
	if err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s: %s", s.name, response.Status, data)
	}
	return os.WriteFile(path, data, 0o600)
}
