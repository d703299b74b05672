package launcher

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	// stopTimeout is for each task. Two of them fit in the pod's grace period.
	stopTimeout  = 25 * time.Second
	pollInterval = 200 * time.Millisecond
	loopback     = "127.0.0.1"
)

// tasks are what a pod runs. If one ends, the pod does. They are stopped in the reverse of their order,
// so that a gateway finishes its requests while what it stands on is still there.
type tasks struct {
	fail  context.CancelCauseFunc
	stops []func()
}

// start runs a task in the background. It must return once its context ends.
func (t *tasks) start(ctx context.Context, name string, task func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := task(ctx); ctx.Err() == nil {
			t.fail(errors.Join(fmt.Errorf("%s has ended", name), err))
		}
	}()
	t.onStop(func() { cancel(); <-ended })
}

func (t *tasks) onStop(stop func()) { t.stops = append(t.stops, stop) }

func (t *tasks) stopAll() {
	for _, stop := range slices.Backward(t.stops) {
		stop()
	}
}

// startProcess runs a program, which is asked to stop with the signal.
func (t *tasks) startProcess(ctx context.Context, signal syscall.Signal, command func(context.Context) *exec.Cmd) {
	t.start(ctx, filepath.Base(command(ctx).Path), func(ctx context.Context) error {
		cmd := command(ctx)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(signal) }, stopTimeout
		return cmd.Run()
	})
}

// startServer serves HTTP, or HTTPS if there is a configuration for it.
func (t *tasks) startServer(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler) {
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	t.start(ctx, "the server", func(ctx context.Context) error {
		failed := make(chan error, 1)
		go func() { failed <- server.Serve(listener) }()
		select {
		case err := <-failed:
			return err
		case <-ctx.Done():
		}
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		return errors.Join(server.Shutdown(draining), server.Close())
	})
}

// await polls until the check passes, and logs now and then why it does not.
func await(ctx context.Context, what string, check func() error) error {
	for logged := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		if time.Since(logged) > 10*time.Second {
			logged = time.Now()
			slog.Info("Waiting for "+what, "cause", err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func awaitPort(ctx context.Context, what, address string) error {
	return await(ctx, what, func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// freePorts finds ports for a program on loopback, which on the node's network is shared with others.
func freePorts(ctx context.Context, count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", hostPort(loopback, 0))
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		address, _ := listener.Addr().(*net.TCPAddr)
		ports[i] = address.Port
	}
	return ports, nil
}
