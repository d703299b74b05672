package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
	"github.com/berth-project/berth/hub"
)

const (
	listedWorkspaces = 5000
	// pageSamples keeps all requests within the console's burst for one user.
	pageSamples = 21
)

// measureConsole times the list's pages on a hub of its own, which runs in this process and has no members.
func measureConsole(ctx context.Context, _ *rig, details io.Writer) (_ figures, err error) {
	clusters, err := stack.Start(ctx, stack.Options{Console: true, Log: logr.Discard()})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, clusters.Stop()) }()
	h := clusters.Hub
	_, port, _ := net.SplitHostPort(h.Port.Addr())
	h.Options.Gateway = hub.GatewayOptions{URL: "https://" + net.JoinHostPort(loopback, port), Domain: "berth.localhost"}
	h.Options.Console.Enabled = true
	if err := errors.Join(h.Start(ctx), h.AwaitAdmission(ctx), h.AwaitConnectAPI(ctx), createPaused(ctx, h)); err != nil {
		return nil, err
	}
	browser, err := enterByLink(ctx, h, corev1.NamespaceDefault, "consolelinks")
	if err != nil {
		return nil, err
	}
	var slowest time.Duration
	for _, page := range [][2]string{
		{"", "1–25 of 5000"}, {"?page=200", "4976–5000 of 5000"}, {"?show=all&page=100", "2476–2500 of 5000"}, {"?q=w4321", ">w4321<"}, {"?q=w1", "of 1111"},
	} {
		took, size, err := timePage(ctx, browser.client, h.Options.Gateway.URL+"/console/"+page[0], page[1])
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(details, "The console's list %q takes %s, and has %d KiB\n", page[0], took, size>>10)
		slowest = max(slowest, took)
	}
	return figures{rowConsoleList: slowest.Seconds() * 1000}, nil
}

// createPaused returns once the hub has nothing left to do about them.
func createPaused(ctx context.Context, h *stack.Hub) error {
	if err := applyKind(ctx, h); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range listedWorkspaces {
		group.Go(func() error {
			return h.Client.Create(groupCtx, &berth.Workspace{
				ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: workspaceName(i)}, Spec: berth.WorkspaceSpec{Kind: kindName, Paused: true},
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return stack.Until(ctx, patience, func() error {
		paused, err := h.Metric(ctx, `berth_hub_workspaces{state="Paused"}`)
		if err == nil && paused < listedWorkspaces {
			err = fmt.Errorf("%v workspaces are Paused", paused)
		}
		return err
	})
}

func timePage(ctx context.Context, browser *http.Client, address, phrase string) (took time.Duration, size int, _ error) {
	times := make([]time.Duration, pageSamples)
	for i := range times {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return 0, 0, err
		}
		began := time.Now()
		response, err := browser.Do(request)
		if err != nil {
			return 0, 0, err
		}
		body, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || !strings.Contains(string(body), phrase) {
			return 0, 0, errors.Join(err, fmt.Errorf("%s is %s, and lacks %q", address, response.Status, phrase))
		}
		times[i], size = time.Since(began), len(body)
	}
	return median(times), size, nil
}
