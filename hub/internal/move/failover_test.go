package move

import (
	"strings"
	"testing"
	"time"
)

func TestFailoverIsHeldBack(t *testing.T) {
	now := time.Unix(1e6, 0)
	ago := func(d time.Duration) time.Time { return now.Add(-d) }
	lost := ago(5 * time.Minute)
	for name, tc := range map[string]struct {
		since   time.Time
		unheard bool
		others  []Silence
		want    string
	}{
		"a two-second disconnect":            {ago(2 * time.Second), false, []Silence{{}}, "fails over after 2m"},
		"silent for exactly long enough":     {ago(2 * time.Minute), false, []Silence{{}}, ""},
		"a hub that has just started":        {lost, true, []Silence{{}}, "just started"},
		"a hub that started long ago":        {ago(10 * time.Minute), true, []Silence{{}}, ""},
		"two of three together":              {lost, false, []Silence{{Since: lost.Add(time.Second)}, {}}, "2 of 3 members"},
		"two of six together":                {lost, false, []Silence{{Since: lost}, {}, {}, {}, {}}, ""},
		"another was lost long before":       {lost, false, []Silence{{Since: ago(time.Hour)}, {}}, ""},
		"the others have only just returned": {lost, false, []Silence{{lost, ago(time.Second)}, {}}, "2 of 3 members"},
		"the others returned long ago":       {lost, false, []Silence{{lost, ago(3 * time.Minute)}, {}}, ""},
	} {
		got, again := Outage{Now: now, After: 2 * time.Minute, Since: tc.since, EverHeard: !tc.unheard, Others: tc.others}.Hold()
		if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) || (again > 0) != (got != "") {
			t.Errorf("%s: got %q and %s, want %q", name, got, again, tc.want)
		}
	}
}
