package tunnel

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

// Limits of one tunnel.
const (
	maxStreams          = 10_000
	maxWorkspaceStreams = 2_500
	// Once a member has crowdedStreams, the rest is kept for workspaces that have under fairStreams.
	crowdedStreams = maxStreams * 3 / 4
	fairStreams    = 64
	// maxAPIStreams is for each of a workspace's SSH and logs, which take connections to the member's API server.
	maxAPIStreams = 64
	// maxWorkspaceSessions leaves an agent room for sessions that linger after their streams.
	maxWorkspaceSessions = maxWorkspaceStreams + 500
	// A stream's window starts at 256 KiB, and grows to maxWindow if its reader keeps up on a long link.
	// All windows of a hub, or of an agent, grow by no more than windowBudget.
	maxWindow    = 4 << 20
	windowBudget = 96 << 20
	// Frames of all streams wait for the link in one queue of 64, so a smaller maxFrame would shorten
	// the wait on a slow link, and cost throughput on a fast one.
	maxFrame = 64 << 10
	// openTimeout is how long an agent may take to open a target, which may mean copying a program to it.
	openTimeout = 30 * time.Second
)

func muxConfig(incomingStreams uint32) *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false        // the socket sees to that
	config.LogOutput = io.Discard         // what it logs, it also returns
	config.MeasureRTTInterval = time.Hour // after the first; its pings count as data, and keep a tunnel from going idle
	config.MaxIncomingStreams = incomingStreams
	config.MaxStreamWindowSize = maxWindow
	config.MaxMessageSize = maxFrame
	config.ReadBufSize = 0 // the WebSocket has a buffer
	return config
}

var errNoBudget = errors.New("the windows have grown as far as they may")

// budget is how far the windows of streams have grown.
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

// ReserveMemory always grants the first window: the backlog bounds what those hold.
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
