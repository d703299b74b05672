package tunnel

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// answerTimeout leaves the agent time to say that it has run out of its own.
const answerTimeout = openTimeout + 5*time.Second

// line is the hub's end of one member's tunnel.
type line struct {
	member  string
	socket  *socket
	mux     *yamux.Session
	backlog *backlog
	// doubted asks for another look at whether the member is admitted.
	doubted chan struct{}

	mu    sync.Mutex
	total int
	// open counts streams by workspace id, so that one workspace cannot use up its member's.
	open map[string]int
	// byService counts the same streams by service too.
	byService map[workspaceService]int
}

type workspaceService struct {
	id      string
	service Service
}

func (l *line) reserve(target Target) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	service := workspaceService{target.ID, target.Service}
	switch {
	case target.Service == ServiceUse: // brief and rare, and without it a busy workspace would look idle
	case (target.Service == ServiceSSH || target.Service == ServiceLogs) && l.byService[service] >= maxAPIStreams:
		return Refuse(Busy, "workspace %s/%s has %d %s connections open, which is the limit; close some", target.Namespace, target.Name, maxAPIStreams, target.Service)
	case l.open[target.ID] >= maxWorkspaceStreams:
		return Refuse(Busy, "workspace %s/%s has %d connections open, which is the limit; close some", target.Namespace, target.Name, maxWorkspaceStreams)
	case l.total >= maxStreams:
		return Refuse(Busy, "member %q has %d connections open, which is the limit; try again later", l.member, maxStreams)
	case l.total >= crowdedStreams && l.open[target.ID] >= fairStreams:
		return Refuse(Busy, "member %q is near its limit of connections, and workspace %s/%s has %d; close some", l.member, target.Namespace, target.Name, l.open[target.ID])
	}
	l.total++
	l.byService[service]++
	l.open[target.ID]++
	return nil
}

func (l *line) release(target Target) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	service := workspaceService{target.ID, target.Service}
	if l.byService[service]--; l.byService[service] == 0 {
		delete(l.byService, service)
	}
	if l.open[target.ID]--; l.open[target.ID] == 0 {
		delete(l.open, target.ID)
	}
}

// dial calls release when the stream is closed, or at once if it fails.
func (l *line) dial(ctx context.Context, target Target, release func()) (*stream, error) {
	// The multiplexer forgets to drop a stream whose opening is cancelled, and callers often cancel.
	patience, cancel := context.WithTimeout(l.socket.alive, answerTimeout)
	defer cancel()
	opened, err := l.mux.OpenStream(patience)
	if err != nil {
		release()
		return nil, l.explain(err)
	}
	conn := newStream(opened, release)
	l.backlog.open(l.socket, conn, target.ID, nil)
	deadline, _ := patience.Deadline()
	stop := context.AfterFunc(ctx, conn.abort)
	err = ask(conn, target, deadline)
	switch {
	case !stop():
		err = context.Cause(ctx)
	case err != nil:
		err = l.explain(err)
	default:
		return conn, nil
	}
	conn.abort()
	return nil, err
}

func ask(conn *stream, target Target, deadline time.Time) error {
	_ = conn.SetDeadline(deadline)      // never fails
	defer conn.SetDeadline(time.Time{}) //nolint:errcheck // As above.
	if err := send(conn, target); err != nil {
		return err
	}
	answered, err := receive[answer](conn)
	if err != nil || answered.Refused == nil {
		return err
	}
	// A member must not invent labels for the hub's metrics.
	if !slices.Contains([]Reason{NotRunning, Undeclared, Busy}, answered.Refused.Reason) {
		answered.Refused.Reason = Failed
	}
	return answered.Refused
}

func (l *line) explain(err error) error {
	switch {
	case ReasonOf(err) != "":
		return err
	case errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded):
		return Refuse(NotConnected, "the agent of member %q did not answer within %s", l.member, answerTimeout)
	default:
		return Refuse(NotConnected, "the tunnel to member %q failed: %v", l.member, err)
	}
}
