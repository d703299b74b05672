package tunnel

import "encoding/binary"

// From yamux's specification: a header is a version, a type, 16 bits of flags, a stream's id and a length.
const (
	frameHeader = 12

	typeData         = 0
	typeWindowUpdate = 1
	flagFinish       = 4
	flagReset        = 8
)

// frame is what a header says of a stream.
type frame struct {
	stream           uint32
	data             int
	finishes, resets bool
}

// metered is a socket that tells a backlog of the frames that are read from it. The multiplexer says
// neither how much it holds, nor that a stream has ended unless someone is reading that.
type metered struct {
	*socket

	backlog *backlog
	header  [frameHeader]byte
	filled  int
	// body is how much of the present frame is yet to come.
	body int
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.socket.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(m.body, len(rest))
		copied := copy(m.header[m.filled:], rest[skipped:])
		m.body, m.filled, rest = m.body-skipped, m.filled+copied, rest[skipped+copied:]
		if m.filled == frameHeader {
			m.filled = 0
			m.noteHeader()
		}
	}
	return n, err
}

func (m *metered) noteHeader() {
	kind, flags := m.header[1], binary.BigEndian.Uint16(m.header[2:])
	f := frame{stream: binary.BigEndian.Uint32(m.header[4:]), finishes: flags&flagFinish != 0, resets: flags&flagReset != 0}
	if kind == typeData {
		m.body = int(binary.BigEndian.Uint32(m.header[8:]))
		f.data = min(m.body, maxWindow) // the multiplexer ends the tunnel for more
	}
	if kind == typeData || (kind == typeWindowUpdate && (f.finishes || f.resets)) {
		m.backlog.arrive(m.socket, f)
	}
}
