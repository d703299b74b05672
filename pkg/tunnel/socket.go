package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/berth-project/berth/pkg/link"
)

const (
	beatInterval = 2 * time.Second
	// A tunnel is dead after this many beats with nothing received, or with nothing sent. Counting beats
	// and not time keeps a process that was itself held up from blaming its peer.
	deafBeats = 4
	muteBeats = 15
	// Most of a large fleet's tunnels carry nothing, and beat more slowly after so many beats without data.
	beatsUntilIdle   = 30
	idleBeatInterval = 5 * time.Second
)

var (
	errDeaf = errors.New("the other end has gone silent")
	errMute = errors.New("the other end has stopped reading")
)

// socket is a WebSocket as a stream of bytes that closes itself when the link is dead. Each end sends
// empty messages, unasked. Pings would not do: on a slow link their answers queue behind a download.
type socket struct {
	ws    *websocket.Conn
	corks corks

	reading io.Reader
	writing sync.Mutex
	// deaf and mute count the beats since something was received, and sent, and unused those since either was data.
	deaf, mute, unused atomic.Int32
	// beating is true while a beat is being sent.
	beating atomic.Bool

	// alive ends, with the cause, when the socket closes.
	alive context.Context
	end   context.CancelCauseFunc
}

// newSocket returns a socket that closes when the context ends, if not before.
func newSocket(ctx context.Context, ws *websocket.Conn, below corks) *socket {
	ws.SetReadLimit(-1) // messages are never held whole
	s := &socket{ws: ws, corks: below}
	s.alive, s.end = context.WithCancelCause(ctx)
	// A closing handshake would only delay the end of a dead link.
	context.AfterFunc(s.alive, func() {
		if below.belowTLS != nil {
			_ = below.belowTLS.Close() // or TLS would wait to say goodbye
		}
		_ = ws.CloseNow()
	})
	s.beatAfter(beatInterval)
	return s
}

func (s *socket) beatAfter(interval time.Duration) {
	time.AfterFunc(link.UntilBeat(interval), func() { s.beat(interval) })
}

// beat writes last, since the count must go on while a write is stuck.
func (s *socket) beat(waited time.Duration) {
	if s.alive.Err() != nil {
		return
	}
	interval := beatInterval
	if s.unused.Add(1) > beatsUntilIdle {
		interval = idleBeatInterval
	}
	if interval < waited {
		s.deaf.Store(0) // the other end's next beat may still be a slow one
	}
	s.beatAfter(interval)
	switch {
	case s.deaf.Add(1) >= deafBeats:
		s.end(errDeaf)
	case s.mute.Add(1) >= muteBeats:
		s.end(errMute)
	case s.beating.CompareAndSwap(false, true):
		defer s.beating.Store(false)
		_, _ = s.Write(nil)
	}
}

func (s *socket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if s.reading == nil {
			_, s.reading, err = s.ws.Reader(context.Background())
		} else if n, err = s.reading.Read(p); err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken link.
			s.reading, err = nil, nil
		}
		s.deaf.Store(0)
	}
	if n > 0 {
		s.unused.Store(0)
	}
	return n, s.failed(err)
}

func (s *socket) Write(p []byte) (int, error) {
	if len(p) > 0 {
		s.unused.Store(0)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.corks.gather(func() error { return s.ws.Write(context.Background(), websocket.MessageBinary, p) })
	if err != nil {
		return 0, s.failed(err)
	}
	s.mute.Store(0)
	return len(p), nil
}

// failed closes the socket after an error, and returns the first cause of its end.
func (s *socket) failed(err error) error {
	if err == nil {
		return nil
	}
	s.end(err)
	return context.Cause(s.alive)
}

func (s *socket) Close() error {
	s.end(net.ErrClosed)
	return nil
}

// The multiplexer wants a net.Conn, and sets deadlines to find dead links, which the beats do here.

func (*socket) SetDeadline(time.Time) error      { return nil }
func (*socket) SetReadDeadline(time.Time) error  { return nil }
func (*socket) SetWriteDeadline(time.Time) error { return nil }
func (*socket) LocalAddr() net.Addr              { return address{} }
func (*socket) RemoteAddr() net.Addr             { return address{} }

type address struct{}

func (address) Network() string { return "tunnel" }
func (address) String() string  { return "tunnel" }
