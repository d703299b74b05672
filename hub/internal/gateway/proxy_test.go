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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	server     pipes
	uses       atomic.Int32
	refusesUse atomic.Bool
}

func (a *pipedAgent) Dial(ctx context.Context, _ string, target tunnel.Target) (tunnel.Conn, error) {
	if target.Service == tunnel.ServiceUse {
		if a.uses.Add(1); a.refusesUse.Load() {
			return nil, tunnel.Refuse(tunnel.Failed, "not now")
		}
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

// rig is a gateway to one workspace, and a browser that its owner has signed in to.
type rig struct {
	*testing.T

	gateway *Gateway
	agent   *pipedAgent
	browser *http.Client
	url     string
	tab     http.Header
}

func newRig(t *testing.T, workspace func() *berth.Workspace, server http.HandlerFunc) rig {
	agent := &pipedAgent{server: servePipes(t.Context(), server)}
	k := &berth.WorkspaceKind{}
	k.Spec.PodTemplate.Options.ImageConfig.Values = make([]berth.ImageOption, 1)
	k.Spec.PodTemplate.Options.ImageConfig.Values[0].Spec.Ports = []berth.ImagePort{{ID: "web"}}
	cache := oneWorkspace{get: workspace, kind: k}
	layout, _ := origin.NewLayout("https://hub.test", "")
	sealer, err := access.NewSealer(make([]byte, 32))
	must(t, err)
	g := New(Config{
		Layout: layout, Cache: cache, Tunnels: agent, Sessions: access.Sessions{Sealer: sealer, Lifetime: 12 * time.Hour},
		Guard: access.NewGuard(cache, func(context.Context, authorizationv1.SubjectAccessReviewSpec) (bool, error) { return true, nil }),
	})
	mux := http.NewServeMux()
	g.RouteBrowsers(mux, func(own http.Handler) http.Handler { return own })
	signIn := httptest.NewRecorder()
	must(t, g.Sessions.Start(signIn, &http.Request{}, g.scope(thesis), workspace().UID, access.User{Name: "owner"}))
	cookie, err := http.ParseSetCookie(signIn.Header().Get("Set-Cookie"))
	must(t, err)
	return rig{
		T: t, gateway: g, agent: agent, url: layout.URL(thesis, "web"),
		browser: &http.Client{Transport: &http.Transport{DialTLSContext: servePipes(t.Context(), mux).dial}},
		tab:     http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, "Sec-Fetch-Mode": {"cors"}},
	}
}

// request reads the whole answer, and returns its status.
func (r rig) request(method string, body io.Reader) int {
	request, err := http.NewRequestWithContext(r.Context(), method, r.url, body)
	must(r.T, err)
	request.Header = r.tab
	response, err := r.browser.Do(request)
	must(r.T, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	must(r.T, err)
	return response.StatusCode
}

func (r rig) expectUses(want int32, after string) {
	r.Helper()
	if synctest.Wait(); r.agent.uses.Load() != want {
		r.Errorf("after %s the agent was told of %d uses, want %d", after, r.agent.uses.Load(), want)
	}
}

func TestSilentWebSocketStaysOpenAndOnlyAPersonIsUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, moving, echo)
		socket, _, err := websocket.Dial(t.Context(), r.url, &websocket.DialOptions{HTTPClient: r.browser, HTTPHeader: r.tab}) //nolint:bodyclose // The library owns the body.
		must(t, err)
		r.request(http.MethodGet, nil)
		r.expectUses(0, "a tab's polling")
		r.request(http.MethodPut, nil)
		r.request(http.MethodPut, nil)
		r.expectUses(1, "two saves at once")

		time.Sleep(11 * time.Hour)
		cell := bytes.Repeat([]byte("x"), 1000)
		must(t, socket.Write(t.Context(), websocket.MessageBinary, cell))
		if _, got, err := socket.Read(t.Context()); !bytes.Equal(got, cell) {
			t.Errorf("after a long silence the WebSocket gave %d bytes: %v", len(got), err)
		}
		r.expectUses(2, "running a cell")
		must(t, socket.CloseNow())
	})
}

// trickle writes a byte a minute, three times.
func trickle(w io.Writer) {
	for range 3 {
		time.Sleep(time.Minute)
		_, _ = w.Write([]byte("x"))
	}
}

func TestAPersonsTransferIsUseWhileItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, moving, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodGet {
				trickle(flushingWriter{w})
			}
		})
		r.request(http.MethodGet, nil)
		r.expectUses(0, "a tab's event stream")
		upload, file := io.Pipe()
		go func() { trickle(file); _ = file.Close() }()
		r.request(http.MethodPut, upload)
		r.expectUses(4, "an upload")
		r.tab.Set("Sec-Fetch-User", "?1")
		r.request(http.MethodGet, nil)
		r.expectUses(7, "a download")
	})
}

func TestUseIsToldAgainSoonAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, moving, echo)
		r.agent.refusesUse.Store(true)
		r.request(http.MethodPut, nil)
		time.Sleep(2 * retellPause)
		r.request(http.MethodPut, nil)
		r.expectUses(2, "a save whose word was lost, and another")
	})
}

func TestWhichWorkspacesAreTried(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*berth.Workspace)
		want   int
	}{
		"one whose member's reports are missing": {func(ws *berth.Workspace) { ws.Status.Conditions[0].Status = metav1.ConditionUnknown }, http.StatusOK},
		"not one that is known to be unready":    {func(ws *berth.Workspace) { ws.Status.Conditions[0].Status = metav1.ConditionFalse }, http.StatusServiceUnavailable},
		"not a new one of the session's name":    {func(ws *berth.Workspace) { ws.UID = "new" }, http.StatusUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ws := moving()
				r := newRig(t, func() *berth.Workspace { return ws }, func(http.ResponseWriter, *http.Request) {})
				tc.change(ws)
				if got := r.request(http.MethodGet, nil); got != tc.want {
					t.Errorf("got %d, want %d", got, tc.want)
				}
			})
		})
	}
}

func TestAUsersUnfinishedRequestsAreLimitedAndWebSocketsAreNotAmongThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, moving, echo)
		for range maxInFlight - 1 {
			_, err := r.gateway.inFlight.enter("owner")
			must(t, err)
		}
		socket, _, err := websocket.Dial(t.Context(), r.url, &websocket.DialOptions{HTTPClient: r.browser, HTTPHeader: r.tab}) //nolint:bodyclose // The library owns the body.
		must(t, err)
		_, err = r.gateway.inFlight.enter("owner")
		must(t, err)
		must(t, socket.CloseNow())
		synctest.Wait()
		if got := r.request(http.MethodGet, nil); got != http.StatusTooManyRequests {
			t.Errorf("a request over the limit got %d", got)
		}
		_, err = r.gateway.inFlight.enter("guest")
		must(t, err)
	})
}
