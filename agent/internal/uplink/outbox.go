package uplink

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-project/berth/pkg/link"
)

// pageBytes is where a Sync is cut. It keeps acknowledgements prompt on a slow link.
const pageBytes = 128 << 10

// outbox remembers which objects have changed, not how: a report is read when it is sent, so a burst
// of changes to one object costs one report, and a later report is never the older one.
type outbox struct {
	kinds map[link.Kind]Source
	log   logr.Logger
	// ready is signalled when something has changed.
	ready chan struct{}

	mu      sync.Mutex
	changed sets.Set[link.Key]

	// sent and digest describe what the session has told the hub. Only the session touches them.
	sent   map[link.Key]link.Digest
	digest link.Digest
}

func newOutbox(kinds map[link.Kind]Source, log logr.Logger) *outbox {
	return &outbox{
		kinds:   kinds,
		log:     log,
		ready:   make(chan struct{}, 1),
		changed: sets.New[link.Key](),
		sent:    map[link.Key]link.Digest{},
	}
}

func (o *outbox) markChanged(key link.Key) {
	o.mu.Lock()
	o.changed.Insert(key)
	o.mu.Unlock()
	signal(o.ready)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// rewind makes everything be reported again, for a new session.
func (o *outbox) rewind() {
	for key := range o.sent {
		o.markChanged(key)
	}
	clear(o.sent)
	o.digest = 0
}

// next takes the next page of changes. It has a digest if it took all that were waiting.
func (o *outbox) next(ctx context.Context) (page link.Sync, size int, err error) {
	// Changes that come in meanwhile wait for the next page, so a busy member still ends its resync.
	o.mu.Lock()
	waiting := o.changed
	o.changed = sets.New[link.Key]()
	o.mu.Unlock()
	for key := range waiting {
		if size >= pageBytes || err != nil {
			o.markChanged(key)
			continue
		}
		var added int
		if added, err = o.add(ctx, &page, key); err != nil {
			o.markChanged(key)
		}
		size += added
	}
	if size < pageBytes {
		page.Digest = new(o.digest)
	}
	return page, size, err
}

func (o *outbox) add(ctx context.Context, page *link.Sync, key link.Key) (size int, err error) {
	report, err := o.kinds[key.Kind].Report(ctx, key)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", key, err)
	}
	previous, known := o.sent[key]
	if report == nil {
		if !known {
			return 0, nil
		}
		o.digest ^= previous
		delete(o.sent, key)
		page.Gone = append(page.Gone, key)
		return (&link.Report{Key: key}).Size(), nil
	}
	if err := report.Validate(); err != nil {
		// The hub still learns that the object exists, and says that it cannot be read.
		o.log.Error(err, "Sending a report without its body")
		report.Body, report.Uses = nil, nil
	}
	digest := report.Digest()
	if known && digest == previous {
		return 0, nil
	}
	o.digest ^= previous ^ digest
	o.sent[key] = digest
	page.Reports = append(page.Reports, *report)
	return report.Size(), nil
}
