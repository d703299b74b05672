package sitelink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

// door is a filer's two ports on loopback, without TLS. The link's pod has a network of its own.
type door struct {
	site      Site
	client    seaweed.Client
	tls       *tls.Config
	http, rpc net.Listener
}

// filerName stands for the filer in the client's requests, whose connections all go to the site.
const filerName = "filer:443"

func openDoor(ctx context.Context, site Site) (d *door, err error) {
	d = &door{site: site}
	d.client, err = seaweed.NewClient(site.Identity, func(ctx context.Context, network, _ string) (net.Conn, error) {
		return site.Dial(ctx, network, site.HTTP)
	})
	if err != nil {
		return nil, err
	}
	d.tls = d.client.TLSClientConfig.Clone()
	d.tls.NextProtos = []string{"h2"}
	var listen net.ListenConfig
	if d.http, err = listen.Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	d.rpc, err = listen.Listen(ctx, "tcp", "127.0.0.1:0")
	return d, err
}

// address is the door's HTTP port and an RPC port in SeaweedFS's form, HOST:PORT.RPCPORT.
func (d *door) address(rpc net.Listener) string {
	_, rpcPort, _ := net.SplitHostPort(rpc.Addr().String())
	return d.http.Addr().String() + "." + rpcPort
}

func (d *door) serve(ctx context.Context) error {
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Transport:      d.client,
		Rewrite:        func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", filerName },
		ModifyResponse: screen,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	defer context.AfterFunc(ctx, func() { _, _ = server.Close(), d.rpc.Close() })()
	var group errgroup.Group
	group.Go(func() error { return server.Serve(d.http) })
	group.Go(func() error {
		for {
			conn, err := d.rpc.Accept()
			if err != nil {
				return err
			}
			go d.pass(ctx, conn)
		}
	})
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// screen keeps filer.sync from storing an error's text as the data that it asked for. It does retry a broken connection.
func screen(response *http.Response) error {
	switch {
	case response.Request.Method != http.MethodGet || response.StatusCode < http.StatusMultipleChoices:
		return nil
	case response.StatusCode == http.StatusNotFound:
		// The piece has been deleted, and the change that takes it out of its file waits behind this one.
		err := response.Body.Close()
		response.StatusCode, response.Header, response.Body, response.ContentLength = http.StatusOK, http.Header{}, http.NoBody, 0
		return err
	default:
		return fmt.Errorf("the filer answered %s", response.Status)
	}
}

func (d *door) pass(ctx context.Context, near net.Conn) {
	defer near.Close()
	below, err := d.site.Dial(ctx, "tcp", d.site.RPC)
	if err != nil {
		slog.Warn("Cannot reach a filer", "error", err)
		return
	}
	far := tls.Client(below, d.tls)
	defer below.Close()
	go func() {
		defer below.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
