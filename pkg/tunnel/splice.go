package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lingerTimeout is how long a server may be silent after the hub has finished sending. A stream
	// that was closed looks like one that was closed for writing until something is written to it.
	// It is also how long a session has to hand over what it holds, once its stream has ended.
	lingerTimeout = 30 * time.Second
	smallBuffer   = 4 << 10
)

type largeBuffer [maxFrame - frameHeader]byte

var largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}

// Splice returns a session that joins its stream to the server's connection, and closes that. If the
// connection has no CloseWrite, the end of the hub's data ends both directions.
func Splice(server net.Conn) Session {
	return func(ctx context.Context, conn Conn) error {
		defer server.Close()
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		from := &lingering{Conn: server}
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			toServer(from, conn)
		}()
		if err := relay(conn, from); err != nil {
			return err
		}
		if err := conn.CloseWrite(); err != nil {
			return err
		}
		select {
		case <-sent:
		case <-ctx.Done():
		}
		return nil
	}
}

func toServer(server *lingering, conn Conn) {
	err := relay(server.Conn, conn)
	half, halves := server.Conn.(interface{ CloseWrite() error })
	if !halves || errors.Is(err, errBroken) {
		_ = server.Close()
		return
	}
	// A server that has stopped reading may still have an answer on its way.
	_ = half.CloseWrite() // if the connection is broken, reading from it says so
	server.linger()
}

// lingering is a connection whose reads can be made to time out, each on its own.
type lingering struct {
	net.Conn

	limited atomic.Bool
}

func (l *lingering) linger() {
	l.limited.Store(true)
	_ = l.SetReadDeadline(time.Now().Add(lingerTimeout)) // fails only on a closed connection
}

func (l *lingering) Read(p []byte) (int, error) {
	if l.limited.Load() {
		l.linger()
	}
	return l.Conn.Read(p)
}

// relay copies until the end of from. It holds a large buffer only while data flows, since most
// connections are WebSockets that wait.
func relay(to io.Writer, from io.Reader) error {
	small := make([]byte, smallBuffer)
	for {
		err := copyWhile(to, from, small, func(n int) bool { return n < smallBuffer })
		if err == nil {
			large, _ := largeBuffers.Get().(*largeBuffer)
			err = copyWhile(to, from, large[:], func(n int) bool { return n >= smallBuffer })
			largeBuffers.Put(large)
		}
		if err == io.EOF { //nolint:errorlint // Readers return it bare.
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// copyWhile copies until there is an error, or a read of a size that the buffer does not suit.
func copyWhile(to io.Writer, from io.Reader, buffer []byte, suits func(n int) bool) error {
	for {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if err != nil || !suits(n) {
			return err
		}
	}
}
