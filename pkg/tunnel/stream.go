package tunnel

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// Conn is one stream of a tunnel. Like a TCP connection, each direction can end on its own. A read
// returns [io.EOF] only if the other end has finished; if it failed, or the tunnel broke, the error is another.
type Conn interface {
	net.Conn
	// CloseWrite tells the other end that nothing more will be written.
	CloseWrite() error
}

var errBroken = errors.New("the other end of the tunnel dropped the connection, or the tunnel broke")

type stream struct {
	// inner is nil once the stream is reset, so that whoever still holds this holds no unread data.
	inner atomic.Pointer[yamux.Stream]
	// account is nil until the stream's workspace is known.
	account *account
	// release, if set, is called once, when the stream is closed.
	release func()
	closed  atomic.Bool
	// A net.Conn may be shared, and the multiplexer's windows may not.
	reading, writing sync.Mutex
}

func newStream(inner *yamux.Stream, release func()) *stream {
	s := &stream{release: release}
	s.inner.Store(inner)
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	inner := s.inner.Load()
	if inner == nil {
		return 0, s.standard(errBroken)
	}
	n, err := inner.Read(p)
	if n > 0 {
		s.account.read(n)
		return n, nil // an error is of the window's update, and the next read meets it again
	}
	return 0, s.standard(err)
}

func (s *stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	inner := s.inner.Load()
	if inner == nil {
		return 0, s.standard(errBroken)
	}
	n, err := inner.Write(p)
	return n, s.standard(err)
}

// standard returns the errors that callers of a net.Conn look for.
func (s *stream) standard(err error) error {
	switch {
	case err == nil || err == io.EOF: //nolint:errorlint // Only a bare EOF is the stream's own.
		return err
	case s.closed.Load():
		return net.ErrClosed
	case errors.Is(err, yamux.ErrTimeout):
		return os.ErrDeadlineExceeded
	default:
		return errBroken
	}
}

func (s *stream) CloseWrite() error {
	inner := s.inner.Load()
	if inner == nil {
		return s.standard(errBroken)
	}
	s.account.finishSending()
	return inner.CloseWrite()
}

// Close lets the other end read what was written, and then the end. The reset that follows makes its
// writes fail, which would otherwise wait for ever for a reader.
func (s *stream) Close() error {
	_ = s.CloseWrite() // fails only if the stream has ended already
	s.abort()
	return nil
}

// abort ends the stream so that the other end sees a failure.
func (s *stream) abort() {
	first := s.closed.CompareAndSwap(false, true)
	s.reset()
	s.account.close()
	if first && s.release != nil {
		s.release()
	}
}

// reset makes both ends see a failure. The stream still counts until it is closed.
func (s *stream) reset() {
	if inner := s.inner.Swap(nil); inner != nil {
		_ = inner.Reset() // never fails
	}
}

func (s *stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

func (s *stream) SetReadDeadline(t time.Time) error {
	if inner := s.inner.Load(); inner != nil {
		return inner.SetReadDeadline(t)
	}
	return nil
}

func (s *stream) SetWriteDeadline(t time.Time) error {
	if inner := s.inner.Load(); inner != nil {
		return inner.SetWriteDeadline(t)
	}
	return nil
}

func (*stream) LocalAddr() net.Addr  { return address{} }
func (*stream) RemoteAddr() net.Addr { return address{} }
