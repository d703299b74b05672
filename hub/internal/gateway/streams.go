package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/pkg/tunnel"
)

// keepAliveInterval keeps a silent SSH connection alive through the load balancers before an API server.
const keepAliveInterval = 20 * time.Second

// dialService does not wait for Ready: logs and a shell are how one finds out why a workspace is not.
func (g *Gateway) dialService(ctx context.Context, ws *berth.Workspace, service tunnel.Service, logs tunnel.LogOptions) (tunnel.Conn, error) {
	at := placeOf(ws)
	if at == (place{}) {
		return nil, notReady(ws, nil)
	}
	target := at.target(service)
	target.Logs = logs
	conn, err := g.Tunnels.Dial(ctx, at.member, target)
	if tunnel.ReasonOf(err) == tunnel.NotRunning && !isReady(ws) {
		return nil, notReady(ws, nil)
	}
	return conn, err
}

func parseLogOptions(query url.Values) (options tunnel.LogOptions, err error) {
	if options.Container = query.Get(connect.ParamContainer); len(options.Container) > 63 {
		return options, problem{code: http.StatusBadRequest, message: "a container's name has at most 63 characters"}
	}
	for name, flag := range map[string]*bool{
		connect.ParamFollow: &options.Follow, connect.ParamPrevious: &options.Previous, connect.ParamTimestamps: &options.Timestamps,
	} {
		if text := query.Get(name); text != "" {
			if *flag, err = strconv.ParseBool(text); err != nil {
				return options, problem{code: http.StatusBadRequest, message: fmt.Sprintf("%s must be true or false, not %.32q", name, text)}
			}
		}
	}
	for name, number := range map[string]*int64{connect.ParamTailLines: &options.TailLines, connect.ParamSinceSeconds: &options.SinceSeconds} {
		if text := query.Get(name); text != "" {
			if *number, err = strconv.ParseInt(text, 10, 64); err != nil || *number < 1 {
				return options, problem{code: http.StatusBadRequest, message: fmt.Sprintf("%s must be a positive number, not %.32q", name, text)}
			}
		}
	}
	return options, nil
}

func (g *Gateway) serveLog(v *visit) error {
	ws, err := g.Guard.Admit(v.r.Context(), v.user, access.ReadLogs, v.workspace)
	if err != nil {
		return err
	}
	options, err := parseLogOptions(v.r.URL.Query())
	if err != nil {
		return err
	}
	conn, err := g.dialService(v.r.Context(), ws, tunnel.ServiceLogs, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, release := g.hold(v.r.Context(), v, access.ReadLogs, placeOf(ws))
	defer release()
	defer g.audit.opened(ctx, v)()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	v.w.Header().Set("X-Content-Type-Options", "nosniff")
	out := flushingWriter{v.w}
	_, _ = out.Write(nil) // the answer begins even if the log is silent
	if _, err := io.Copy(out, conn); err != nil {
		panic(http.ErrAbortHandler) // so that a log that was cut short does not look whole
	}
	return nil
}

type flushingWriter struct{ w http.ResponseWriter }

func (f flushingWriter) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

func (g *Gateway) serveSSH(v *visit) error {
	ws, err := g.Guard.Admit(v.r.Context(), v.user, access.Shell, v.workspace)
	if err != nil {
		return err
	}
	switch {
	case !strings.EqualFold(v.r.Header.Get("Upgrade"), "websocket"):
		return problem{code: http.StatusBadRequest, message: "SSH needs a WebSocket; check that any proxy before the API server passes them on"}
	case v.r.Header.Get("Origin") != "":
		// A browser may hold a client certificate, or sit behind `kubectl proxy`.
		return problem{code: http.StatusForbidden, message: "a web page may not open SSH connections"}
	}
	conn, err := g.dialService(v.r.Context(), ws, tunnel.ServiceSSH, tunnel.LogOptions{})
	if err != nil {
		return err
	}
	defer conn.Close()
	socket, err := websocket.Accept(v.w, v.r, nil)
	if err != nil {
		return nil // Accept has answered
	}
	ctx, release := g.hold(v.r.Context(), v, access.Shell, placeOf(ws))
	defer release()
	defer g.audit.opened(ctx, v)()
	joinSocket(ctx, socket, conn)
	return nil
}

// joinSocket copies both ways until either side, or the context, has ended.
func joinSocket(ctx context.Context, socket *websocket.Conn, conn tunnel.Conn) {
	defer socket.CloseNow() //nolint:errcheck // It is usually closed already.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	client := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	go func() {
		defer cancel()
		_, _ = io.Copy(conn, client) // however the client ends, so does the connection
	}()
	go keepAlive(ctx, socket)
	if _, err := io.Copy(client, conn); err != nil {
		_ = socket.Close(websocket.StatusInternalError, "the connection to the workspace broke")
		return
	}
	_ = client.Close()
}

func keepAlive(ctx context.Context, socket *websocket.Conn) {
	for beats := time.Tick(keepAliveInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-beats:
			// An empty message, since a ping that cannot be written soon would close a connection that is only busy.
			_ = socket.Write(ctx, websocket.MessageBinary, nil)
		}
	}
}
