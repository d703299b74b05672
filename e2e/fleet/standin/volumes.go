package standin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
)

// Volumes binds claims to existing PersistentVolumes; under WaitForFirstConsumer, to the one that
// [Scheduler] or a provisioner reserved. It marks a volume Released when its claim goes and a claim
// Lost when its volume goes, and lifts the protection finalizers from what is no longer in use. It
// neither provisions nor reclaims.
type Volumes struct{}

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
	byClaim          = "claim"
)

type binder struct {
	*storage
	pods cache.SharedIndexInformer
	// reserved has the volume reserved for each claim, so that a retry on a stale cache cannot reserve
	// a second. Only the one claim worker uses it.
	reserved map[types.UID]string
}

func (Volumes) install(ctx context.Context, r *runner) error {
	core := r.informers.Core().V1()
	b := &binder{storage: newStorage(r), pods: core.Pods().Informer(), reserved: map[types.UID]string{}}
	claims := serve(ctx, r, 1, b.reconcileClaim)
	volumes := serve(ctx, r, workers, b.reconcileVolume)
	claimsInformer := core.PersistentVolumeClaims().Informer()
	return errors.Join(
		addIndex(b.pods, byClaim, func(pod *corev1.Pod) []string {
			keys := claimNames(pod)
			for i, name := range keys {
				keys[i] = pod.Namespace + "/" + name
			}
			return keys
		}),
		watch(r, b.pods, func(pod *corev1.Pod, _ bool) {
			for _, name := range claimNames(pod) {
				claims.Add(cache.NewObjectName(pod.Namespace, name))
			}
		}),
		watch(r, claimsInformer, func(claim *corev1.PersistentVolumeClaim, _ bool) {
			claims.Add(cache.MetaObjectToName(claim))
			if claim.Spec.VolumeName != "" {
				volumes.Add(claim.Spec.VolumeName)
			}
		}),
		watch(r, core.PersistentVolumes().Informer(), func(pv *corev1.PersistentVolume, _ bool) {
			volumes.Add(pv.Name)
			if ref := pv.Spec.ClaimRef; ref != nil {
				claims.Add(cache.NewObjectName(ref.Namespace, ref.Name))
				return
			}
			for _, obj := range claimsInformer.GetStore().List() {
				if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok && claim.Status.Phase == corev1.ClaimPending {
					claims.Add(cache.MetaObjectToName(claim))
				}
			}
		}),
	)
}

func (b *binder) reconcileClaim(ctx context.Context, key cache.ObjectName) error {
	claim, err := b.claims.PersistentVolumeClaims(key.Namespace).Get(key.Name)
	if err != nil {
		return err
	}
	api := b.client.CoreV1().PersistentVolumeClaims(key.Namespace)
	switch claim = claim.DeepCopy(); {
	case claim.DeletionTimestamp != nil:
		var users []*corev1.Pod
		users, err = indexed[*corev1.Pod](b.pods, byClaim, key.String())
		inUse := slices.ContainsFunc(users, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		if err == nil && !inUse && removeFinalizer(claim, claimProtection) {
			_, err = api.Update(ctx, claim, metav1.UpdateOptions{})
		}
	case claim.Status.Phase != corev1.ClaimBound:
		err = b.bind(ctx, claim)
	case b.volumeIsGone(ctx, claim.Spec.VolumeName):
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimLost}
		_, err = api.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	}
	return err
}

func (b *binder) volumeIsGone(ctx context.Context, name string) bool {
	if _, err := b.volumes.Get(name); err == nil || name == "" {
		return false
	}
	_, err := b.client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func (b *binder) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	pv, err := b.volumeFor(claim)
	if err != nil || pv == nil {
		return err
	}
	if pv, err = b.reserve(ctx, pv, claim); err != nil {
		return err
	}
	b.reserved[claim.UID] = pv.Name
	api := b.client.CoreV1().PersistentVolumeClaims(claim.Namespace)
	if !metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
		claim.Spec.VolumeName = pv.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		if claim, err = api.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: pv.Spec.AccessModes, Capacity: pv.Spec.Capacity}
	_, err = api.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// volumeFor returns the volume to bind the claim to, or nil if it must wait.
func (b *binder) volumeFor(claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	if name := cmp.Or(claim.Spec.VolumeName, b.reserved[claim.UID]); name != "" {
		pv, err := b.volumes.Get(name)
		if err != nil || pv.Spec.ClaimRef != nil && !volume.IsVolumeBoundToClaim(pv, claim) {
			return nil, err
		}
		return pv, nil
	}
	all, err := b.volumes.List(labels.Everything())
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(pv *corev1.PersistentVolume) bool { return !volume.CheckAccessModes(claim, pv) })
	return volume.FindMatchingVolume(claim, all, nil, nil, b.delayingClass(claim) != nil, true)
}

func (b *binder) reconcileVolume(ctx context.Context, name string) error {
	pv, err := b.volumes.Get(name)
	if err != nil {
		return err
	}
	phase, err := b.phaseOf(ctx, pv)
	if err != nil {
		return err
	}
	api := b.client.CoreV1().PersistentVolumes()
	switch pv = pv.DeepCopy(); {
	case pv.Status.Phase != phase:
		pv.Status.Phase = phase
		_, err = api.UpdateStatus(ctx, pv, metav1.UpdateOptions{})
	case pv.DeletionTimestamp != nil && phase != corev1.VolumeBound && removeFinalizer(pv, volumeProtection):
		_, err = api.Update(ctx, pv, metav1.UpdateOptions{})
	}
	return err
}

func (b *binder) phaseOf(ctx context.Context, pv *corev1.PersistentVolume) (corev1.PersistentVolumePhase, error) {
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		return corev1.VolumeAvailable, nil
	}
	claim, err := b.claims.PersistentVolumeClaims(ref.Namespace).Get(ref.Name)
	if err != nil || claim.UID != ref.UID {
		// The cache may be behind, and a provisioner deletes what is Released.
		claim, err = b.client.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	}
	if err == nil && claim.UID == ref.UID {
		return corev1.VolumeBound, nil
	}
	return corev1.VolumeReleased, ignoreNotFound(err)
}

// removeFinalizer reports whether the object had it.
func removeFinalizer(obj metav1.Object, finalizer string) bool {
	before := obj.GetFinalizers()
	obj.SetFinalizers(slices.DeleteFunc(slices.Clone(before), func(f string) bool { return f == finalizer }))
	return len(obj.GetFinalizers()) < len(before)
}
