package admission

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/stores"
)

// The sizes of a store's claims and of an iSCSI disk.
const (
	minStoreClaim    = 64 << 20
	minDisk, maxDisk = 1 << 20, 1 << 40
)

func (s *server) checkStorageCluster(ctx context.Context, c change[berth.StorageCluster], f *findings) error {
	if c.next == nil {
		return nil
	}
	spec, at := &c.next.Spec, field.NewPath("spec")
	f.refuse(checkLabels(spec.Placement.NodeSelector, at.Child("placement", "nodeSelector"))...)
	f.refuse(checkTolerations(spec.Placement.Tolerations, at.Child("placement", "tolerations"))...)
	checkStoreService(spec.LinkService, at.Child("linkService"), f)
	checkStoreClaim(spec.Metadata.Claim, at.Child("metadata"), f)
	if spec.Disks != nil {
		checkStoreClaim(spec.Disks.Claim, at.Child("disks"), f)
	}
	for i, node := range spec.Nodes {
		if node.Disks != nil {
			checkStoreClaim(node.Disks.Claim, at.Child("nodes").Index(i).Child("disks"), f)
		}
	}
	if !spec.ClaimsAllDevices() || c.old != nil && c.old.Spec.ClaimsAllDevices() {
		return nil
	}
	catalog, err := stores.ReadCatalog(ctx, s.live)
	if err != nil {
		return err
	}
	// However old it is, it is the last to ask.
	catalog.Clusters = slices.DeleteFunc(catalog.Clusters, func(other berth.StorageCluster) bool { return other.Name == c.next.Name })
	if err := catalog.CheckDevices(c.next.Name, spec); err != nil {
		f.refuse(field.Forbidden(at.Child("disks", "allDevices"), err.Error()))
	}
	return nil
}

func checkStoreClaim(claim *berth.StorageClaim, at *field.Path, f *findings) {
	if claim != nil && claim.Size.CmpInt64(minStoreClaim) < 0 {
		f.refuse(field.Invalid(at.Child("claim", "size"), claim.Size.String(), "must be at least 64Mi; give a unit, as in 100Gi"))
	}
}

func checkStoreService(service *berth.StorageService, at *field.Path, f *findings) {
	if service != nil {
		f.refuse(checkAnnotations(service.Annotations, at.Child("annotations"))...)
	}
}

func (s *server) checkStorageGateway(ctx context.Context, c change[berth.StorageGateway], f *findings) error {
	if c.next == nil {
		return nil
	}
	spec, at := &c.next.Spec, field.NewPath("spec")
	checkStoreService(spec.Service, at.Child("service"), f)
	if disk := spec.ISCSI; disk != nil {
		var before resource.Quantity
		if c.old != nil && c.old.Spec.ISCSI != nil {
			before = c.old.Spec.ISCSI.Size
		}
		if disk.Size.CmpInt64(minDisk) < 0 || disk.Size.CmpInt64(maxDisk) > 0 || disk.Size.Cmp(before) < 0 {
			f.refuse(field.Invalid(at.Child("iscsi", "size"), disk.Size.String(), "must be from 1Mi to 1Ti, and cannot shrink"))
		}
	}
	if spec.SiteLink == nil || c.old != nil { // its two ends cannot change
		return nil
	}
	catalog, err := stores.ReadCatalog(ctx, s.live)
	if err != nil {
		return err
	}
	if err := catalog.CheckLoop(c.next.Name, spec); err != nil {
		f.refuse(field.Forbidden(at.Child("siteLink", "remote"), err.Error()))
	}
	return nil
}
