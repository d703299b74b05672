package assignment

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/storagepod"
	"github.com/berth-project/berth/agent/internal/uplink"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// StorageClusters stores StorageClusters as AssignedStorageClusters.
func StorageClusters(c cluster.Cluster) uplink.Store {
	return storage[member.AssignedStorageCluster, *member.AssignedStorageCluster, member.AssignedStorageClusterSpec, link.StorageClusterFacts]{
		cluster: c, kind: link.KindStorageCluster,
		spec: func(a *member.AssignedStorageCluster) *member.AssignedStorageClusterSpec { return &a.Spec },
		facts: func(a *member.AssignedStorageCluster) link.StorageClusterFacts {
			return link.StorageClusterFacts{Deleting: !a.DeletionTimestamp.IsZero(), Generation: a.Generation, Status: a.Status}
		},
	}
}

// StorageGateways stores StorageGateways as AssignedStorageGateways.
func StorageGateways(c cluster.Cluster) uplink.Store {
	return storage[member.AssignedStorageGateway, *member.AssignedStorageGateway, member.AssignedStorageGatewaySpec, link.StorageGatewayFacts]{
		cluster: c, kind: link.KindStorageGateway,
		spec: func(a *member.AssignedStorageGateway) *member.AssignedStorageGatewaySpec { return &a.Spec },
		facts: func(a *member.AssignedStorageGateway) link.StorageGatewayFacts {
			return link.StorageGatewayFacts{Deleting: !a.DeletionTimestamp.IsZero(), Generation: a.Generation, Status: a.Status}
		},
	}
}

type storageSpec interface {
	member.AssignedStorageClusterSpec | member.AssignedStorageGatewaySpec
}

type storage[T any, P interface {
	*T
	client.Object
}, Spec storageSpec, Facts link.ReportBody] struct {
	cluster cluster.Cluster
	kind    link.Kind
	spec    func(P) *Spec
	facts   func(P) Facts
}

func (s storage[T, P, Spec, Facts]) Watch(ctx context.Context, changed func(link.Key)) error {
	return uplink.Watch(ctx, s.cluster.GetCache(), P(new(T)), func(assigned P) { changed(keyOf(s.kind, assigned)) })
}

func (s storage[T, P, Spec, Facts]) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	assigned := P(new(T))
	if err := s.cluster.GetCache().Get(ctx, objectKey(key), assigned); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	stamped, _ := stampOf(assigned, key)
	return link.WithBody(stamped.report(key, checksum(*s.spec(assigned))), s.facts(assigned))
}

func (s storage[T, P, Spec, Facts]) Apply(ctx context.Context, item link.Item) error {
	assigned := P(new(T))
	err := s.cluster.GetClient().Get(ctx, objectKey(item.Key), assigned)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", item.Key, err)
	}
	return s.store(ctx, assigned, item)
}

// store creates the object if it has no name yet.
func (s storage[T, P, Spec, Facts]) store(ctx context.Context, assigned P, item link.Item) error {
	spec, err := link.Decode[Spec](item.Key, item.Body)
	if err != nil {
		return err
	}
	if held, _ := stampOf(assigned, item.Key); held.report(item.Key, checksum(*s.spec(assigned))).Revision == item.Revision {
		return nil
	}
	*s.spec(assigned) = spec
	if err := setStamp(assigned, item, checksum(spec)); err != nil {
		return err
	}
	if assigned.GetName() != "" {
		return s.cluster.GetClient().Update(ctx, assigned)
	}
	assigned.SetName(item.Name)
	assigned.SetFinalizers([]string{storagepod.Finalizer})
	return s.cluster.GetClient().Create(ctx, assigned)
}

// Remove stores the order's spec first, if it has one: that says whether to erase, and which nodes not to wait for.
func (s storage[T, P, Spec, Facts]) Remove(ctx context.Context, item link.Item) (bool, error) {
	assigned := P(new(T))
	if err := s.cluster.GetAPIReader().Get(ctx, objectKey(item.Key), assigned); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	if len(item.Body) > 0 {
		if err := s.store(ctx, assigned, item); err != nil {
			return false, client.IgnoreNotFound(err)
		}
	}
	if assigned.GetDeletionTimestamp() != nil {
		return false, nil
	}
	return false, client.IgnoreNotFound(s.cluster.GetClient().Delete(ctx, assigned, client.Preconditions{UID: new(assigned.GetUID())}))
}
