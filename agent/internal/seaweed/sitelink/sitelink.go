// Package sitelink replicates a bucket between two stores with SeaweedFS's filer.sync, and makes up for
// what that lacks: it cannot sign in to two stores, skips a change that fails, drops renames, copies only
// what is in the source's log, and does not say how far behind it is.
package sitelink

import (
	"context"
	"encoding/json"
	"net/http"
	"os/exec"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/pkg/storagekey"
)

// Site is one store's filer.
type Site struct {
	Identity storagekey.Identity
	// HTTP and RPC are its ports, as Dial takes them.
	HTTP, RPC string
	Dial      seaweed.Dialer
}

// Config describes a link.
type Config struct {
	// Name is the link's, and RemoteName that of the other store.
	Name, RemoteName, Bucket string
	Local, Remote            Site
	Send, Receive            bool
	// Weed returns a command that runs SeaweedFS with no security settings.
	Weed func(ctx context.Context, args ...string) *exec.Cmd
}

// Link is a running link. As a handler it serves its [seaweed.LinkStatus].
type Link struct {
	doors      []*door
	directions []*direction
}

// New opens the link's ports on loopback. Call Run next.
func New(ctx context.Context, config Config) (*Link, error) {
	l := &Link{}
	for _, site := range []Site{config.Local, config.Remote} {
		opened, err := openDoor(ctx, site)
		if err != nil {
			return nil, err
		}
		l.doors = append(l.doors, opened)
	}
	local, remote := l.doors[0], l.doors[1]
	if config.Send {
		l.directions = append(l.directions, &direction{Config: config, what: "sending", from: local, to: remote})
	}
	if config.Receive {
		l.directions = append(l.directions, &direction{Config: config, what: "receiving", from: remote, to: local})
	}
	return l, nil
}

// Run replicates until the context ends.
func (l *Link) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, d := range l.doors {
		group.Go(func() error { return d.serve(ctx) })
	}
	for _, d := range l.directions {
		group.Go(func() error { return d.run(ctx) })
	}
	return group.Wait()
}

func (l *Link) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	var worst seaweed.LinkStatus
	known := true
	for _, d := range l.directions {
		status := d.status()
		if known = known && status.Lag != nil; known && (worst.Lag == nil || *status.Lag > *worst.Lag) {
			worst.Lag = status.Lag
		}
		if worst.Problem == "" {
			worst.Problem = status.Problem
		}
	}
	if !known {
		worst.Lag = nil
	}
	_ = json.NewEncoder(w).Encode(worst) // the agent asks again
}
