package operator

import "testing"

func TestOnlyALargeAndQuietHeapRests(t *testing.T) {
	const mib = 1 << 20
	before := heapUse{allocated: 5000 * mib}
	for name, tc := range map[string]struct {
		now  heapUse
		want bool
	}{
		"large and quiet": {heapUse{400 * mib, 5020 * mib}, true},
		"large and busy":  {heapUse{400 * mib, 5200 * mib}, false},
		"small":           {heapUse{40 * mib, 5000 * mib}, false},
	} {
		if got := tc.now.restsSince(before); got != tc.want {
			t.Errorf("%s: rests = %t, want %t", name, got, tc.want)
		}
	}
}
