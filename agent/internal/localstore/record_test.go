package localstore

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

func TestFollow(t *testing.T) {
	first, second := store.Holder{Member: holderName, Epoch: 1}, store.Holder{Member: holderName, Epoch: 2}
	asked, pending := member.HomeRestore{Snapshot: "a", Path: "notes"}, store.Restore{Snapshot: "a", Path: "notes"}
	answer := store.Answer{Request: "please", Snapshot: "b"}
	for name, tc := range map[string]struct {
		before, want store.Record
		wanted       member.HomeCopy
		settled      bool
	}{
		"a restore comes with its epoch": {
			before: store.Record{Active: first}, wanted: member.HomeCopy{Epoch: 2, Restore: asked},
			want: store.Record{Active: second, Retired: []store.Holder{first}, Restore: pending},
		},
		"one that is done is not asked again": {
			before: store.Record{Active: second}, wanted: member.HomeCopy{Epoch: 2, Restore: asked}, want: store.Record{Active: second},
		},
		"one that is cancelled ends": {
			before: store.Record{Active: second, Restore: pending}, wanted: member.HomeCopy{Epoch: 2}, want: store.Record{Active: second},
		},
		"a request is asked once": {
			before: store.Record{Active: first, Answer: answer}, wanted: member.HomeCopy{Epoch: 1, Request: "please"},
			want: store.Record{Active: first, Answer: answer},
		},
		"head answers for a settled home": {
			before: store.Record{Active: first, Head: "b", Request: "please"}, wanted: member.HomeCopy{Epoch: 1, Request: "please"}, settled: true,
			want: store.Record{Active: first, Head: "b", Answer: answer},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tc.wanted.Role = berth.PlacementActive
			follow(&tc.before, &tc.wanted, tc.settled)
			if diff := cmp.Diff(tc.want, tc.before); diff != "" {
				t.Errorf("the record (-want +got):\n%s", diff)
			}
		})
	}
}
