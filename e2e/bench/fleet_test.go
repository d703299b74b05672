package main

import (
	"math"
	"testing"
	"time"
)

func TestQuantileIsItsBucketsUpperBound(t *testing.T) {
	h := parseSeries(`# TYPE took histogram
took_bucket{le="0.001"} 50
took_bucket{le="0.01"} 98
took_bucket{le="0.1"} 99
took_bucket{le="+Inf"} 100
took_count 100
`).histogram("took")
	for quantile, want := range map[float64]time.Duration{0.5: time.Millisecond, 0.51: 10 * time.Millisecond, 0.99: 100 * time.Millisecond, 1: math.MaxInt64} {
		if got := h.bound(quantile); got != want {
			t.Errorf("the quantile %g is at most %s, want %s", quantile, got, want)
		}
	}
}
