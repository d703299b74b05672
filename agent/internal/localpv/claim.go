package localpv

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	pvhelper "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// makeTimeout is how long a node daemon gets to make a volume before the claim tries another node.
const makeTimeout = 30 * time.Second

// volumeName differs by node, so that an attempt on a node that has died does not hold up the next.
func volumeName(claim *corev1.PersistentVolumeClaim, node string) string {
	return "pvc-" + string(claim.UID) + "-" + operator.Fingerprint([]byte(node))[:8]
}

func selectedNode(claim *corev1.PersistentVolumeClaim) string {
	return claim.Annotations[pvhelper.AnnSelectedNode]
}

// reconcileClaim reserves room for a claim that has no volume, or has outgrown it.
func (p *provisioner) reconcileClaim(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	claim, err := find[corev1.PersistentVolumeClaim](ctx, p.client, key.Namespace, key.Name)
	if err != nil {
		return 0, err
	}
	if claim == nil || !claim.DeletionTimestamp.IsZero() {
		p.waits.end(key)
		return 0, nil
	}
	if claim.Spec.VolumeName != "" {
		return p.grow(ctx, claim)
	}
	class, err := find[storagev1.StorageClass](ctx, p.client, "", pvhelper.GetPersistentVolumeClaimClass(claim))
	if class == nil || class.Provisioner != Provisioner {
		return 0, err
	}
	if refusal := plan.Check(claim); refusal != (plan.Refusal{}) {
		p.tell(claim, refusal)
		return 0, nil
	}
	if selectedNode(claim) == "" {
		return 0, nil
	}
	node, err := find[corev1.Node](ctx, p.client, "", selectedNode(claim))
	if err != nil {
		return 0, err
	}
	if node == nil {
		p.tell(claim, plan.Refusal{Reason: plan.ReasonNodeUnusable, Message: fmt.Sprintf("node %q does not exist", selectedNode(claim))})
		return 0, p.selectNode(ctx, claim, "")
	}
	return p.provision(ctx, claim, class.Parameters[parameterStorage], node)
}

func (p *provisioner) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim, storage string, node *corev1.Node) (time.Duration, error) {
	volume, err := find[member.LocalVolume](ctx, p.client, "", volumeName(claim, node.Name))
	if err != nil {
		return 0, err
	}
	var refusal plan.Refusal
	if volume != nil {
		if refusal = p.progress(claim, volume, node); refusal == (plan.Refusal{}) {
			return lookAgain, nil
		}
	} else {
		if used, err := p.useExisting(ctx, claim, node); used || err != nil {
			return lookAgain, err
		}
		if refusal, err = p.reserve(ctx, claim, storage, node, false); refusal == (plan.Refusal{}) || err != nil {
			return 0, err
		}
	}
	return p.turnAway(ctx, claim, storage, node, refusal)
}

// progress says why the claim should wait no longer for a volume that was ordered.
func (p *provisioner) progress(claim *corev1.PersistentVolumeClaim, volume *member.LocalVolume, node *corev1.Node) plan.Refusal {
	var cause string
	switch {
	case volume.Spec.Wipe:
		cause = "an earlier attempt is still being removed"
	case volume.Made():
		return plan.Refusal{}
	case volume.Status.Problem != "":
		cause = volume.Status.Problem
	case !plan.Ready(node):
		cause = "it is not ready"
	case time.Since(p.waits.of(claim).began(volume.UID)) > makeTimeout:
		cause = fmt.Sprintf("its daemon has not answered in %s; look at the pods in namespace %s", makeTimeout, member.StorageNamespace)
	default:
		return plan.Refusal{}
	}
	return plan.Refusal{Reason: plan.ReasonVolumeFailed, Message: fmt.Sprintf("node %q cannot make the volume: %s", node.Name, cause)}
}

