package tunnel

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

type writeCounter struct {
	got    []byte
	writes int
}

func (w *writeCounter) Write(p []byte) (int, error) {
	w.got, w.writes = append(w.got, p...), w.writes+1
	return len(p), nil
}

func TestOnlyALargeBodyWaitsForFullFrames(t *testing.T) {
	data := make([]byte, bulkBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, tc := range map[string]struct {
		declared, sent, writes int
		want                   error
	}{
		"small":      {declared: 100, sent: 100, writes: 100},
		"large":      {declared: bulkBytes, sent: bulkBytes, writes: 1 + bulkBytes/len(largeBuffer{})},
		"broken off": {declared: bulkBytes, sent: 100, writes: 1, want: io.ErrUnexpectedEOF},
	} {
		body := io.MultiReader(iotest.OneByteReader(bytes.NewReader(data[:tc.sent])), iotest.ErrReader(io.ErrUnexpectedEOF))
		var to writeCounter
		_, err := copyInFrames(&to, io.LimitReader(body, int64(tc.declared)))
		if !errors.Is(err, tc.want) || to.writes != tc.writes || !bytes.Equal(to.got, data[:tc.sent]) {
			t.Errorf("%s: got %d bytes in %d writes and %v, want %d in %d and %v", name, len(to.got), to.writes, err, tc.sent, tc.writes, tc.want)
		}
	}
}
