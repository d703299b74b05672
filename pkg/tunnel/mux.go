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

// Limits of one tunnel.
const (
	maxStreams          = 10_000
	maxWorkspaceStreams = 2_500
	// A stream's window starts at 256 KiB, and grows to maxWindow if its reader keeps up on a long link.
	// All windows together grow by no more than windowBudget.
	maxWindow    = 4 << 20
	windowBudget = 64 << 20
	// maxFrame is the longest that one stream keeps the others waiting.
	maxFrame    = 64 << 10
	frameHeader = 12
	// openTimeout is how long an agent may take to open a target, which may mean copying a program to it.
	openTimeout = 30 * time.Second
)

func muxConfig(incomingStreams uint32) *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false // the socket sees to that
	config.LogOutput = io.Discard  // what it logs, it also returns
	config.MaxIncomingStreams = incomingStreams
	config.MaxStreamWindowSize = maxWindow
	config.MaxMessageSize = maxFrame
	config.ReadBufSize = 0 // the WebSocket has a buffer
	return config
}

var errNoBudget = errors.New("the tunnel's windows have grown as far as they may")

// budget is how far the windows of one tunnel's streams have grown.
type budget struct {
	mu    sync.Mutex
	spent int
}

func (b *budget) newShare() (yamux.MemoryManager, error) { return &share{budget: b}, nil }

// share is one stream's part of a budget.
type share struct {
	budget *budget
	opened bool
	done   bool
	held   int
}

// ReserveMemory always grants the first window: the limits on streams bound those.
func (s *share) ReserveMemory(size int, _ uint8) error {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	switch {
	case !s.opened:
		s.opened = true
	case s.done || s.budget.spent+size > windowBudget:
		return errNoBudget
	default:
		s.held += size
		s.budget.spent += size
	}
	return nil
}

// ReleaseMemory leaves it to Done, as a window never shrinks.
func (*share) ReleaseMemory(int) {}

func (s *share) Done() {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.spent -= s.held
	s.held, s.done = 0, true
}

// Conn is one stream of a tunnel. Like a TCP connection, each direction can end on its own. A read
// returns [io.EOF] only if the other end has finished; if it failed, or the tunnel broke, the error is another.
type Conn interface {
	net.Conn
	// CloseWrite tells the other end that nothing more will be written.
	CloseWrite() error
}

type stream struct {
	*yamux.Stream

	// release, if set, is called once, when the stream is closed.
	release func()
	closed  atomic.Bool
	// A net.Conn may be shared, and the multiplexer's windows may not.
	reading, writing sync.Mutex
}

func (s *stream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	n, err := s.Stream.Read(p)
	if n > 0 {
		return n, nil // an error is of the window's update, and the next read meets it again
	}
	return 0, s.standard(err)
}

func (s *stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	n, err := s.Stream.Write(p)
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

var errBroken = errors.New("the other end of the tunnel dropped the connection, or the tunnel broke")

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
	_ = s.Reset() // never fails
	if first && s.release != nil {
		s.release()
	}
}
