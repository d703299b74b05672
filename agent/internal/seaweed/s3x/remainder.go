package s3x

import (
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

// remainder reads what an object has beyond as many bytes as were written to the remainder first.
type remainder struct {
	gateway *gateway
	request *http.Request
	name    string
	size    int64

	// mu is needed since a transport may read a body after its request has failed.
	mu      sync.Mutex
	skipped int64
	body    io.ReadCloser
}

func (r *remainder) Write(p []byte) (int, error) {
	r.skipped += int64(len(p))
	return len(p), nil
}

func (r *remainder) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.skipped >= r.size {
		return 0, io.EOF
	}
	if r.body == nil {
		//nolint:bodyclose // Close does.
		response, err := r.gateway.Client.Do(r.request.Context(), seaweed.Call{
			Method: http.MethodGet, Server: r.gateway.Filer, Path: r.name, Header: http.Header{"Range": {fmt.Sprintf("bytes=%d-", r.skipped)}},
		})
		if err != nil {
			return 0, err
		}
		if r.body = response.Body; response.StatusCode != http.StatusPartialContent {
			return 0, fmt.Errorf("reading the rest of the object: %s", response.Status)
		}
	}
	return r.body.Read(p)
}

func (r *remainder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body == nil {
		return nil
	}
	return r.body.Close()
}
