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
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		var pings atomic.Int32
		conn, closed := watch(near, func() { pings.Add(1) }), make(chan time.Time)
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- time.Now()
		}()
		for range 10 {
			time.Sleep(HeartbeatInterval)
			if _, err := far.Write([]byte("ack")); err != nil || pings.Load() > 0 {
				t.Fatalf("a busy connection was pinged %d times, and writing to it gave %v", pings.Load(), err)
			}
		}
		last := time.Now()
		if after := (<-closed).Sub(last); after != 8*time.Second || pings.Load() != 1 {
			t.Errorf("it was closed after %s and %d pings, want 8s and 1", after, pings.Load())
		}
	})
}
