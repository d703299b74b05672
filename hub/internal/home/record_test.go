package home

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/store"
)

func TestRestoredHubFollowsTheRecord(t *testing.T) {
	east, west := store.Holder{Member: "east", Epoch: 1}, store.Holder{Member: "west", Epoch: 2}
	backup := move.State{Placements: []berth.Placement{{Cluster: "east", Epoch: 1, Role: berth.PlacementActive}}}
	for name, tc := range map[string]struct {
		record store.Record
		want   []berth.Placement
	}{
		"nothing has happened since": {store.Record{Active: east, LastEpoch: 1}, nil},
		"a move failed long ago":     {store.Record{Active: east, LastEpoch: 2}, nil},
		"a move was copying": {store.Record{Active: east, Incoming: west, LastEpoch: 2}, []berth.Placement{
			{Cluster: "east", Epoch: 1, Role: berth.PlacementActive}, {Cluster: "west", Epoch: 2, Role: berth.PlacementRetired},
		}},
		"a move had switched": {store.Record{Active: west, Retired: []store.Holder{east}, LastEpoch: 2}, []berth.Placement{
			{Cluster: "west", Epoch: 2, Role: berth.PlacementActive, Arriving: true}, {Cluster: "east", Epoch: 1, Role: berth.PlacementRetired},
		}},
	} {
		var got move.State
		if Ahead(&tc.record, backup) {
			if got = Recover(&tc.record, metav1.Now()); Ahead(&tc.record, got) {
				t.Errorf("%s: the record is still ahead of %+v", name, got)
			}
		}
		if diff := cmp.Diff(tc.want, got.Placements); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestRestoreIsAskedForOnce(t *testing.T) {
	ws := &berth.Workspace{Status: berth.WorkspaceStatus{ID: "id", Placements: []berth.Placement{{Cluster: "east", Epoch: 2, Role: berth.PlacementActive}}}}
	record, asked := &store.Record{Active: store.Holder{Member: "east", Epoch: 1}, LastEpoch: 1}, Asked{Restore: store.Restore{Snapshot: "a"}}
	if follow(record, ws, asked); record.Restore != asked.Restore {
		t.Fatalf("the new epoch came with %+v", record.Restore)
	}
	record.Restore = store.Restore{} // the member has done it
	if follow(record, ws, asked); record.Restore != (store.Restore{}) {
		t.Errorf("it was asked for again: %+v", record.Restore)
	}
	record.Restore = asked.Restore
	if follow(record, ws, Asked{}); record.Restore != (store.Restore{}) {
		t.Errorf("it outlived its operation: %+v", record.Restore)
	}
}