// useExisting gives the claim an Available volume on the node, and reports whether it has a volume now.
func (p *provisioner) useExisting(ctx context.Context, claim *corev1.PersistentVolumeClaim, node *corev1.Node) (bool, error) {
	var list corev1.PersistentVolumeList
	if err := p.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	var candidates []*corev1.PersistentVolume
	for i := range list.Items {
		if pv := &list.Items[i]; pv.Spec.ClaimRef == nil && pvhelper.CheckAccessModes(claim, pv) || pvhelper.IsVolumeBoundToClaim(pv, claim) {
			candidates = append(candidates, pv.DeepCopy())
		}
	}
	if slices.ContainsFunc(candidates, func(pv *corev1.PersistentVolume) bool {
		return pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "" && pv.DeletionTimestamp.IsZero()
	}) {
		return true, nil
	}
	match, err := pvhelper.FindMatchingVolume(claim, candidates, node, nil, true, true)
	if match == nil {
		return false, err
	}
	if match.Annotations[pvhelper.AnnDynamicallyProvisioned] != Provisioner { // not the agent's to write; the scheduler binds it
		return true, p.selectNode(ctx, claim, "")
	}
	return true, p.patch(ctx, match, func() { match.Spec.ClaimRef = claimRef(claim) })
}

// reserve orders a volume on the node. Unless told to share, it refuses a node that has more of the
// claim's group than another could.
func (p *provisioner) reserve(ctx context.Context, claim *corev1.PersistentVolumeClaim, storage string, node *corev1.Node, share bool) (plan.Refusal, error) {
	p.ledger.Lock()
	defer p.ledger.Unlock()
	request, err := p.request(ctx, claim, storage)
	if request.Storage == nil || err != nil {
		return plan.Refusal{Reason: plan.ReasonDeleting, Message: fmt.Sprintf("LocalStorage %q no longer exists; use another class", storage)}, err
	}
	site, err := p.site(ctx, node)
	if err != nil {
		return plan.Refusal{}, err
	}
	// An earlier attempt whose answer was lost must not compete with its own repetition.
	site.Volumes = slices.DeleteFunc(site.Volumes, func(v member.LocalVolume) bool { return v.Name == volumeName(claim, node.Name) })
	path, refusal := request.Place(site)
	if refusal != (plan.Refusal{}) {
		return refusal, nil
	}
	if request.Peers[node.Name] > 0 && !share {
		return request.Crowded(node.Name), nil
	}
	volume := localVolume(request.Storage, claim, node.Name, path)
	err = p.client.Create(ctx, volume)
	if p.ledger.note(volume, err); err != nil {
		return plan.Refusal{}, fmt.Errorf("reserving room on node %q: %w", node.Name, err)
	}
	return plan.Refusal{}, nil
}

// request needs the ledger's lock, under which a storage is also finalized.
func (p *provisioner) request(ctx context.Context, claim *corev1.PersistentVolumeClaim, name string) (plan.Request, error) {
	storage, err := find[member.AssignedLocalStorage](ctx, p.client, "", name)
	request := plan.Request{Storage: storage, Claim: claim, Peers: map[string]int{}}
	group := claim.Annotations[plan.AnnotationGroup]
	if group == "" || err != nil {
		return request, err
	}
	volumes, err := p.volumesOf(ctx, name)
	if err != nil {
		return request, err
	}
	nodeOf := make(map[string]string, len(volumes))
	for i := range volumes {
		if !volumes[i].Spec.Wipe {
			nodeOf[volumes[i].Name] = volumes[i].Spec.Node
		}
	}
	var claims corev1.PersistentVolumeClaimList
	if err := p.client.List(ctx, &claims, client.InNamespace(claim.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return request, fmt.Errorf("listing claims: %w", err)
	}
	for i := range claims.Items {
		if peer := &claims.Items[i]; peer.UID != claim.UID && peer.Annotations[plan.AnnotationGroup] == group {
			request.Peers[nodeOf[volumeOf(peer)]]++
		}
	}
	return request, nil
}

// volumeOf names the volume that a claim has, or would get on its selected node.
func volumeOf(claim *corev1.PersistentVolumeClaim) string {
	if claim.Spec.VolumeName != "" {
		return claim.Spec.VolumeName
	}
	return volumeName(claim, selectedNode(claim))
}
