package home

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Check returns a [BlockedError] if no new pod may start on the home as it is.
func (h *Home) Check() error {
	if h.want.Name == "" {
		return nil
	}
	if err := checkID(h.ws.Name); err != nil {
		return fail(berth.ReasonRefusedByMember, "%v", err)
	}
	return cmp.Or(h.checkStillThere(), h.checkUsable(), h.checkPod())
}

// checkStillThere keeps an empty home from taking the place of the real one.
func (h *Home) checkStillThere() error {
	const orDelete = "or delete the workspace and make a new one"
	name, namespace := h.want.Name, h.ws.Spec.Namespace
	accept := fmt.Sprintf("run on the member: kubectl annotate --overwrite -n %s pvc %s %s%s={}", namespace, name, recordPrefix, h.ws.Name)
	r, recorded := h.record()
	switch {
	case h.ws.Spec.Storage.Async():
		return nil // the store has the real one, and no pod starts before it is restored
	case h.claim == nil && h.held():
		return fail(berth.ReasonHomeLost, "claim %q held the home and is gone, and Berth puts no empty home in its place; "+
			"restore the claim, then %s; %s", name, accept, orDelete)
	case h.claim == nil:
		return nil
	case h.claim.Status.Phase == corev1.ClaimLost:
		return fail(berth.ReasonHomeLost, "claim %q has lost its volume %q; restore that PersistentVolume on the member, %s",
			name, h.claim.Spec.VolumeName, orDelete)
	case h.held() && !recorded, r.Volume != "" && r.Volume != h.claim.Spec.VolumeName:
		return fail(berth.ReasonHomeLost, "claim %q is not the one that held the home, and Berth puts no empty home in its place; "+
			"to start on what this one has in directory %q, %s; %s", name, h.ws.Name, accept, orDelete)
	default:
		return nil
	}
}

func (h *Home) checkUsable() error {
	name := h.want.Name
	_, recorded := h.record()
	switch {
	case h.claim == nil && h.want.Provided:
		return wait(berth.ReasonMissingObject, "namespace %q lacks claim %q, which is to hold the home; ask the member's admin to create it",
			h.ws.Spec.Namespace, name)
	case h.claim == nil:
		return nil
	case h.claim.DeletionTimestamp != nil && h.held():
		return wait(berth.ReasonVolumeNotAvailable, "claim %q, which holds the home, is being deleted on the member and goes once no pod uses it; "+
			"copy out what you need, or have the member's admin set its volume's reclaim policy to Retain", name)
	case h.claim.DeletionTimestamp != nil:
		return wait(berth.ReasonVolumeNotAvailable, "claim %q is being deleted on the member; the home is made once there is a new one", name)
	case recorded:
		return nil
	case h.want.Provided && isInternal(h.claim):
		return fail(berth.ReasonRefusedByMember, "claim %q belongs to Berth itself and cannot be a commonClaimName; make the workspace again with another", name)
	case !h.want.Provided && !isInternal(h.claim):
		return fail(berth.ReasonNameTaken, "claim %q exists on the member but is not Berth's; remove it there", name)
	}
	if asked, has := string(h.ws.Spec.Storage.StorageClassName), ptr.Deref(h.claim.Spec.StorageClassName, ""); asked != "" && asked != has {
		return fail(berth.ReasonRefusedByMember, "claim %q has the class %q, not %q; make the workspace again with that class, or with type PerWorkspace",
			name, has, asked)
	}
	return nil
}

// checkPod refuses a pod that could reach or change files that are not its own.
func (h *Home) checkPod() error {
	template := &h.ws.Spec.Template
	if h.shared() && render.MountsPartOfHome(template) {
		return fail(berth.ReasonRefusedByMember, "the kind mounts a subPath of home-volume, which a link in a Common home could point at a neighbour's files; "+
			"mount all of home-volume, or use type PerWorkspace")
	}
	own, group := h.kindGroup(), h.group()
	if !render.MountsOtherClaims(template) || ptr.Equal(own, group) {
		return nil
	}
	// A pod without an fsGroup can use the claim's group, but only after another pod has applied it.
	if own != nil || h.claim.Spec.VolumeName == "" {
		return fail(berth.ReasonRefusedByMember, "claim %q is mounted with fsGroup %s, and the workspace's other claims with %s, but a pod has only one, "+
			"and a change rewrites the modes of all files; give the kind that fsGroup, or mount the other claims read-only",
			h.want.Name, groupText(group), groupText(own))
	}
	return nil
}

// CheckNamed returns an error, fit to show to the owner, if a claim that a workspace names is one for homes.
func CheckNamed(claim metav1.Object, defaults *berth.MemberDefaults) error {
	if countHomes(claim) > 0 || claim.GetName() == string(defaults.CommonClaimName) {
		return fmt.Errorf("claim %q holds the homes of workspaces, so none may mount it by name; name another", claim.GetName())
	}
	return nil
}
