package gateway

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/go-logr/logr"
	authorizationv1 "k8s.io/api/authorization/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

// pipes is a listener in memory, on which hours can pass in a synctest bubble.
type pipes struct {
	conns chan net.Conn
	done  <-chan struct{}
}

func servePipes(ctx context.Context, handler http.Handler) pipes {
	p := pipes{make(chan net.Conn), ctx.Done()}
	go func() { _ = operator.Serve(ctx, p, handler, logr.Discard()) }()
	return p
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.done:
		return nil, net.ErrClosed
	}
}

func (pipes) Close() error   { return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.conns <- far
	return near, nil
}

type pipeStream struct{ net.Conn }

func (s pipeStream) CloseWrite() error { return s.Close() }

// pipedAgent opens one server, and counts the news of use.
type pipedAgent struct {
	server pipes
	uses   atomic.Int32
}

func (a *pipedAgent) Dial(ctx context.Context, _ string, target tunnel.Target) (tunnel.Conn, error) {
	if target.Service == tunnel.ServiceUse {
		a.uses.Add(1)
	}
	conn, err := a.server.dial(ctx, "", "")
	return pipeStream{conn}, err
}

func echo(w http.ResponseWriter, r *http.Request) {
	if socket, err := websocket.Accept(w, r, nil); err == nil {
		conn := websocket.NetConn(r.Context(), socket, websocket.MessageBinary)
		_, _ = io.Copy(conn, conn)
		_ = socket.CloseNow()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSilentWebSocketStaysOpenAndOnlyAPersonIsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent := &pipedAgent{server: servePipes(t.Context(), http.HandlerFunc(echo))}
		k := &berth.WorkspaceKind{}
		k.Spec.PodTemplate.Options.ImageConfig.Values = make([]berth.ImageOption, 1)
		k.Spec.PodTemplate.Options.ImageConfig.Values[0].Spec.Ports = []berth.ImagePort{{ID: "web"}}
		cache := oneWorkspace{get: moving, kind: k}
		layout, _ := origin.NewLayout("https://hub.test", "")
		sealer, err := access.NewSealer(make([]byte, 32))
		must(t, err)
		g := New(Config{
			Layout: layout, Cache: cache, Tunnels: agent, Sessions: access.Sessions{Sealer: sealer, Lifetime: 12 * time.Hour},
			Guard: access.NewGuard(cache, func(context.Context, authorizationv1.SubjectAccessReviewSpec) (bool, error) { return true, nil }),
		})
		mux := http.NewServeMux()
		g.RouteBrowsers(mux)
		browser := &http.Client{Transport: &http.Transport{DialTLSContext: servePipes(t.Context(), mux).dial}}
		signIn := httptest.NewRecorder()
		must(t, g.Sessions.Start(signIn, &http.Request{}, g.scope(thesis), access.User{Name: "owner"}))
		cookie, err := http.ParseSetCookie(signIn.Header().Get("Set-Cookie"))
		must(t, err)
		tab := http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, "Sec-Fetch-Mode": {"cors"}}
		expectUses := func(want int32, after string) {
			t.Helper()
			if synctest.Wait(); agent.uses.Load() != want {
				t.Errorf("after %s the agent was told of %d uses, want %d", after, agent.uses.Load(), want)
			}
		}
		request := func(method string) {
			r, err := http.NewRequestWithContext(t.Context(), method, layout.URL(thesis, "web"), nil)
			must(t, err)
			r.Header = tab
			response, err := browser.Do(r)
			must(t, err)
			must(t, response.Body.Close())
		}

		socket, _, err := websocket.Dial(t.Context(), layout.URL(thesis, "web"), &websocket.DialOptions{HTTPClient: browser, HTTPHeader: tab}) //nolint:bodyclose // The library owns the body.
		must(t, err)
		request(http.MethodGet)
		expectUses(0, "a tab's polling")
		request(http.MethodPut)
		request(http.MethodPut)
		expectUses(1, "two saves at once")

		time.Sleep(11 * time.Hour)
		cell := bytes.Repeat([]byte("x"), 1000)
		must(t, socket.Write(t.Context(), websocket.MessageBinary, cell))
		if _, got, err := socket.Read(t.Context()); !bytes.Equal(got, cell) {
			t.Errorf("after a long silence the WebSocket gave %d bytes: %v", len(got), err)
		}
		expectUses(2, "running a cell")
		must(t, socket.CloseNow())
	})
}
