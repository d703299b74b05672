package tunnel

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-project/berth/pkg/link"
)

func TestAQuietStreamStaysOpen(t *testing.T) {
	inRig(t, func(r *rig) {
		near, server := net.Pipe()
		go func() { _, _ = io.Copy(server, server) }()
		r.startAgent(serving(Splice(near)))
		conn := r.dial(Target{})
		pass(2 * time.Hour)
		r.echoes(conn)
	})
}

func TestADeadLinkIsNoticedAndDialledAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		_ = r.refused(Target{}, NotConnected)
		var connected atomic.Bool
		config := r.config(serving(echo))
		config.Connected = connected.Store
		r.serve(config)
		pass(time.Second)
		conn := r.dial(Target{})

		r.network.losing.Store(true)
		_ = r.refused(Target{}, NotConnected)
		r.breaks(conn, 0)
		if pass(time.Minute); connected.Load() || r.board.Connected("east") {
			r.Error("the tunnel still counts as open")
		}
		r.network.losing.Store(false)
		pass(handshakeTimeout + 4*redialPause)
		conn = r.dial(Target{})
		r.echoes(conn)

		r.network.losing.Store(true)
		r.breaks(conn, 8*time.Second)
	})
}

func TestAnIdleTunnelSurvivesUseAtAnyMomentAndNoticesADeadLink(t *testing.T) {
	inRig(t, func(r *rig) {
		var ended atomic.Bool
		config := r.config(serving(echo))
		config.Connected = func(connected bool) { ended.Store(ended.Load() || !connected) }
		r.serve(config)
		pass(time.Second)
		conn := r.dial(Target{})
		for pause := 50 * time.Second; pause < 80*time.Second; pause += 700 * time.Millisecond {
			pass(pause)
			r.echoes(conn)
		}
		if pass(time.Hour); ended.Load() {
			r.Fatal("the tunnel ended although its link was sound")
		}
		r.network.losing.Store(true)
		r.breaks(conn, 20*time.Second)
	})
}

func TestAnUnusedTunnelBeatsSlowly(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		pass(2 * time.Minute)
		r.network.writes.Store(0)
		pass(10 * time.Minute)
		if got := r.network.writes.Load(); got != 2*120 {
			r.Errorf("the two ends wrote %d times in ten minutes, want once each in 5 s", got)
		}
	})
}

func TestAMemberThatLeftIsCutOff(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		conn, key := r.dial(Target{}), r.roster.key
		r.roster.set(key, errors.New("the API server is away"))
		r.board.Recheck("east")
		pass(time.Minute)
		r.echoes(conn)

		r.roster.set("", nil)
		r.breaks(conn, recheckRetry)
		pass(time.Minute)
		_ = r.refused(Target{}, NotConnected)

		r.roster.set(key, nil)
		pass(4 * redialPause)
		conn = r.dial(Target{})
		r.board.Recheck("east")
		r.echoes(conn)

		r.roster.set("another key", nil)
		r.board.Recheck("east")
		r.breaks(conn, 0)
	})
}

func TestANewTunnelReplacesTheOld(t *testing.T) {
	inRig(t, func(r *rig) {
		stop := r.startAgent(serving(echo))
		old := r.dial(Target{})
		r.startAgent(func(context.Context, Target) (Session, error) { return nil, Refuse(NotRunning, "the new agent") })
		r.breaks(old, 0)
		stop()
		pass(time.Minute)
		_ = r.refused(Target{}, NotRunning)
	})
}

// borrowed shows one key, and signs with another.
type borrowed struct {
	nkeys.KeyPair

	shown string
}

func (b borrowed) PublicKey() (string, error) { return b.shown, nil }

func TestOnlyAMembersOwnKeyOpensItsTunnel(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		conn := r.dial(Target{})
		other, _ := r.newKey()
		for _, tc := range []struct {
			member  string
			key     nkeys.KeyPair
			refusal string
		}{
			{"east", other, "no such member"},
			{"west", r.key, "no such member"},
			{"east", borrowed{other, r.roster.key}, "did not prove"},
			{"east", borrowed{other, "nonsense"}, "did not prove"},
		} {
			config := r.config(nil)
			config.Member, config.Key = tc.member, tc.key
			if _, err := config.connect(r.Context()); err == nil || !strings.Contains(err.Error(), tc.refusal) {
				r.Errorf("as %s: got %v, want %q", tc.member, err, tc.refusal)
			}
		}
		r.echoes(conn)
	})
}

// This one runs over TCP and TLS, from end to end.
func TestATunnelThroughACompanyProxy(t *testing.T) {
	r := newRig(t)
	hub := httptest.NewUnstartedServer(r.board)
	hub.Listener = Listen(hub.Listener)
	hub.StartTLS()
	t.Cleanup(hub.Close)
	var proxied atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		upstream, err := new(net.Dialer).DialContext(request.Context(), "tcp", hub.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		proxied.Store(request.Method == http.MethodConnect && request.Header.Get("Proxy-Authorization") != "")
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(proxy.Close)
	pod, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	r.must(err)
	defer pod.Close()
	go func() { // answers only once it has the whole request
		if conn, err := pod.Accept(); err == nil {
			defer conn.Close()
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(all)
		}
	}()

	route := link.Route{
		HubURL:   &url.URL{Scheme: "https", Host: hub.Listener.Addr().String()},
		Proxy:    &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String(), User: url.UserPassword("agent", "secret")},
		ExtraCAs: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hub.Certificate().Raw}),
	}
	config := r.config(func(ctx context.Context, _ Target) (Session, error) {
		server, err := new(net.Dialer).DialContext(ctx, "tcp", pod.Addr().String())
		return Splice(server), err
	})
	config.HubURL = route.HubURL
	config.Transport, err = route.Transport("")
	r.must(err)
	r.serve(config)
	r.must(wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return r.board.Connected("east"), nil
	}))

	conn, sent := r.dial(Target{}), bytes.Repeat([]byte("0123456789"), 1<<19)
	_, err = conn.Write(sent)
	r.must(errors.Join(err, conn.CloseWrite()))
	if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) || !proxied.Load() {
		t.Errorf("got %d of %d bytes back and %v; proxied = %t", len(got), len(sent), err, proxied.Load())
	}
}
