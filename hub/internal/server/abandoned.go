package server

import (
	"net"
	"syscall"
)

// SkipAbandoned returns a listener that passes over connections whose client has hung up already. While a
// hub starts, a fleet leaves thousands in the port's backlog, and each would cost half a TLS handshake.
func SkipAbandoned(listener net.Listener) net.Listener { return patientOnly{listener} }

type patientOnly struct{ net.Listener }

func (l patientOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !abandoned(conn) {
			return conn, err
		}
		_ = conn.Close() // nobody is left to tell
	}
}

// abandoned is false if it cannot tell.
func abandoned(conn net.Conn) (gone bool) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { gone = peerHungUp(fd) })
		}
	}
	return gone
}
