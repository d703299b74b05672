package link

import (
	"net"
	"time"
)

// A connection is pinged once it has been quiet for longer than the gap between two Acks, so a healthy
// link carries no pings. Those of nats.go go out regardless, and would double a fleet's traffic at rest.
// Both times count from when the next heartbeat was due.
const (
	pingAfter = time.Second
	deadAfter = 6 * time.Second
)

// watchedConn closes itself when nothing has come for too long, although the other end was pinged.
type watchedConn struct {
	net.Conn

	pace        *Pace
	quiet, dead *time.Timer
}

func watch(conn net.Conn, pace *Pace, ping func()) net.Conn {
	beat := pace.Interval()
	return watchedConn{conn, pace, time.AfterFunc(beat+pingAfter, ping), time.AfterFunc(beat+deadAfter, func() { _ = conn.Close() })}
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		beat := c.pace.Interval()
		c.quiet.Reset(beat + pingAfter)
		c.dead.Reset(beat + deadAfter)
	}
	return n, err
}

func (c watchedConn) Close() error {
	c.quiet.Stop()
	c.dead.Stop()
	return c.Conn.Close()
}
