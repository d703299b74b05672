package gateway

import (
	"fmt"
	"net/http"
	"sync"
)

// maxInFlight bounds the buffers that one user can pin with requests whose answers are never read.
const maxInFlight = 256

// inFlight counts each user's unfinished requests. The zero value is ready.
type inFlight struct {
	mu     sync.Mutex
	byUser map[string]int
}

// enter counts a request until leave is first called.
func (f *inFlight) enter(user string) (leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byUser[user] >= maxInFlight {
		return nil, problem{code: http.StatusTooManyRequests, message: fmt.Sprintf(
			"user %q has %d unfinished requests, which is the limit; end some", user, maxInFlight)}
	}
	if f.byUser == nil {
		f.byUser = map[string]int{}
	}
	f.byUser[user]++
	return sync.OnceFunc(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.byUser[user]--; f.byUser[user] == 0 {
			delete(f.byUser, user)
		}
	}), nil
}
