package link

import (
	"net"
	"time"
)

// A connection is pinged once it has been quiet for longer than the gap between two Acks, so a healthy
// link carries no pings. Those of nats.go go out regardless, and would double a fleet's traffic at rest.
const (
	pingAfter = HeartbeatInterval + time.Second
	deadAfter = 4 * HeartbeatInterval
)

// watchedConn closes itself when nothing has come for too long, although the other end was pinged.
type watchedConn struct {
	net.Conn

	quiet, dead *time.Timer
}

func watch(conn net.Conn, ping func()) net.Conn {
	return watchedConn{conn, time.AfterFunc(pingAfter, ping), time.AfterFunc(deadAfter, func() { _ = conn.Close() })}
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.quiet.Reset(pingAfter)
		c.dead.Reset(deadAfter)
	}
	return n, err
}

func (c watchedConn) Close() error {
	c.quiet.Stop()
	c.dead.Stop()
	return c.Conn.Close()
}
