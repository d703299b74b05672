package server

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
)

const (
	// maxFileBytes is twice restic's largest pack.
	maxFileBytes = 256 << 20
	maxLockBytes = 4 << 10
	// stallTimeout ends a transfer that makes no progress.
	stallTimeout = 2 * time.Minute
)

func (s *Server) receive(w http.ResponseWriter, r *http.Request, a access, k kind, digest string) error {
	if err := a.mayWrite(); err != nil {
		return err
	}
	size, limit := r.ContentLength, int64(maxFileBytes)
	if k == kindLocks {
		limit = maxLockBytes
	}
	if size < 1 || size > limit {
		return store.ErrInvalid.Errorf("a file in %s needs a Content-Length from 1 to %d, not %d", k, limit, size)
	}
	if k == kindLocks {
		if err := s.admitLock(r.Context(), a.id); err != nil {
			return err
		}
	} else if !a.pruning {
		a.uploaded.Store(true)
		defer s.uploading.Add(-size)
		if s.files.Free()-s.uploading.Add(size) < s.config.Reserve {
			// A client that is cut off while sending sees a broken connection, and not the cause.
			_, _ = io.Copy(io.Discard, paced(w, r.Body))
			return s.failure("storing a file", files.ErrFull)
		}
	}
	body := &checkedBody{body: paced(w, r.Body), left: size, sum: sha256.New(), digest: digest, allowed: a.mayWrite}
	err := s.files.Put(r.Context(), k.file(a.id, digest), body, size)
	if refusal := body.refusal.Load(); refusal != nil {
		return *refusal
	}
	return s.failure("storing a file", err)
}

// checkedBody withholds an upload's last bytes unless it matches its name and is still allowed, so that no backend
// ever has the whole of a bad file. Since a name fixes the content, writing over a file cannot change it.
type checkedBody struct {
	body    io.Reader
	left    int64
	sum     hash.Hash
	digest  string
	allowed func() error
	refusal atomic.Pointer[error]
}

func (c *checkedBody) Read(p []byte) (int, error) {
	if refusal := c.refusal.Load(); refusal != nil {
		return 0, *refusal
	}
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := c.body.Read(p[:min(int64(len(p)), c.left)])
	c.sum.Write(p[:n])
	switch c.left -= int64(n); {
	case c.left > 0 && errors.Is(err, io.EOF):
		err = store.ErrInvalid.Errorf("the upload ended %d bytes early", c.left)
	case c.left > 0 && err != nil:
		err = store.ErrUnavailable.Errorf("the upload broke off: %v", err)
	case c.left > 0:
	case hex.EncodeToString(c.sum.Sum(nil)) != c.digest:
		err = store.ErrInvalid.Errorf("the upload's SHA-256 is not its name %s: it was damaged on the way", c.digest)
	default:
		err = c.allowed()
	}
	if err != nil {
		c.refusal.Store(new(err))
		return 0, err
	}
	return n, nil
}

// pacedBody and pacedWriter fail once the client stalls, so that it cannot keep a repository busy for ever.
type pacedBody struct {
	io.ReadCloser
	control *http.ResponseController
}

func paced(w http.ResponseWriter, body io.ReadCloser) io.ReadCloser {
	return pacedBody{ReadCloser: body, control: http.NewResponseController(w)}
}

func (b pacedBody) Read(p []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout)) // not every ResponseWriter has deadlines
	return b.ReadCloser.Read(p)
}

type pacedWriter struct{ w http.ResponseWriter }

func (w pacedWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.w).SetWriteDeadline(time.Now().Add(stallTimeout)) // as above
	return w.w.Write(p)
}
