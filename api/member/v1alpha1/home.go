package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// AnnotationErase with the value "true" on an AssignedWorkspace makes its deletion erase its managed
// home. The agent sets it on the hub's order; an admin may, to remove an orphan with its files.
const AnnotationErase = "member.berth.dev/erase"

// HomeClaim describes the claim that holds a persistent managed home.
//
// +kubebuilder:object:generate=false
type HomeClaim struct {
	Name string
	// Provided is true for an admin's claim, which Berth never creates, grows or deletes.
	Provided bool
	// StorageClassName is empty for the cluster's default class.
	StorageClassName string
	Size             resource.Quantity
}

// HomeClaimFor applies a member's defaults to the persistent storage of the workspace with this id.
// The claim that has held the home before, if there is one, is used whatever the defaults are now.
func HomeClaimFor(id string, storage *berth.WorkspaceStorage, defaults berth.MemberDefaults, heldBy string) HomeClaim {
	claim := HomeClaim{
		Name:             "berth-home-" + id,
		StorageClassName: string(cmp.Or(storage.StorageClassName, defaults.StorageClassName)),
		Size:             *cmp.Or(storage.Size, defaults.StorageSize, resource.NewQuantity(10<<30, resource.BinarySI)),
	}
	if storage.Type == berth.StorageCommon {
		if storage.StorageClassName != "" {
			defaults.CommonClaimName = ""
		}
		claim.Name = cmp.Or(heldBy, string(storage.CommonClaimName), string(defaults.CommonClaimName), berth.CommonClaimName)
		claim.Provided = claim.Name != berth.CommonClaimName
	}
	return claim
}

// HomeSidecarRequests returns the requests of each of Berth's own containers that works on a home, and of the image puller.
func HomeSidecarRequests() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
}
