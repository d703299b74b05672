package use

import (
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRequest(t *testing.T) {
	script := http.Header{"Sec-Fetch-Mode": {"cors"}}
	for name, tc := range map[string]struct {
		method, target string
		header         http.Header
		want           bool
	}{
		"a tab polls":            {http.MethodGet, "/api/kernels", script, false},
		"a file is saved":        {http.MethodPut, "/api/contents/a.ipynb", script, true},
		"a person opens a page":  {http.MethodGet, "/lab", http.Header{"Sec-Fetch-Mode": {"navigate"}, "Sec-Fetch-User": {"?1"}}, true},
		"a page reloads itself":  {http.MethodGet, "/lab", http.Header{"Sec-Fetch-Mode": {"navigate"}}, false},
		"a program calls":        {http.MethodGet, "/api/kernels", http.Header{}, true},
		"a WebSocket reconnects": {http.MethodGet, "/channels", http.Header{"Upgrade": {"websocket"}}, false},
		"a preflight":            {http.MethodOptions, "/", script, false},
		"RStudio polls":          {http.MethodPost, "/events/get_events", script, false},
		"Socket.IO polls":        {http.MethodPost, "/socket.io/?transport=polling", script, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := httptest.NewRequestWithContext(t.Context(), tc.method, tc.target, nil)
			r.Header = tc.header
			if got := Request(r); got != tc.want {
				t.Errorf("Request() = %t, want %t", got, tc.want)
			}
		})
	}
}

const text, pong = 0x81, 0x8a

func frame(opcode byte, size int) []byte {
	header := []byte{opcode, maskBit | byte(size)}
	if size > 0xffff {
		header = binary.BigEndian.AppendUint64([]byte{opcode, maskBit | length64}, uint64(size))
	} else if size >= length16 {
		header = binary.BigEndian.AppendUint16([]byte{opcode, maskBit | length16}, uint16(size))
	}
	const maskBytes = 4
	return append(header, make([]byte, maskBytes+size)...)
}

func TestSocket(t *testing.T) {
	for name, tc := range map[string]struct {
		opcode byte
		sizes  []int
		gap    time.Duration
		want   int
	}{
		"pongs":                      {pong, slices.Repeat([]int{4}, 20), 100 * time.Millisecond, 0},
		"small keep-alives":          {text, slices.Repeat([]int{13}, 20), 5 * time.Second, 0},
		"a burst of small frames":    {text, slices.Repeat([]int{13}, 20), time.Millisecond, 0},
		"a large poll counts once":   {text, slices.Repeat([]int{400}, 20), time.Minute, 1},
		"a greeting on connecting":   {text, []int{300, 400}, time.Second, 0},
		"four keystrokes":            {text, []int{9, 9, 9, 9}, 200 * time.Millisecond, 0},
		"five keystrokes":            {text, []int{9, 9, 9, 9, 9}, 200 * time.Millisecond, 1},
		"cells in each size's width": {text, []int{0, 125, 126, 255, 256, 65535, 65536, 300}, time.Minute, 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, cut := range []int{1, 3, 1 << 20} {
					got := 0
					socket := NewSocket(func() { got++ })
					for _, size := range tc.sizes {
						time.Sleep(tc.gap)
						for part := range slices.Chunk(frame(tc.opcode, size), cut) {
							_, _ = socket.Write(part)
						}
					}
					if got != tc.want {
						t.Errorf("in parts of %d bytes: %d uses, want %d", cut, got, tc.want)
					}
				}
			})
		})
	}
}
