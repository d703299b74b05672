package localpv

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	"github.com/berth-project/berth/agent/internal/uplink"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Room reports each node's room for new volumes. It changes only with reservations and with the
// daemons' rounded capacities. The cache must have been given to [Setup].
type Room struct{ Cache cache.Cache }

var _ uplink.Source = Room{}

// Watch implements [uplink.Source].
func (r Room) Watch(ctx context.Context, changed func(link.Key)) error {
	node := func(name string) { changed(link.Key{Kind: link.KindNodeStorage, Name: name}) }
	return errors.Join(
		uplink.Watch(ctx, r.Cache, &member.LocalNode{}, func(report *member.LocalNode) { node(report.Spec.Node) }),
		uplink.Watch(ctx, r.Cache, &member.LocalVolume{}, func(volume *member.LocalVolume) { node(volume.Spec.Node) }),
		uplink.Watch(ctx, r.Cache, &corev1.Node{}, func(n *corev1.Node) { node(n.Name) }),
		uplink.Watch(ctx, r.Cache, &member.AssignedLocalStorage{}, func(storage *member.AssignedLocalStorage) {
			var reports member.LocalNodeList
			_ = r.Cache.List(ctx, &reports, client.MatchingLabels{member.LabelLocalStorage: storage.Name}) // a synced cache does not fail
			for i := range reports.Items {
				node(reports.Items[i].Spec.Node)
			}
		}),
	)
}

// Report implements [uplink.Source].
func (r Room) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	node, err := find[corev1.Node](ctx, r.Cache, "", key.Name)
	if node == nil {
		return nil, err
	}
	site, err := cachedSite(ctx, r.Cache, node)
	if err != nil {
		return nil, err
	}
	var storages member.AssignedLocalStorageList
	if err := r.Cache.List(ctx, &storages, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing AssignedLocalStorages: %w", err)
	}
	free := map[string]int64{}
	for i := range storages.Items {
		if storage := &storages.Items[i]; site.Closed(storage) == (plan.Refusal{}) {
			free[storage.Spec.StorageClass.Name], _ = site.Room(storage.Name)
		}
	}
	if len(free) == 0 {
		return nil, nil //nolint:nilnil // No report is the interface's way to say so.
	}
	return link.WithBody(&link.Report{Key: key}, link.NodeStorageFacts{Free: free})
}
