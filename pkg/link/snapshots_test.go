package link

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

func TestStatusListsRescuesBeforeOldSnapshots(t *testing.T) {
	record := &store.Record{Head: "149"}
	for i := range 150 {
		record.Snapshots = append(record.Snapshots, store.Snapshot{ID: store.SnapshotID(fmt.Sprint(i))})
	}
	record.Snapshots[3].Reason = store.ReasonRescue
	got := Snapshots(record)
	if diff := cmp.Diff([]berth.SnapshotID{"149", "149", "51", "3"}, []berth.SnapshotID{got.Head.ID, got.Items[0].ID, got.Items[98].ID, got.Items[99].ID}); diff != "" {
		t.Error(diff)
	}
}
