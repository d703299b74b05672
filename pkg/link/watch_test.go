package link

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAQuietConnectionIsPingedAndThenClosed(t *testing.T) {
	for _, tc := range []struct{ allowed, beat, closedAfter time.Duration }{
		{0, 2 * time.Second, 8 * time.Second},
		{-time.Hour, 2 * time.Second, 8 * time.Second},
		{4 * time.Second, 4 * time.Second, 10 * time.Second},
		{time.Hour, 5 * time.Second, 11 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			var pings atomic.Int32
			var pace Pace
			pace.Follow(&Ack{Heartbeat: tc.allowed})
			conn, closed := watch(near, &pace, func() { pings.Add(1) }), make(chan time.Time)
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				closed <- time.Now()
			}()
			for range 10 {
				time.Sleep(tc.beat)
				if _, err := far.Write([]byte("ack")); err != nil || pings.Load() > 0 {
					t.Fatalf("%+v: a busy connection was pinged %d times, and writing to it gave %v", tc, pings.Load(), err)
				}
			}
			last := time.Now()
			if after := (<-closed).Sub(last); after != tc.closedAfter || pings.Load() != 1 {
				t.Errorf("%+v: it was closed after %s and %d pings", tc, after, pings.Load())
			}
		})
	}
}
