package node

import "testing"

func TestSteady(t *testing.T) {
	const gib, total = 1 << 30, 256 << 30 // in steps of a gibibyte
	for name, tc := range map[string]struct{ capacity, reported, want int64 }{
		"a first report is rounded down":         {100*gib + gib*3/4, 0, 100 * gib},
		"it keeps clear of a step's edge":        {100*gib + 1, 0, 99 * gib},
		"a little more room is not news":         {102*gib - 1, 100 * gib, 100 * gib},
		"two steps more is":                      {102 * gib, 100 * gib, 101 * gib},
		"a byte less than was promised is, also": {100*gib - 1, 100 * gib, 99 * gib},
		"a full disk has nothing":                {1, 100 * gib, 0},
	} {
		if got := steady(tc.capacity, tc.reported, total); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}
