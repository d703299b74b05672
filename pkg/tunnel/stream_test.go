package tunnel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestStreamsCarryTheirOwnBytes(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		var streams sync.WaitGroup
		for i, size := range []int{0, 1, smallBuffer, maxFrame, maxFrame + 1, 2 << 20} {
			sent := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(sent)
			conn := r.dial(Target{})
			streams.Go(func() {
				_, _ = conn.Write(sent)
				_ = conn.CloseWrite()
			})
			streams.Go(func() {
				if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
					r.Errorf("got %d of %d bytes back, or others, and %v", len(got), size, err)
				}
			})
		}
		streams.Wait()
	})
}

func TestStalledStreamsHoldUpNoOther(t *testing.T) {
	const stalled, window = 20, 256 << 10
	inRig(t, func(r *rig) {
		var sent, ended atomic.Int64
		flood := func(conn Conn) error {
			defer ended.Add(1)
			for chunk := make([]byte, 16<<10); ; sent.Add(int64(len(chunk))) {
				if _, err := conn.Write(chunk); err != nil {
					return err
				}
			}
		}
		r.startAgent(func(_ context.Context, target Target) (Session, error) {
			if target.Port == "download" {
				return func(_ context.Context, conn Conn) error { return flood(conn) }, nil
			}
			return echo, nil
		})
		var conns []Conn
		for range stalled {
			conn := r.dial(Target{Port: "download"}) // neither end reads
			conns = append(conns, conn)
			go func() { _ = flood(conn) }()
		}
		pass(10 * time.Minute)
		r.echoes(r.dial(Target{}))
		if held := sent.Load(); held < stalled*window || held > 2*stalled*window || ended.Load() != 0 {
			r.Errorf("%d bytes are held and %d writers ended, want a window each way and none", held, ended.Load())
		}
		_, err := io.CopyN(io.Discard, conns[0], 4*window)
		r.must(err)
		for _, conn := range conns {
			r.must(conn.Close())
		}
		if synctest.Wait(); ended.Load() != 2*stalled {
			r.Errorf("closing ended %d of %d writers", ended.Load(), 2*stalled)
		}
	})
}

func TestOnlyASessionThatSucceedsEndsCleanly(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(func(_ context.Context, target Target) (Session, error) {
			return func(_ context.Context, conn Conn) error {
				if _, err := io.WriteString(conn, "part"); err != nil || target.Port == "" {
					return err
				}
				return errors.New("the pod is gone")
			}, nil
		})
		whole := r.dial(Target{})
		synctest.Wait() // the agent has closed and forgotten it
		if got, err := io.ReadAll(whole); err != nil || string(got) != "part" {
			r.Errorf("got %q and %v", got, err)
		}
		if cut, err := r.board.Dial(r.Context(), "east", Target{Port: "fails"}); err == nil { // the failure may overtake the answer
			defer cut.Close()
			r.breaks(cut, 0)
		}
	})
}

func TestRefusalsReachTheHub(t *testing.T) {
	for name, tc := range map[string]struct {
		target  Target
		err     error
		want    Reason
		message string
	}{
		"with its reason":        {err: Refuse(Undeclared, "no port %q", "x"), want: Undeclared, message: `no port "x"`},
		"any other error":        {err: errors.New("connection refused"), want: Failed, message: "connection refused"},
		"an invented reason":     {err: Refuse("Mine", "no"), want: Failed, message: "no"},
		"a long message, cut":    {err: errors.New(strings.Repeat("\x00", 1<<20)), want: Failed, message: "\x00..."},
		"a target over the size": {target: Target{Name: strings.Repeat("n", maxMessage)}, want: Failed, message: "over the tunnel's limit"},
		"a slow opening":         {want: Failed, message: "deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.startAgent(func(ctx context.Context, _ Target) (Session, error) {
					if tc.err != nil {
						return nil, tc.err
					}
					<-ctx.Done()
					return nil, ctx.Err()
				})
				if err := r.refused(tc.target, tc.want); !strings.Contains(err.Error(), tc.message) {
					r.Errorf("got %q, want %q", err, tc.message)
				}
				if held := r.board.lineOf("east").total; held != 0 {
					r.Errorf("%d streams still count", held)
				}
			})
		})
	}
}

