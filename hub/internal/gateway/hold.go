package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/idle/use"
	"github.com/berth-project/berth/pkg/tunnel"
)

const (
	// recheckInterval is how often an open connection's right is checked again.
	recheckInterval = 2 * time.Second
	// retellPause is how soon after a failure the next use is told to the agent.
	retellPause = 200 * time.Millisecond
)

var (
	errSessionExpired error = problem{code: http.StatusUnauthorized, message: "the session has expired"}
	errReplaced       error = problem{code: http.StatusServiceUnavailable, message: "another copy of the workspace has taken over"}
)

// hold returns a context that ends, with the cause, once the user has lost the right or the place is no
// longer the workspace's. A short request pays only for a timer.
func (g *Gateway) hold(ctx context.Context, v *visit, right access.Right, at place) (held context.Context, release func()) {
	ctx, signOut := v.user.WhileSignedIn(ctx, errSessionExpired)
	held, end := context.WithCancelCause(ctx)
	user, workspace := v.user, v.workspace
	first := time.AfterFunc(recheckInterval, func() {
		for checks := time.Tick(recheckInterval); held.Err() == nil; {
			if ws, err := g.Guard.Admit(held, user, right, workspace); err != nil {
				end(err)
			} else if placeOf(ws) != at {
				end(errReplaced)
			}
			select {
			case <-checks:
			case <-held.Done():
			}
		}
	})
	return held, func() {
		first.Stop()
		end(nil)
		signOut()
	}
}

// noteUse tells the agent that a person has used the workspace, unless it was told a moment ago.
func (g *Gateway) noteUse(ctx context.Context, at place) {
	if _, told := g.told.Get(at); told {
		return
	}
	g.told.Set(at, struct{}{}, use.Interval)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), use.Interval)
		defer cancel()
		conn, err := g.Tunnels.Dial(ctx, at.member, at.target(tunnel.ServiceUse))
		if err != nil {
			g.told.Set(at, struct{}{}, retellPause)
			return
		}
		_ = conn.Close()
	}()
}
