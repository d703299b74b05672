package mover

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/berth-project/berth/pkg/store"
)

// relayFailures is how many requests may fail, with no upload in between, before restic is stopped.
const relayFailures = 4

// relay is restic's way to the store, on loopback, for one run. It gives restic the mover's trust and proxy, and
// turns the store's refusal into the run's error; restic itself would retry for a quarter of an hour.
type relay struct {
	address string
	// password keeps out the workspace, which shares the pod's network.
	password string
	server   *http.Server
	abort    context.CancelCauseFunc
	failures atomic.Int32
}

func startRelay(ctx context.Context, client *store.Client, abort context.CancelCauseFunc) (*relay, error) {
	// Joined to an address without a path, a URL's own path lacks the leading slash that a request needs.
	target, err := url.Parse(client.Repository().String())
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for restic: %w", err)
	}
	r := &relay{address: listener.Addr().String(), password: rand.Text(), abort: abort}
	proxy := &httputil.ReverseProxy{
		Rewrite:        func(request *httputil.ProxyRequest) { request.SetURL(target) },
		Transport:      client,
		ModifyResponse: r.inspect,
		ErrorHandler:   r.fail,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	r.server = &http.Server{ReadHeaderTimeout: connectTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); subtle.ConstantTimeCompare([]byte(password), []byte(r.password)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, request)
	})}
	go r.server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	return r, nil
}

func (r *relay) inspect(response *http.Response) error {
	switch method := response.Request.Method; {
	case response.StatusCode < http.StatusBadRequest && method == http.MethodPost:
		r.failures.Store(0)
		return nil
	// restic tries to delete what it failed to upload, and looks for files that need not exist.
	case response.StatusCode < http.StatusBadRequest, method == http.MethodDelete,
		response.StatusCode == http.StatusNotFound && method != http.MethodPost:
		return nil
	default:
		return store.ResponseError(response)
	}
}

func (r *relay) fail(w http.ResponseWriter, request *http.Request, err error) {
	w.WriteHeader(http.StatusBadGateway)
	_, answered := errors.AsType[*store.Error](err)
	if !answered {
		err = fmt.Errorf("reaching the store: %w", err)
	}
	refused := answered && !errors.Is(err, store.ErrUnavailable)
	if refused || request.Context().Err() == nil && r.failures.Add(1) >= relayFailures {
		r.abort(err)
	}
}
