package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
)

const (
	mib            = 1 << 20
	timedRequests  = 2000
	timedTransfers = 5
	// socketSilence outlasts every timeout of the tunnel, and the gateway's cache of rights.
	socketSilence = 40 * time.Second
)

// gatewayBench is one server, and two ways to it.
type gatewayBench struct {
	gateway, plain way
	hub, agent     *process
	details        io.Writer
}

// measureGateway compares the gateway with a plain reverse proxy, and then loads it.
func measureGateway(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	server, address, err := r.launchServer(ctx, workspaceServer, r.ownAddress)
	if err != nil {
		return nil, err
	}
	defer server.stop()
	proxy, plain, err := r.startPlainProxy(ctx, address)
	if err != nil {
		return nil, err
	}
	defer proxy.stop()
	ws, agent, err := r.startWorkspace(ctx, address)
	if err != nil {
		return nil, err
	}
	b := &gatewayBench{plain: plain, hub: r.hub, agent: agent, details: details}
	if b.gateway, err = r.signIn(ctx, ws); err != nil {
		return nil, err
	}

	through, beside, err := b.compare(ctx, timedRequests, way.download, 1<<10)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "\nA request takes %s through the gateway, and %s through the plain proxy\n", through, beside)
	found := figures{rowAddedLatency: (through - beside).Seconds() * 1000}
	size := int64(r.transferMiB) * mib
	if found[rowDownload], err = b.slowdown(ctx, "download", way.download, size/8); err != nil {
		return nil, err
	}
	if found[rowUpload], err = b.slowdown(ctx, "upload", way.upload, size/8); err != nil {
		return nil, err
	}
	if found[rowMemoryGrowth], err = b.memoryGrowth(ctx, size); err != nil {
		return nil, err
	}
	found[rowSocketsLost], err = b.socketsLost(ctx, r.sockets)
	return found, err
}

// do sends a body of that size, and returns the response if it is a success.
func (w way) do(ctx context.Context, method, url string, size int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	if size > 0 {
		request.Body, request.ContentLength = io.NopCloser(filler(size)), size
	}
	response, err := w.client.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return nil, fmt.Errorf("%s %s: %s: %s", method, request.URL.Path, response.Status, reason)
}

// A transfer moves that many bytes, and fails unless all arrive.
type transfer func(w way, ctx context.Context, size int64) error

func (w way) download(ctx context.Context, size int64) error {
	response, err := w.do(ctx, http.MethodGet, fmt.Sprint(w.root, "bytes/", size), 0)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if got, err := drain(response.Body); err != nil || got != size {
		return errors.Join(fmt.Errorf("downloaded %d of %d bytes", got, size), err)
	}
	return nil
}

func (w way) upload(ctx context.Context, size int64) error {
	response, err := w.do(ctx, http.MethodPut, w.root+"count", size)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != strconv.FormatInt(size, 10) {
		return errors.Join(fmt.Errorf("uploaded %s of %d bytes", got, size), err)
	}
	return nil
}

// compare returns the median times by the two ways. They take turns, so that a busy moment costs both.
func (b *gatewayBench) compare(ctx context.Context, rounds int, move transfer, size int64) (gateway, plain time.Duration, err error) {
	var times [2][]time.Duration
	for range rounds {
		for i, w := range []way{b.gateway, b.plain} {
			began := time.Now()
			if err := move(w, ctx, size); err != nil {
				return 0, 0, err
			}
			times[i] = append(times[i], time.Since(began))
		}
	}
	return median(times[0]), median(times[1]), nil
}

func (b *gatewayBench) slowdown(ctx context.Context, what string, move transfer, size int64) (float64, error) {
	through, beside, err := b.compare(ctx, timedTransfers, move, size)
	if err != nil {
		return 0, err
	}
	speed := func(d time.Duration) float64 { return float64(size) / mib / d.Seconds() }
	fmt.Fprintf(b.details, "One %s runs at %.0f MiB/s through the gateway, and %.0f MiB/s through the plain proxy\n", what, speed(through), speed(beside))
	return float64(through) / float64(beside), nil
}

func (b *gatewayBench) memory() (hub, agent float64, err error) {
	hub, hubErr := b.hub.residentMiB()
	agent, err = b.agent.residentMiB()
	return hub, agent, errors.Join(hubErr, err)
}

// memoryGrowth samples, since the kernel's own peak may be that of an earlier benchmark.
func (b *gatewayBench) memoryGrowth(ctx context.Context, size int64) (growth float64, err error) {
	hubBefore, agentBefore, err := b.memory()
	if err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- errors.Join(b.gateway.download(ctx, size), b.gateway.upload(ctx, size)) }()
	for samples := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			return growth, err
		case <-samples:
		}
		hub, agent, err := b.memory()
		if err != nil {
			return 0, err
		}
		growth = max(growth, hub-hubBefore, agent-agentBefore)
	}
}

// socketsLost counts those that fail after a silence. One that does not open fails the run, with the cause.
func (b *gatewayBench) socketsLost(ctx context.Context, count int) (lost float64, err error) {
	sockets := make([]*websocket.Conn, count)
	defer func() {
		for _, socket := range sockets {
			if socket != nil {
				_ = socket.CloseNow()
			}
		}
	}()
	var openers errgroup.Group
	openers.SetLimit(16)
	for i := range sockets {
		openers.Go(func() (err error) {
			//nolint:bodyclose // The library owns the response's body.
			if sockets[i], _, err = websocket.Dial(ctx, b.gateway.root+"echo", &websocket.DialOptions{HTTPClient: b.gateway.client}); err != nil {
				return fmt.Errorf("opening WebSocket %d of %d: %w", i+1, count, err)
			}
			return echo(ctx, sockets[i], fmt.Sprint("first ", i))
		})
	}
	if err := openers.Wait(); err != nil {
		return 0, err
	}
	select {
	case <-time.After(socketSilence):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for i, socket := range sockets {
		switch err := echo(ctx, socket, fmt.Sprint("second ", i)); {
		case ctx.Err() != nil: // the run has ended, which says nothing of the sockets
			return 0, ctx.Err()
		case err != nil:
			if lost++; lost == 1 {
				fmt.Fprintf(b.details, "WebSocket %d was the first to be lost: %v\n", i+1, err)
			}
		}
	}
	hub, agent, err := b.memory()
	fmt.Fprintf(b.details, "With %d WebSockets open, the hub holds %.0f MiB and the agent %.0f MiB\n", count, hub, agent)
	return lost, err
}

func echo(ctx context.Context, socket *websocket.Conn, text string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := socket.Write(ctx, websocket.MessageBinary, []byte(text)); err != nil {
		return err
	}
	if _, got, err := socket.Read(ctx); err != nil || string(got) != text {
		return errors.Join(fmt.Errorf("the echo of %q is %q", text, got), err)
	}
	return nil
}
