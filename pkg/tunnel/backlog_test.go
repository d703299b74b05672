package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const firstWindow = 256 << 10

func (b *backlog) held() (unread, streams int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.unread, len(b.accounts) + len(b.streams)
}

func TestUnreadDataIsBoundedAtTheGreediestsCost(t *testing.T) {
	for name, tc := range map[string]struct{ chunk, chunks int }{
		"full frames":        {firstWindow / 4, 4},
		"frames of one byte": {1, firstWindow / frameCost},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				const limit = 9 * firstWindow / 2
				r.board.backlog.limit = limit
				r.startAgent(serving(func(_ context.Context, conn Conn) error {
					for range tc.chunks {
						if _, err := conn.Write(make([]byte, tc.chunk)); err != nil {
							return err
						}
					}
					return nil
				}))
				var conns []Conn
				for _, id := range []string{"modest", "greedy", "greedy", "greedy", "greedy", "greedy", "greedy"} {
					conns = append(conns, r.dial(Target{ID: id}))
					synctest.Wait()
					if unread, _ := r.board.backlog.held(); unread > limit || unread < firstWindow {
						r.Fatalf("%d bytes are unread, and the limit is %d", unread, limit)
					}
				}
				for i, wantErr := range map[int]error{0: nil, 1: errBroken, len(conns) - 1: nil} {
					if got, err := io.ReadAll(conns[i]); !errors.Is(err, wantErr) || (err == nil && len(got) != tc.chunk*tc.chunks) {
						r.Errorf("stream %d gave %d bytes and %v, want %v", i, len(got), err, wantErr)
					}
				}
				for _, conn := range conns {
					r.must(conn.Close())
				}
				if unread, streams := r.board.backlog.held(); unread != 0 || streams != 0 {
					r.Errorf("%d bytes and %d entries are left", unread, streams)
				}
			})
		})
	}
}

func TestReadDataDoesNotCount(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		r.echoes(r.dial(Target{}))
		if unread, _ := r.board.backlog.held(); unread != 0 {
			r.Errorf("%d bytes count", unread)
		}
	})
}

// finished is a server that has sent all that it will, and reads nothing.
type finished struct{ halfOpen }

func (finished) Read([]byte) (int, error) { return 0, io.EOF }

func TestAServerThatNeverReadsIsLetGo(t *testing.T) {
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"while it is silent":    func(c net.Conn) net.Conn { return halfOpen{c} },
		"after it has finished": func(c net.Conn) net.Conn { return finished{halfOpen{c}} },
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				near, _ := net.Pipe()
				var ended atomic.Bool
				r.startAgent(serving(func(ctx context.Context, conn Conn) error {
					defer ended.Store(true)
					return Splice(wrap(near))(ctx, conn)
				}))
				conn := r.dial(Target{})
				_, err := io.WriteString(conn, "an upload")
				r.must(err)
				if pass(time.Hour); ended.Load() {
					r.Fatal("the session ended while the hub had it open")
				}
				r.must(conn.Close())
				if pass(lingerTimeout); !ended.Load() {
					r.Error("the session outlasts its stream")
				}
			})
		})
	}
}

func TestSessionsThatLingerAreLimited(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(func(ctx context.Context, _ Conn) error { <-ctx.Done(); return nil }))
		for range maxWorkspaceSessions {
			r.must(r.dial(Target{}).Close())
		}
		_ = r.refused(Target{}, Busy)
		pass(lingerTimeout)
		r.dial(Target{})
	})
}
