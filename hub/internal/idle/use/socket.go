package use

import (
	"encoding/binary"
	"slices"
	"time"
)

// Keep-alives are small or all alike, and seconds apart. A person sends either something substantial
// and new, such as a cell to run, or a run of keystrokes.
const (
	substantialBytes = 256
	rememberedSizes  = 8

	// Frames closer than sameMoment have one cause, and a gap over typingGap ends a run.
	sameMoment = 40 * time.Millisecond
	typingGap  = time.Second
	typingRun  = 5

	// greetingTime is how long a client may take to introduce itself, as a tab does whenever it reconnects.
	greetingTime = 3 * time.Second
)

// The layout of a frame's header: RFC 6455, section 5.2.
const (
	controlBit     = 0x08
	maskBit        = 0x80
	length16       = 126
	length64       = 127
	maxHeaderBytes = 14
)

// Socket follows what a client sends on one WebSocket. It reads the sizes and times of frames and never
// their content, so compression does not matter and its memory is constant.
type Socket struct {
	used   func()
	opened time.Time

	header    [maxHeaderBytes]byte
	headerLen int
	// payload is how much of the present frame is yet to come.
	payload uint64

	sizes     [rememberedSizes]uint64
	lastFrame time.Time
	run       int
}

// NewSocket returns a Socket that calls used, from Write, for each frame that a person seems to be behind.
func NewSocket(used func()) *Socket { return &Socket{used: used, opened: time.Now()} }

// Write takes the bytes from the client after the handshake, cut anywhere, as from an [io.TeeReader].
// It never fails. It is not safe for concurrent use.
func (s *Socket) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.payload > 0 {
			skipped := min(s.payload, uint64(len(rest)))
			s.payload, rest = s.payload-skipped, rest[skipped:]
			continue
		}
		s.header[s.headerLen], rest = rest[0], rest[1:]
		s.headerLen++
		size, whole := payloadSize(s.header[:s.headerLen])
		if !whole {
			continue
		}
		s.headerLen, s.payload = 0, size
		if s.header[0]&controlBit != 0 {
			continue
		}
		now := time.Now()
		if typing, news := s.typing(now), s.news(size); typing || (news && now.Sub(s.opened) >= greetingTime) {
			s.used()
		}
	}
	return len(p), nil
}

// payloadSize returns false until the header is whole.
func payloadSize(header []byte) (size uint64, whole bool) {
	if len(header) < 2 {
		return 0, false
	}
	short, fixed := header[1]&^maskBit, 2
	if header[1]&maskBit != 0 {
		fixed += 4
	}
	switch extended := len(header) - fixed; {
	case short < length16:
		return uint64(short), extended == 0
	case short == length16 && extended == 2:
		return uint64(binary.BigEndian.Uint16(header[2:])), true
	case short == length64 && extended == 8:
		return binary.BigEndian.Uint64(header[2:]), true
	default:
		return 0, false
	}
}

func (s *Socket) typing(now time.Time) bool {
	switch gap := now.Sub(s.lastFrame); {
	case gap < sameMoment:
		return false
	case gap > typingGap:
		s.run = 0
	}
	s.lastFrame = now
	s.run++
	return s.run >= typingRun
}

func (s *Socket) news(size uint64) bool {
	if size < substantialBytes || slices.Contains(s.sizes[:], size) {
		return false
	}
	copy(s.sizes[1:], s.sizes[:])
	s.sizes[0] = size
	return true
}
