package console

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
)

// What one user may ask for, in the console and the CLI together.
const (
	requestsPerSecond = 20
	requestBurst      = 200
)

// limits has a bucket for each user who was here lately.
type limits struct {
	mu      sync.Mutex
	buckets *cache.Expiring
}

func newLimits() *limits { return &limits{buckets: cache.NewExpiring()} }

func (l *limits) admit(user string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, _ := l.buckets.Get(user)
	bucket, known := found.(*rate.Limiter)
	if !known {
		bucket = rate.NewLimiter(requestsPerSecond, requestBurst)
	}
	l.buckets.Set(user, bucket, requestBurst/requestsPerSecond*time.Second) // by when it is full again
	if !bucket.Allow() {
		return refuse(http.StatusTooManyRequests, "You may make %d requests a second. Wait a moment, and try again.", requestsPerSecond)
	}
	return nil
}
