package tunnel

import (
	"cmp"
	"slices"
	"sync"
)

const (
	// maxUnread bounds what a hub, or an agent, holds for readers that are behind. Windows alone do not:
	// every stream has one.
	maxUnread = 192 << 20
	// frameCost is what it takes to keep a frame, however little is in it.
	frameCost = 64
)

// backlog counts the data that has arrived and has not been read, over all of a process's tunnels.
type backlog struct {
	limit int

	mu       sync.Mutex
	unread   int
	accounts map[streamKey]*account
	// streams counts accounts by workspace id.
	streams map[string]int
	// clock orders the moments at which streams last made progress.
	clock uint64
}

type streamKey struct {
	tunnel *socket
	id     uint32
}

// account is one stream's part of a backlog, whose lock guards it. A nil account counts nothing.
type account struct {
	backlog   *backlog
	key       streamKey
	stream    *stream
	workspace string
	// ended, if set, is called with the lock held once nothing more can arrive or be sent.
	ended func()

	bytes, frames int
	progressed    uint64
	// sentAll and receivedAll say which directions have finished.
	sentAll, receivedAll bool
}

func newBacklog() *backlog {
	return &backlog{limit: maxUnread, accounts: map[streamKey]*account{}, streams: map[string]int{}}
}

// open gives the stream an account, and returns how many its workspace now has.
func (b *backlog) open(tunnel *socket, s *stream, workspace string, ended func()) int {
	s.account = &account{backlog: b, key: streamKey{tunnel, s.inner.Load().StreamID()}, stream: s, workspace: workspace, ended: ended}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[s.account.key] = s.account
	b.streams[workspace]++
	return b.streams[workspace]
}

// arrive takes note of a frame before the multiplexer stores it.
func (b *backlog) arrive(tunnel *socket, f frame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.accounts[streamKey{tunnel, f.stream}]
	if a == nil {
		return
	}
	if a.receivedAll = a.receivedAll || f.finishes; f.resets || (f.finishes && a.sentAll) {
		a.end()
	}
	if f.data == 0 {
		return
	}
	if a.bytes == 0 {
		a.progress()
	}
	if a.set(a.bytes+f.data, a.frames+1); b.unread > b.limit {
		b.shed()
	}
}

// shed resets streams of the workspace that holds most, those that have waited longest first. It frees
// an eighth of the limit if that workspace has as much, so that it need not run for every frame.
func (b *backlog) shed() {
	held := map[string]int{}
	var greediest string
	for _, a := range b.accounts {
		if held[a.workspace] += a.cost(); held[a.workspace] > held[greediest] {
			greediest = a.workspace
		}
	}
	var behind []*account
	for _, a := range b.accounts {
		if a.workspace == greediest && a.bytes > 0 {
			behind = append(behind, a)
		}
	}
	slices.SortFunc(behind, func(x, y *account) int { return cmp.Compare(x.progressed, y.progressed) })
	for _, a := range behind {
		if b.unread <= b.limit-b.limit/8 {
			return
		}
		a.end()
		a.remove()
		go a.stream.reset() // it may wait to send, and the tunnel's reader must not
	}
}

func (a *account) cost() int { return a.bytes + a.frames*frameCost }

func (a *account) set(bytes, frames int) {
	before := a.cost()
	a.bytes, a.frames = bytes, frames
	a.backlog.unread += a.cost() - before
}

func (a *account) progress() {
	a.backlog.clock++
	a.progressed = a.backlog.clock
}

func (a *account) end() {
	if a.ended != nil {
		a.ended()
	}
}

func (a *account) remove() {
	a.set(0, 0)
	a.ended = nil
	delete(a.backlog.accounts, a.key)
}

// read takes note of one read, which the multiplexer serves from one frame.
func (a *account) read(n int) {
	if a == nil {
		return
	}
	a.backlog.mu.Lock()
	defer a.backlog.mu.Unlock()
	a.progress()
	a.set(max(a.bytes-n, 0), max(a.frames-1, 0))
}

func (a *account) finishSending() {
	if a == nil {
		return
	}
	a.backlog.mu.Lock()
	defer a.backlog.mu.Unlock()
	if a.sentAll = true; a.receivedAll {
		a.end()
	}
}

func (a *account) close() {
	if a == nil {
		return
	}
	b := a.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.stream == nil {
		return
	}
	a.remove()
	a.stream = nil
	if b.streams[a.workspace]--; b.streams[a.workspace] == 0 {
		delete(b.streams, a.workspace)
	}
}
