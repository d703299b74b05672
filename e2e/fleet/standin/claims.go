package standin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-helpers/storage/volume"
)

// storage is the view of claims and volumes that the scheduler and the binder share.
type storage struct {
	client  kubernetes.Interface
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
}

func newStorage(r *runner) *storage {
	return &storage{
		client:  r.client,
		claims:  r.informers.Core().V1().PersistentVolumeClaims().Lister(),
		volumes: r.informers.Core().V1().PersistentVolumes().Lister(),
		classes: r.informers.Storage().V1().StorageClasses().Lister(),
	}
}

// podClaims is what a pod's claims ask of its node.
type podClaims struct {
	// obstacle, if set, keeps the pod off every node.
	obstacle   string
	bound      []*corev1.PersistentVolume
	unbound    []delayedClaim
	candidates []*corev1.PersistentVolume
}

// delayedClaim waits for its first consumer.
type delayedClaim struct {
	*corev1.PersistentVolumeClaim
	provisionable bool
}

// delayingClass returns the claim's class if that waits for a first consumer, and otherwise nil.
func (s *storage) delayingClass(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	class, err := s.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil || class.VolumeBindingMode == nil || *class.VolumeBindingMode != storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}
	return class
}

func (s *storage) claimsOf(pod *corev1.Pod) (claims podClaims, err error) {
	for _, name := range claimNames(pod) {
		if obstacle := s.addClaim(&claims, pod.Namespace, name); obstacle != "" {
			return podClaims{obstacle: obstacle}, nil
		}
	}
	if len(claims.unbound) > 0 {
		claims.candidates, err = s.volumes.List(labels.Everything())
	}
	return claims, err
}

func (s *storage) addClaim(claims *podClaims, namespace, name string) (obstacle string) {
	claim, err := s.claims.PersistentVolumeClaims(namespace).Get(name)
	if err != nil {
		return fmt.Sprintf("persistentvolumeclaim %q not found", name)
	}
	switch class := s.delayingClass(claim); {
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
	case claim.Status.Phase == corev1.ClaimBound || claim.Status.Phase == corev1.ClaimLost:
		pv, err := s.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, claim.Spec.VolumeName)
		}
		claims.bound = append(claims.bound, pv)
	case class != nil:
		claims.unbound = append(claims.unbound, delayedClaim{claim, class.Provisioner != volume.NotSupportedProvisioner})
	default:
		return "pod has unbound immediate PersistentVolumeClaims"
	}
	return ""
}

// reject says why the claims rule a node out, or returns "".
func (c podClaims) reject(node *corev1.Node) string {
	for _, pv := range c.bound {
		if volume.CheckNodeAffinity(pv, node.Labels) != nil {
			return "node(s) didn't match PersistentVolume's node affinity"
		}
	}
	for i, pv := range c.match(node) {
		claim := c.unbound[i]
		selected := claim.Annotations[volume.AnnSelectedNode]
		if pv == nil && !claim.provisionable || selected != "" && selected != node.Name {
			return "node(s) didn't find available persistent volumes to bind"
		}
	}
	return ""
}

// match returns, for each unbound claim, a volume of its own on the node, or nil.
func (c podClaims) match(node *corev1.Node) []*corev1.PersistentVolume {
	matches := make([]*corev1.PersistentVolume, len(c.unbound))
	taken := map[string]*corev1.PersistentVolume{}
	for i, claim := range c.unbound {
		if pv, err := volume.FindMatchingVolume(claim.PersistentVolumeClaim, c.candidates, node, taken, true, true); err == nil && pv != nil {
			matches[i], taken[pv.Name] = pv, pv
		}
	}
	return matches
}

// steer reserves a volume on the node for each unbound claim, or names the node to its provisioner.
func (s *storage) steer(ctx context.Context, claims podClaims, node *corev1.Node) error {
	for i, pv := range claims.match(node) {
		var err error
		switch claim := claims.unbound[i].DeepCopy(); {
		case pv != nil:
			_, err = s.reserve(ctx, pv, claim)
		case claim.Annotations[volume.AnnSelectedNode] == "":
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node.Name)
			_, err = s.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reserve points the volume at the claim.
func (s *storage) reserve(ctx context.Context, pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	reserved, changed, err := volume.GetBindVolumeToClaim(pv, claim)
	if err != nil || !changed {
		return reserved, err
	}
	return s.client.CoreV1().PersistentVolumes().Update(ctx, reserved, metav1.UpdateOptions{})
}
