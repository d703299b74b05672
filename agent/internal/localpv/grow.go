package localpv

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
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
		p.tell(claim, plan.Refusal{Reason: plan.ReasonVolumeFailed, Message: fmt.Sprintf("node %q: %s", volume.Spec.Node, volume.Status.Problem)})
		return lookAgain, nil
	}
	size := plan.Size(claim, volume.Spec.EnforceSize)
	switch {
	case claim.Status.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0:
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

func (p *provisioner) reserveMore(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *member.LocalVolume, size int64) error {
	node, err := find[corev1.Node](ctx, p.client, "", volume.Spec.Node)
	if err != nil {
		return err
	}
	if node == nil {
		p.tell(claim, plan.Refusal{Reason: plan.ReasonNodeUnusable, Message: fmt.Sprintf("the volume cannot grow: its node %q does not exist", volume.Spec.Node)})
		return nil
	}
	p.ledger.Lock()
	defer p.ledger.Unlock()
	site, err := p.site(ctx, node)
	if err != nil {
		return err
	}
	if refusal := site.Grow(volume, size); refusal != (plan.Refusal{}) {
		p.tell(claim, refusal)
		return nil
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
	claim.Status.Capacity = capacity
	if err := p.client.Status().Patch(ctx, claim, patch); err != nil {
		return fmt.Errorf("recording the claim's capacity: %w", err)
	}
	p.event(claim, corev1.EventTypeNormal, "Resized", "the volume has grown to "+volume.Status.Size.String())
	return nil
}
