package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"sync"

	"github.com/coder/websocket"
)

// The benchmark runs itself as two servers, so that each is a process as the hub and the agent are.
// Their names are the first argument.
const (
	workspaceServer = "workspace-server"
	plainProxy      = "plain-proxy"
)

const copyBytes = 64 << 10

// launchServer starts one of the two on a free port of the host, and returns its address.
func (r *rig) launchServer(ctx context.Context, name, host string, args ...string) (*process, *net.TCPAddr, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(host)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	self, selfErr := os.Executable()
	socket, err := listener.File()
	if err := errors.Join(selfErr, err); err != nil {
		return nil, nil, err
	}
	defer socket.Close()
	server, err := r.spawn(ctx, name, self, append([]string{name}, args...), socket)
	address, _ := listener.Addr().(*net.TCPAddr)
	return server, address, err
}

// runServer serves on the socket that launchServer passed, until the process is stopped.
func runServer(name string, args []string) error {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	switch {
	case err != nil:
		return err
	case name == workspaceServer:
		return http.Serve(listener, workspaceHandler())
	case len(args) != 3:
		return errors.New("expected an upstream address, a certificate and a key")
	}
	// As well tuned as the gateway, so that the comparison flatters nobody.
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(p *httputil.ProxyRequest) { p.SetURL(&url.URL{Scheme: "http", Host: args[0]}); p.SetXForwarded() },
		Transport:  &http.Transport{DisableCompression: true},
		BufferPool: buffers,
	}
	return http.ServeTLS(listener, proxy, args[1], args[2])
}

type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new([copyBytes]byte) }}}

func (b *bufferPool) Get() []byte {
	buffer, _ := b.pool.Get().(*[copyBytes]byte)
	return buffer[:]
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[copyBytes]byte)(buffer)) }

func workspaceHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /bytes/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.ParseInt(r.PathValue("count"), 10, 64)
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", fmt.Sprint(count))
		_, _ = io.Copy(w, filler(count))
	})
	mux.HandleFunc("PUT /count", func(w http.ResponseWriter, r *http.Request) {
		count, _ := drain(r.Body)
		fmt.Fprint(w, count)
	})
	mux.HandleFunc("GET /echo", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		for err == nil {
			var message []byte
			if _, message, err = socket.Read(r.Context()); err == nil {
				err = socket.Write(r.Context(), websocket.MessageBinary, message)
			}
		}
	})
	return mux
}

// filler returns that many bytes, which cost nothing to make.
func filler(count int64) io.Reader { return io.LimitReader(untouched{}, count) }

type untouched struct{}

func (untouched) Read(p []byte) (int, error) { return len(p), nil }

// drain reads in larger pieces than io.Discard does, so that the reader is not what is measured.
func drain(from io.Reader) (int64, error) {
	buffer := buffers.Get()
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{io.Discard}, from, buffer)
}
