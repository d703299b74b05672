package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/idle/use"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

type destinationKey struct{}

// poolName stands for the host in a request, so that a kept connection is used for its destination only.
func (d destination) poolName() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %d %q", d.member, d.namespace, d.name, d.id, d.epoch, d.port))
	return hex.EncodeToString(sum[:16])
}

// newTransport sets no limit on how long a workspace may take to answer, or stay silent.
func (g *Gateway) newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			to, _ := ctx.Value(destinationKey{}).(destination)
			return g.dialPort(ctx, to)
		},
		DisableCompression:     true,
		MaxIdleConnsPerHost:    32,
		MaxIdleConns:           2048,
		IdleConnTimeout:        time.Minute,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

func (g *Gateway) servePort(v *visit, a address) error {
	ws, session, err := g.admit(v, access.Browse)
	if v.user.Name == "" && g.OIDC != nil && isNavigation(v.r) {
		return g.beginSignIn(v)
	} else if err != nil {
		return err
	}
	r, err := g.findRoute(v.r.Context(), ws, a.port)
	switch {
	case err != nil:
		return err
	case a.port == "" || a.rest == "":
		redirect(v, withQuery(r.prefix(), v.r), http.StatusTemporaryRedirect)
		return nil
	case !mayAnswer(ws):
		return g.waitFor(v, r, nil)
	}
	ctx, cancel := context.WithDeadlineCause(v.r.Context(), session.Expires, errSessionExpired)
	defer cancel()
	ctx, release := g.hold(ctx, v, access.Browse, placeOf(ws))
	defer release()
	return g.forward(ctx, v, r, a.rest)
}

// forward returns an error only if it has written no answer.
func (g *Gateway) forward(ctx context.Context, v *visit, r route, rest string) (failure error) {
	edits, err := expandEdits(r)
	if err != nil {
		return err
	}
	leave, err := g.inFlight.enter(v.user.Name)
	if err != nil {
		return err
	}
	defer leave()
	to := r.destination()
	upgrade := v.r.Header.Get("Upgrade") != ""
	if upgrade {
		defer g.audit.opened(ctx, v)()
	} else {
		g.audit.request(v)
	}
	used, byPerson := func() { g.noteUse(ctx, to.place) }, use.Request(v.r)
	if byPerson {
		used()
	}
	upgraded := false
	proxy := httputil.ReverseProxy{
		Transport: g.transport, BufferPool: buffers, ErrorLog: discardLog,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "http", Host: to.poolName(), Path: p.In.URL.Path, RawPath: p.In.URL.RawPath, RawQuery: p.In.URL.RawQuery}
			cleanRequest(p.Out.Header)
			p.SetXForwarded()
			if r.rules.RemovePathPrefix {
				p.Out.URL.Path, p.Out.URL.RawPath = p.In.URL.Path[len(r.prefix())-1:], rest
				p.Out.Header.Set("X-Forwarded-Prefix", r.prefix()[:len(r.prefix())-1])
			}
			applyEdits(p.Out, edits)
			if byPerson && p.Out.Body != nil {
				p.Out.Body = watchedBody{p.Out.Body, used}
			}
		},
		ModifyResponse: func(response *http.Response) error {
			cleanResponse(response.Header, r)
			if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
				response.Body, upgraded = watchedSocket{socket, use.NewSocket(used)}, upgrade
				leave()
			} else if byPerson {
				response.Body = watchedBody{response.Body, used}
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	proxy.ServeHTTP(answerWriter{v.w, operator.ConnOf(v.r)}, v.r.WithContext(context.WithValue(ctx, destinationKey{}, to)))
	switch {
	case failure == nil || v.r.Context().Err() != nil:
		return nil
	case upgraded:
		panic(http.ErrAbortHandler) // the connection may have been taken over, so no answer is safe
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return g.waitFor(v, r, failure)
	}
}

// discardLog takes the proxy's complaints of transfers that one side broke off.
var discardLog = log.New(io.Discard, "", 0)

// answerWriter passes a workspace's answer to the browser.
type answerWriter struct {
	http.ResponseWriter

	conn net.Conn
}

// WriteHeader drops the headers of 1xx answers, which the proxy passes on without cleanResponse.
func (w answerWriter) WriteHeader(code int) {
	if code < http.StatusOK {
		clear(w.Header())
	}
	w.ResponseWriter.WriteHeader(code)
}

// Write sends a whole frame of the tunnel with one system call, where TLS would make five.
func (w answerWriter) Write(p []byte) (n int, err error) {
	const tlsRecord = 16 << 10
	if len(p) <= tlsRecord {
		return w.ResponseWriter.Write(p)
	}
	err = tunnel.Gather(w.conn, func() (err error) {
		n, err = w.ResponseWriter.Write(p)
		return err
	})
	return n, err
}

func (w answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// watchedBody is a person's upload or download, which is use for as long as it moves.
type watchedBody struct {
	io.ReadCloser

	used func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.used()
	}
	return n, err
}

// watchedSocket is the workspace's end of a WebSocket, with an eye on what the browser sends.
type watchedSocket struct {
	io.ReadWriteCloser

	watcher *use.Socket
}

func (s watchedSocket) Write(p []byte) (int, error) {
	_, _ = s.watcher.Write(p) // never fails
	return s.ReadWriteCloser.Write(p)
}

type copyBuffer [64 << 10]byte

type bufferPool struct{ pool sync.Pool }

var buffers = &bufferPool{sync.Pool{New: func() any { return new(copyBuffer) }}}

func (b *bufferPool) Get() []byte {
	buffer, _ := b.pool.Get().(*copyBuffer)
	return buffer[:]
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*copyBuffer)(buffer)) }
