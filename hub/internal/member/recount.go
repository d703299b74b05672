package member

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// figuresDelay gathers changes to counts and capacity, so that a busy member costs few writes.
	figuresDelay = 2 * time.Second
	// figuresSpacing lengthens that when many members wait, so that a busy fleet costs 20 writes a second.
	figuresSpacing = 50 * time.Millisecond
)

// recounts are the members that wait in the queue for their figures to be brought up to date.
type recounts struct {
	mu      sync.Mutex
	waiting sets.Set[string]
}

func (r *recounts) add(q queue, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = sets.New[string]()
	}
	if !r.waiting.Has(name) {
		q.AddAfter(request(name), max(figuresDelay, time.Duration(r.waiting.Insert(name).Len())*figuresSpacing))
	}
}

// begin must come before each pass reads anything, whatever brought that about: a queue may merge the
// waiting entry with an earlier one.
func (r *recounts) begin(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting.Delete(name)
}
