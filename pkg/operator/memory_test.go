package operator

import "testing"

func TestALargeHeapGrowsByWhatWasLatelyAllocated(t *testing.T) {
	const mib = 1 << 20
	before := heapUse{allocated: 5000 * mib}
	for name, tc := range map[string]struct {
		now         heapUse
		usual, want int
	}{
		"at rest":          {heapUse{400 * mib, 5020 * mib}, 100, 12},
		"at work":          {heapUse{400 * mib, 5200 * mib}, 100, 50},
		"in a rush":        {heapUse{400 * mib, 6000 * mib}, 100, 100},
		"small":            {heapUse{40 * mib, 5000 * mib}, 100, 100},
		"with a low GOGC":  {heapUse{400 * mib, 5020 * mib}, 5, 5},
		"with GOGC at off": {heapUse{400 * mib, 5020 * mib}, -1, -1},
	} {
		if got := tc.now.gcPercent(before, tc.usual); got != tc.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, tc.want)
		}
	}
}
