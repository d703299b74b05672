package inventory

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/uplink"
	"github.com/berth-project/berth/pkg/link"
)

// StorageClasses reports the name of each StorageClass, so that the hub places a new volume where it can be made.
type StorageClasses struct{ Cache cache.Cache }

var _ uplink.Source = StorageClasses{}

// Watch implements [uplink.Source].
func (s StorageClasses) Watch(ctx context.Context, changed func(link.Key)) error {
	return uplink.Watch(ctx, s.Cache, &storagev1.StorageClass{}, func(class *storagev1.StorageClass) {
		changed(link.Key{Kind: link.KindStorageClass, Name: class.Name})
	})
}

// Report implements [uplink.Source].
func (s StorageClasses) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	if err := s.Cache.Get(ctx, client.ObjectKey{Name: key.Name}, &storagev1.StorageClass{}); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &link.Report{Key: key}, nil
}
