package tunnel

import "io"

// bulkBytes is the declared length from which data is taken for a transfer, whose first bytes nobody awaits.
const bulkBytes = 1 << 20

// ReadFrom sends a large body of a known length in full frames. It comes a TLS record at a time, and a frame
// for each would cost both ends four times the system calls.
func (s *stream) ReadFrom(from io.Reader) (int64, error) { return copyInFrames(s, from) }

func copyInFrames(to io.Writer, from io.Reader) (int64, error) {
	to = struct{ io.Writer }{to} // hides ReadFrom
	if limited, ok := from.(*io.LimitedReader); !ok || limited.N < bulkBytes {
		return io.Copy(to, from)
	}
	buffer, _ := largeBuffers.Get().(*largeBuffer)
	defer largeBuffers.Put(buffer)
	return io.CopyBuffer(to, filling{from}, buffer[:])
}

// filling reads until the buffer is full. Unlike [io.ReadFull], it keeps the reader's own error.
type filling struct{ from io.Reader }

func (f filling) Read(p []byte) (filled int, err error) {
	for filled < len(p) && err == nil {
		var n int
		n, err = f.from.Read(p[filled:])
		filled += n
	}
	return filled, err
}
