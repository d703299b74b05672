package tunnel

import (
	"io"
	"net/http"
	"sync"
)

// cork gathers the writes of one WebSocket message. A client masks and writes 4 KiB at a time, and
// each piece would otherwise cost a TLS record and a system call.
type cork struct {
	io.ReadWriteCloser

	mu     sync.Mutex
	corked bool
	held   []byte
}

// gather passes on what write writes in one piece. A nil cork only calls it.
func (c *cork) gather(write func() error) error {
	if c == nil {
		return write()
	}
	c.mu.Lock()
	c.corked = true
	c.mu.Unlock()
	err := write()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		_, err = c.ReadWriteCloser.Write(c.held)
	}
	c.corked, c.held = false, c.held[:0]
	return err
}

func (c *cork) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.corked {
		return c.ReadWriteCloser.Write(p)
	}
	c.held = append(c.held, p...)
	return len(p), nil
}

// corkingTransport puts its cork on the one connection that it upgrades.
type corkingTransport struct {
	http.RoundTripper

	cork *cork
}

func (t corkingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if upgraded, ok := response.Body.(io.ReadWriteCloser); ok {
		t.cork.ReadWriteCloser, response.Body = upgraded, t.cork
	}
	return response, nil
}
