package operator

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A smaller heap is not worth more collections than usual.
	largeHeap = 128 << 20
	// A large heap may grow by what the process has allocated in so many seconds.
	secondsOfRoom = 5
	// restingGCPercent is the least growth, for a process with nothing to do.
	restingGCPercent = 12
)

// heapUse is in bytes. Allocated counts from the start of the process.
type heapUse struct{ live, allocated uint64 }

func readHeapUse() (use heapUse, gcPercent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	return heapUse{samples[0].Value.Uint64(), samples[1].Value.Uint64()}, int(samples[2].Value.Uint64()) // GOGC=off is -1
}

// gcPercent is never above the usual.
func (h heapUse) gcPercent(before heapUse, usual int) int {
	if h.live < largeHeap {
		return usual
	}
	return min(usual, max(restingGCPercent, int(100*float64(h.allocated-before.allocated)/float64(h.live))))
}

// paceCollections collects a large heap every few seconds, unless Go would do so sooner. Left to double
// between collections, it would keep much of that size for good, since Go cannot move what survives.
func paceCollections(ctx context.Context) {
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	var history [secondsOfRoom]heapUse
	_, usual := readHeapUse()
	for second, swollen := 0, false; ; second++ {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		now, current := readHeapUse()
		oldest := &history[second%len(history)]
		percent := now.gcPercent(*oldest, usual)
		if *oldest = now; percent != current {
			debug.SetGCPercent(percent)
		}
		if swollen = swollen || percent >= 2*restingGCPercent; swollen && percent == restingGCPercent {
			swollen = false
			debug.FreeOSMemory()
		}
	}
}
