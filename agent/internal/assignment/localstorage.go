package assignment

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/localpv"
	"github.com/berth-project/berth/agent/internal/uplink"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// LocalStorages stores LocalStorages as AssignedLocalStorages.
type LocalStorages struct{ Cluster cluster.Cluster }

var _ uplink.Store = LocalStorages{}

// Watch implements [uplink.Source].
func (l LocalStorages) Watch(ctx context.Context, changed func(link.Key)) error {
	return uplink.Watch(ctx, l.Cluster.GetCache(), &member.AssignedLocalStorage{}, func(assigned *member.AssignedLocalStorage) {
		changed(keyOf(link.KindLocalStorage, assigned))
	})
}

// Report implements [uplink.Source].
func (l LocalStorages) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	var assigned member.AssignedLocalStorage
	if err := l.Cluster.GetCache().Get(ctx, objectKey(key), &assigned); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	stamped, _ := stampOf(&assigned, key)
	return link.WithBody(stamped.report(key, checksum(&assigned.Spec)), link.LocalStorageFacts{
		Class:      assigned.Spec.StorageClass,
		Deleting:   !assigned.DeletionTimestamp.IsZero(),
		Generation: assigned.Generation,
		Status:     assigned.Status,
	})
}

// Apply implements [uplink.Store]. One that is being deleted is updated too, since its daemons may
// need a new mirror or toleration to finish.
func (l LocalStorages) Apply(ctx context.Context, item link.Item) error {
	spec, err := link.Decode[member.AssignedLocalStorageSpec](item.Key, item.Body)
	if err != nil {
		return err
	}
	assigned := &member.AssignedLocalStorage{ObjectMeta: metav1.ObjectMeta{Name: item.Name}}
	err = l.Cluster.GetClient().Get(ctx, objectKey(item.Key), assigned)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", item.Key, err)
	}
	exists := err == nil
	if held, _ := stampOf(assigned, item.Key); exists && held.report(item.Key, checksum(&assigned.Spec)).Revision == item.Revision {
		return nil
	}
	if exists && !slices.Equal(assigned.Spec.LocalPath, spec.LocalPath) {
		return fmt.Errorf("the member has an earlier %s with other paths; delete its AssignedLocalStorage there", item.Key)
	}
	assigned.Spec = spec
	if err := setStamp(assigned, item, checksum(&assigned.Spec)); err != nil {
		return err
	}
	if exists {
		return l.Cluster.GetClient().Update(ctx, assigned)
	}
	assigned.Finalizers = []string{localpv.Finalizer}
	return l.Cluster.GetClient().Create(ctx, assigned)
}

// Remove implements [uplink.Store]. The storage's finalizer holds it while any of its volumes is bound.
func (l LocalStorages) Remove(ctx context.Context, item link.Item) (bool, error) {
	var assigned member.AssignedLocalStorage
	if err := l.Cluster.GetAPIReader().Get(ctx, objectKey(item.Key), &assigned); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	if !assigned.DeletionTimestamp.IsZero() {
		return false, nil
	}
	return false, client.IgnoreNotFound(l.Cluster.GetClient().Delete(ctx, &assigned, client.Preconditions{UID: &assigned.UID}))
}
