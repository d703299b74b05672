package link

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

// Snapshots describes what a record lists, in the same way whether the hub or a member keeps it.
func Snapshots(record *store.Record) berth.SnapshotsStatus {
	var status berth.SnapshotsStatus
	surplus := len(record.Snapshots) - berth.MaxListedSnapshots
	for _, s := range record.Snapshots {
		item := berth.Snapshot{
			ID: berth.SnapshotID(s.ID), Time: metav1.NewTime(s.Time.Truncate(time.Second)),
			Size: *resource.NewQuantity(s.Size, resource.BinarySI), Reason: string(s.Reason), Cluster: s.Member,
		}
		if s.ID == record.Head {
			status.Head = &item
		} else if surplus > 0 && s.Reason != store.ReasonRescue {
			surplus--
			continue
		}
		status.Items = append(status.Items, item)
	}
	slices.Reverse(status.Items)
	status.Items = status.Items[:min(len(status.Items), berth.MaxListedSnapshots)]
	return status
}
