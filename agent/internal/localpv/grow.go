package localpv

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// grow takes a bound claim's volume to the size that it asks for. It does all that a resizer would,
// down to the claim's status, since Kubernetes has none for local volumes.
func (p *provisioner) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim) (time.Duration, error) {
	volume, err := find[member.LocalVolume](ctx, p.client, "", claim.Spec.VolumeName)
	if volume == nil || volume.Spec.Wipe || claim.Status.Phase != corev1.ClaimBound {
		p.waits.end(client.ObjectKeyFromObject(claim))
		return 0, err
	}
	if volume.Status.Problem != "" {
		return lookAgain, p.stall(ctx, claim, plan.Refusal{Reason: plan.ReasonVolumeFailed, Message: fmt.Sprintf("node %q: %s", volume.Spec.Node, volume.Status.Problem)})
	}
	size := plan.Size(claim, volume.Spec.EnforceSize)
	switch {
	case !outgrown(claim):
		p.waits.end(client.ObjectKeyFromObject(claim))
		return 0, nil
	case size > volume.Spec.Size.Value():
		return lookAgain, p.reserveMore(ctx, claim, volume, size)
	case size > volume.Status.Size.Value():
		return lookAgain, nil
	default:
		return 0, p.publishSize(ctx, claim, volume)
	}
}

func outgrown(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Status.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0
}

func isResizeError(c corev1.PersistentVolumeClaimCondition) bool {
	return c.Type == corev1.PersistentVolumeClaimControllerResizeError
}

// stall tells a claim of its volume's trouble. One that waits to grow also gets a condition, which,
// unlike an Event, lasts and reaches its workspace's status.
func (p *provisioner) stall(ctx context.Context, claim *corev1.PersistentVolumeClaim, refusal plan.Refusal) error {
	p.tell(claim, refusal)
	if !outgrown(claim) || slices.ContainsFunc(claim.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
		return isResizeError(c) && c.Message == refusal.Message
	}) {
		return nil
	}
	patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
	claim.Status.Conditions = append(slices.DeleteFunc(claim.Status.Conditions, isResizeError), corev1.PersistentVolumeClaimCondition{
		Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue,
		Reason: refusal.Reason, Message: refusal.Message, LastTransitionTime: metav1.Now(),
	})
	if err := p.client.Status().Patch(ctx, claim, patch); err != nil {
		return fmt.Errorf("recording why the claim does not grow: %w", err)
	}
	return nil
}

func (p *provisioner) reserveMore(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *member.LocalVolume, size int64) error {
	node, err := find[corev1.Node](ctx, p.client, "", volume.Spec.Node)
	if err != nil {
		return err
	}
	if node == nil {
		return p.stall(ctx, claim, plan.Refusal{Reason: plan.ReasonNodeUnusable, Message: fmt.Sprintf("the volume cannot grow: its node %q does not exist", volume.Spec.Node)})
	}
	p.ledger.Lock()
	defer p.ledger.Unlock()
	site, err := p.site(ctx, node)
	if err != nil {
		return err
	}
	if refusal := site.Grow(volume, size); refusal != (plan.Refusal{}) {
		return p.stall(ctx, claim, refusal)
	}
	err = p.patch(ctx, volume, func() { volume.Spec.Size = *plan.Bytes(size) })
	p.ledger.note(volume, err)
	return err
}

func (p *provisioner) publishSize(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *member.LocalVolume) error {
	pv, err := find[corev1.PersistentVolume](ctx, p.client, "", volume.Name)
	if pv == nil {
		return err
	}
	capacity := corev1.ResourceList{corev1.ResourceStorage: volume.Status.Size}
	if pv.Spec.Capacity.Storage().Cmp(volume.Status.Size) < 0 {
		if err := p.patch(ctx, pv, func() { pv.Spec.Capacity = capacity }); err != nil {
			return err
		}
	}
	patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
	claim.Status.Capacity, claim.Status.Conditions = capacity, slices.DeleteFunc(claim.Status.Conditions, isResizeError)
	if err := p.client.Status().Patch(ctx, claim, patch); err != nil {
		return fmt.Errorf("recording the claim's capacity: %w", err)
	}
	p.event(claim, corev1.EventTypeNormal, "Resized", "the volume has grown to "+volume.Status.Size.String())
	return nil
}
