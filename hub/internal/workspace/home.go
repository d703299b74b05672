package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
)

// takeDefaultStorage does what admission could not for a workspace that was created before its kind.
func (r *reconciler) takeDefaultStorage(ctx context.Context, p *plan) error {
	ws := p.workspace
	if p.placement != nil || p.kindStorage == nil || ws.Spec.Storage != nil || ws.Spec.PodTemplate.Volumes.Home != "" {
		return nil
	}
	patched := ws.DeepCopy()
	patched.Spec.Storage = p.kindStorage.DeepCopy()
	err := r.client.Patch(ctx, patched, client.MergeFromWithOptions(ws, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsInvalid(err) {
		return &blockedError{berth.WorkspaceError, berth.ReasonInvalidOptions, "It cannot take its kind's storage: " + err.Error()}
	} else if err != nil {
		return fmt.Errorf("taking the kind's storage: %w", err)
	}
	*ws = *patched
	return nil
}

// copiesFromClaim is true until a home that starts from a claim's files has a snapshot.
func (p *plan) copiesFromClaim() bool {
	storage := p.workspace.Spec.Storage
	return storage.Async() && storage.CopyFrom != "" && p.workspace.Status.Snapshots.Head == nil && (p.record == nil || p.record.Head == "")
}

// checkHomeIsNew keeps a restored workspace from starting on an empty home while the member that has its
// files is away. A member whose status says what it held when it was last heard does not count, or one
// dead cluster would stop every new workspace.
func checkHomeIsNew(ws *berth.Workspace, namespace *corev1.Namespace, unheard []*berth.MemberCluster) error {
	if !ws.Spec.Storage.Persistent() {
		return nil
	}
	suspects := slices.DeleteFunc(slices.Clone(unheard), func(c *berth.MemberCluster) bool {
		listsAll := c.Status.AgentVersion != "" && int(c.Status.OrphanCount) == len(c.Status.Orphans)
		return listsAll && !slices.ContainsFunc(c.Status.Orphans, func(o berth.Orphan) bool { return o.Namespace == ws.Namespace && o.Name == ws.Name })
	})
	if names := scheduler.Permitted(ws.Spec.Placement, namespace, suspects); len(names) > 0 {
		return waitFor(berth.ReasonClaimUnavailable, fmt.Sprintf(
			"Its home may be on %s, which the hub cannot hear; bring that back, or set spec.placement.cluster to another member to start with an empty home",
			strings.Join(names, ", ")))
	}
	return nil
}

// volumes says what the managed home, and the templates that have no volume yet, need on each member. The
// result outlives the pass.
func (r *reconciler) volumes(p *plan, templates []*corev1.PersistentVolumeClaim) func(*berth.MemberCluster) []scheduler.Volume {
	id, namespace, storage, present, heldBy := p.id, p.workspace.Namespace, p.workspace.Spec.Storage.DeepCopy(), p.site().member, p.homeClaim
	if len(templates) == 0 && !storage.OnClaim() {
		return nil
	}
	claims := make([]corev1.PersistentVolumeClaim, len(templates))
	for i, template := range templates {
		template.DeepCopyInto(&claims[i])
	}
	return func(cluster *berth.MemberCluster) (volumes []scheduler.Volume) {
		for i := range claims {
			volumes = append(volumes, scheduler.Volume{
				Claim: claims[i].Name,
				Class: dependency.ClassOn(&claims[i], cluster.Spec.Defaults),
				Size:  *claims[i].Spec.Resources.Requests.Storage(),
			})
		}
		if !storage.OnClaim() {
			return volumes
		}
		var known string
		if cluster.Name == present {
			known = heldBy
		}
		home := member.HomeClaimFor(id, storage, cluster.Spec.Defaults, known)
		report := r.claimOn(cluster.Name, namespace, home.Name)
		facts := claimFacts(report)
		volume := scheduler.Volume{Claim: home.Name, Nodes: facts.Nodes, Missing: home.Provided && report == nil}
		if !facts.Bound && !home.Provided && known == "" {
			volume.Class, volume.Size = home.StorageClassName, home.Size
		}
		return append(volumes, volume)
	}
}

func (r *reconciler) claimOn(memberName, namespace, name string) *link.Report {
	return r.exchange.View(memberName, link.Key{Kind: link.KindClaim, Namespace: namespace, Name: name}).Report
}
