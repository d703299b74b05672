package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWritesAreAllButReadsAndLeases(t *testing.T) {
	got := writes{}
	err := got.addMetrics(`# TYPE apiserver_request_total counter
apiserver_request_total{code="201",resource="events",subresource="",verb="POST"} 1e+06
apiserver_request_total{code="409",resource="workspaces",subresource="status",verb="PATCH"} 3
apiserver_request_total{code="200",resource="workspaces",subresource="",verb="LIST"} 5
apiserver_request_total{code="200",resource="leases",subresource="",verb="PUT"} 7
authorization_attempts_total{result="allowed"} 90
authorization_attempts_total{result="no-opinion"} 2
`)
	want := writes{{"POST", "events", "201"}: 1e6, {"PATCH", "workspaces/status", "409"}: 3, {"ANY", "forbidden", "403"}: 2}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and\n%swant\n%s", err, got, want)
	}
	if err := got.addMetrics("renamed_total 1\n"); err == nil {
		t.Error("metrics without the counters passed for no writes")
	}
}

func TestOnlyEnforcedLimitsFailTheRun(t *testing.T) {
	for name, tc := range map[string]struct {
		measured figures
		row      string
		fails    bool
	}{
		"on the limit":    {figures{rowHubWrites: 6}, "| 29 | 6 | 6.00 | met |", false},
		"just over":       {figures{rowHubWrites: 6.001}, "| 29 | 6 | 6.00 | missed |", true},
		"never measured":  {figures{}, "| 29 | 6 | | not measured |", true},
		"a target missed": {figures{rowHubWrites: 5, rowMoveOverRestart: 4}, "| | 3 s | 4.00 s | missed |", false},
	} {
		t.Run(name, func(t *testing.T) {
			var table strings.Builder
			err := report(&table, slices.DeleteFunc(limits(), func(l limit) bool { return l.row != rowHubWrites && l.row != rowMoveOverRestart }), tc.measured)
			if (err != nil) != tc.fails || !strings.Contains(strings.Join(strings.Fields(table.String()), " "), tc.row) {
				t.Errorf("got %v and\n%swant the row %s", err, &table, tc.row)
			}
		})
	}
}

func TestOnlyRowsInWAreDividedByTheMeanW(t *testing.T) {
	got := figures{rowBurst: 30, rowClaimBound: 30}.inW(mean([]time.Duration{time.Millisecond, 2 * time.Millisecond}))
	if want := (figures{rowBurst: 20, rowClaimBound: 30}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
