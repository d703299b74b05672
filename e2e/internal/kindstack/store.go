package kindstack

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StoreDir is the volume of the hub's snapshot store, on the hub's node.
const StoreDir = "/var/lib/berth-store"

// StoreClass has no provisioner, like every class in Berth's own node image.
const StoreClass = "berth-store"

// OfferStoreVolume makes a volume on a node for the claim in the hub's chart.
func OfferStoreVolume(ctx context.Context, c client.Client, node string) error {
	if _, err := Docker(ctx, "exec", node, "mkdir", "-p", StoreDir); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "berth-store"},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:       StoreClass,
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: StoreDir}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		},
	}))
}
