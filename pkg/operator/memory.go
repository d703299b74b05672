package operator

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	heapCheckInterval = 5 * time.Second
	// A smaller heap is not worth the collections.
	largeHeap = 128 << 20
	// A process is at rest while it allocates less than this share of its live heap between two checks.
	restingShare = 0.125
	// restingGCPercent stands in for Go's 100, with which garbage at rest would double the memory.
	restingGCPercent = 12
)

// heapUse is in bytes. Allocated counts from the start of the process.
type heapUse struct{ live, allocated uint64 }

func readHeapUse() heapUse {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return heapUse{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
}

func (h heapUse) restsSince(before heapUse) bool {
	return h.live >= largeHeap && float64(h.allocated-before.allocated) < restingShare*float64(h.live)
}

// trimHeapAtRest keeps a large heap tight while there is little to do, and gives it room again for a burst.
func trimHeapAtRest(ctx context.Context) {
	checks := time.NewTicker(heapCheckInterval)
	defer checks.Stop()
	before, resting, usual := readHeapUse(), false, 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-checks.C:
		}
		now := readHeapUse()
		switch rests := now.restsSince(before); {
		case rests && !resting:
			usual = debug.SetGCPercent(restingGCPercent)
			debug.FreeOSMemory()
		case resting && !rests:
			debug.SetGCPercent(usual)
		}
		before, resting = now, now.restsSince(before)
	}
}
