package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

// storeOptions describe a namespace's own snapshot store, whose records the agent keeps as a [store.Admin].
type storeOptions struct {
	config          server.Config
	listen, keyFile string
}

func storeMain(args []string) {
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	o := storeOptions{config: server.Config{Log: log}}
	flags := flag.NewFlagSet("store", flag.ExitOnError)
	flags.StringVar(&o.config.Dir, "dir", "", "the directory that holds the store (required)")
	flags.StringVar(&o.keyFile, "key-file", "", "the file that holds the store's root key (required)")
	flags.StringVar(&o.listen, "listen", ":8080", "the address of the store and of /healthz")
	flags.StringVar(&o.config.Restic, "restic", server.DefaultRestic, "the path of restic")
	flags.DurationVar(&o.config.Retention, "retention", server.DefaultRetention, "how long old snapshots and deleted homes are kept")
	_ = flags.Parse(args) // exits on an error
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := serveStore(ctx, o)
	stop()
	if err != nil {
		log.Error(err, "Exiting")
		os.Exit(1)
	}
}

func serveStore(ctx context.Context, o storeOptions) error {
	key, err := os.ReadFile(o.keyFile)
	if err != nil {
		return fmt.Errorf("reading --key-file: %w", err)
	}
	o.config.Key, o.config.RemoteAdmin = store.RootKey(strings.TrimSpace(string(key))), true
	s, err := server.New(o.config)
	if err != nil {
		return err
	}
	if err := s.Load(ctx); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	routes := http.NewServeMux()
	routes.Handle(store.Path, s)
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.Run(ctx) })
	group.Go(func() error { return operator.Serve(ctx, listener, routes, o.config.Log) })
	return group.Wait()
}
