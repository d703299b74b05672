package localpv

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// reconcileVolume takes a volume one step on, from its reservation to its removal.
func (p *provisioner) reconcileVolume(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	volume, err := find[member.LocalVolume](ctx, p.client, "", key.Name)
	if err != nil {
		return 0, err
	}
	if volume == nil {
		return 0, p.releaseStray(ctx, key.Name)
	}
	life, err := observe(ctx, p.client, volume)
	if err != nil {
		return 0, err
	}
	step, rest := life.Next()
	if step == plan.Rest {
		return rest, nil
	}
	if step != plan.Publish && step != plan.MarkPublished { // what cannot be undone is not decided on a cache
		if life, err = observe(ctx, p.live, volume); err != nil {
			return 0, err
		}
		if confirmed, _ := life.Next(); confirmed != step {
			return time.Second, nil
		}
	}
	return 0, p.take(ctx, step, life)
}

func observe(ctx context.Context, reader client.Reader, volume *member.LocalVolume) (plan.Life, error) {
	pv, err := find[corev1.PersistentVolume](ctx, reader, "", volume.Name)
	if err != nil {
		return plan.Life{}, err
	}
	ref := &corev1.ObjectReference{Namespace: volume.Spec.Claim.Namespace, Name: volume.Spec.Claim.Name}
	if pv != nil && pv.Spec.ClaimRef != nil {
		ref = pv.Spec.ClaimRef
	}
	claim, claimErr := find[corev1.PersistentVolumeClaim](ctx, reader, ref.Namespace, ref.Name)
	node, nodeErr := find[corev1.Node](ctx, reader, "", volume.Spec.Node)
	storage, storageErr := find[member.AssignedLocalStorage](ctx, reader, "", volume.Spec.Storage)
	return plan.Life{
		Volume: volume, PV: pv, Claim: claim, NodeGone: node == nil, Now: time.Now(),
		StorageDeleting: storage != nil && !storage.DeletionTimestamp.IsZero(),
	}, errors.Join(claimErr, nodeErr, storageErr)
}

func (p *provisioner) take(ctx context.Context, step plan.Step, life plan.Life) error {
	switch volume := life.Volume; step {
	case plan.Publish:
		return p.publish(ctx, volume, life.Claim)
	case plan.MarkPublished:
		return p.patch(ctx, volume, func() { volume.Spec.Published = true })
	case plan.Retire:
		return p.remove(ctx, life.PV)
	case plan.Wipe:
		return p.patch(ctx, volume, func() { volume.Spec.Wipe = true })
	case plan.LetGo:
		return client.IgnoreNotFound(operator.SetFinalizer(ctx, p.client, life.PV, Finalizer, false))
	case plan.Forget:
		if volume.DeletionTimestamp.IsZero() {
			return p.remove(ctx, volume)
		}
		p.ledger.forget(volume.Name)
		return client.IgnoreNotFound(operator.SetFinalizer(ctx, p.client, volume, Finalizer, false))
	default:
		return nil
	}
}

func (p *provisioner) publish(ctx context.Context, volume *member.LocalVolume, claim *corev1.PersistentVolumeClaim) error {
	node, nodeErr := find[corev1.Node](ctx, p.client, "", volume.Spec.Node)
	storage, storageErr := find[member.AssignedLocalStorage](ctx, p.client, "", volume.Spec.Storage)
	if node == nil || storage == nil {
		return errors.Join(nodeErr, storageErr)
	}
	if err := p.client.Create(ctx, persistentVolume(storage, volume, claim, node)); err != nil {
		if !isRace(err) {
			p.event(claim, corev1.EventTypeWarning, plan.ReasonVolumeFailed, err.Error())
		}
		return fmt.Errorf("creating PersistentVolume %q: %w", volume.Name, err)
	}
	p.event(claim, corev1.EventTypeNormal, "Provisioned", fmt.Sprintf("made volume %s in %s on node %q", volume.Name, volume.Spec.Path, node.Name))
	return nil
}

// releaseStray lets a PersistentVolume go whose LocalVolume someone has removed by force. Its files stay.
func (p *provisioner) releaseStray(ctx context.Context, name string) error {
	pv, err := find[corev1.PersistentVolume](ctx, p.client, "", name)
	if pv == nil || pv.DeletionTimestamp.IsZero() {
		return err
	}
	return client.IgnoreNotFound(operator.SetFinalizer(ctx, p.client, pv, Finalizer, false))
}