func TestCancelledDialLeavesNothingOpen(t *testing.T) {
	inRig(t, func(r *rig) {
		var released atomic.Bool
		r.startAgent(func(context.Context, Target) (Session, error) {
			<-time.After(2 * time.Second)
			return func(ctx context.Context, _ Conn) error { <-ctx.Done(); released.Store(true); return nil }, nil
		})
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if _, err := r.board.Dial(ctx, "east", Target{}); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("got %v", err)
		}
		pass(2 * time.Second)
		if l := r.board.lineOf("east"); !released.Load() || l.total != 0 || l.mux.NumStreams() != 0 {
			r.Errorf("released = %t, with %d streams counted and %d open", released.Load(), l.total, l.mux.NumStreams())
		}
	})
}

func TestOneWorkspaceCannotUseUpItsMember(t *testing.T) {
	inRig(t, func(r *rig) {
		r.startAgent(serving(echo))
		greedy := Target{ID: "greedy"}
		var last Conn
		for range maxWorkspaceStreams {
			last = r.dial(greedy)
		}
		_ = r.refused(greedy, Busy)
		r.echoes(r.dial(Target{ID: "another"}))
		_, _ = last.Close(), last.Close()
		r.echoes(r.dial(greedy))
		_ = r.refused(greedy, Busy)

		l, shell := r.board.lineOf("east"), Target{ID: "shells", Service: ServiceSSH}
		for range maxAPIStreams {
			r.must(l.reserve(shell))
		}
		_ = r.refused(shell, Busy)
		r.echoes(r.dial(Target{ID: shell.ID}))

		fill := func(total int) {
			for l.total < total {
				r.must(l.reserve(Target{ID: fmt.Sprint(l.total)}))
			}
		}
		fill(crowdedStreams)
		_ = r.refused(Target{ID: shell.ID}, Busy)
		r.echoes(r.dial(Target{ID: "modest"}))
		fill(maxStreams)
		_ = r.refused(Target{ID: "late"}, Busy)
		r.dial(Target{ID: greedy.ID, Service: ServiceUse})
	})
}

func TestWindowsGrowWithinABudget(t *testing.T) {
	var all budget
	first, second := &share{budget: &all}, &share{budget: &all}
	if err := errors.Join(first.ReserveMemory(1, 0), first.ReserveMemory(windowBudget, 0), second.ReserveMemory(1, 0)); err != nil {
		t.Fatal(err)
	}
	if second.ReserveMemory(1, 0) == nil {
		t.Error("a window grew beyond the budget")
	}
	if first.Done(); second.ReserveMemory(windowBudget, 0) != nil {
		t.Error("a closed stream kept its share")
	}
}

// halfOpen is a connection whose server ignores the end of its input.
type halfOpen struct{ net.Conn }

func (halfOpen) CloseWrite() error { return nil }

func TestSpliceLetsGoOfItsServer(t *testing.T) {
	for name, tc := range map[string]struct {
		wrap func(net.Conn) net.Conn
		want time.Duration
	}{
		"at once, if it cannot be half closed": {func(c net.Conn) net.Conn { return c }, 0},
		"once it has been silent":              {func(c net.Conn) net.Conn { return halfOpen{c} }, lingerTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				near, server := net.Pipe()
				r.startAgent(serving(Splice(tc.wrap(near))))
				r.must(r.dial(Target{}).Close())
				start := time.Now()
				if _, err := io.ReadAll(server); err != nil || time.Since(start) != tc.want {
					r.Errorf("closed after %s with %v, want %s", time.Since(start), err, tc.want)
				}
			})
		})
	}
}
