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

// storeClass has no provisioner, like every class in Berth's own node image.
const storeClass = "berth-store"

// offerStoreVolume makes a volume for the claim in the hub's chart.
func (s *Stack) offerStoreVolume(ctx context.Context) error {
	if _, err := Docker(ctx, "exec", s.Node(Hub), "mkdir", "-p", StoreDir); err != nil {
		return err
	}
	c, err := s.Client(Hub)
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "berth-store"},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:       storeClass,
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: StoreDir}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{s.Node(Hub)}}},
			}}}},
		},
	}))
}
