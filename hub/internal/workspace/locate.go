package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
)

func (r *reconciler) namespaceOf(ctx context.Context, ws *berth.Workspace) (*corev1.Namespace, error) {
	var namespace corev1.Namespace
	if err := r.client.Get(ctx, client.ObjectKey{Name: ws.Namespace}, &namespace, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("reading the namespace: %w", err)
	}
	return &namespace, nil
}

// locate finds the copy that the workspace has already, if any: the one that its status records, or
// else one to adopt, as after the hub was restored without status.
func (r *reconciler) locate(ctx context.Context, p *plan) error {
	if p.placement != nil {
		// A record, if there is one, has said where the workspace is.
		if err := r.lookUpMember(ctx, p); err != nil || p.record != nil {
			return err
		}
		held := r.exchange.View(p.placement.Cluster, p.site().key).Report
		// A move may have ended, and its record with it, after the backup that this status is from.
		p.unconfirmed = len(p.others) > 0 && p.mayUseStore() && held == nil
		if !p.connected() {
			return nil
		}
		if held != nil {
			if held.Epoch > p.placement.Epoch { // the status is from an older backup
				p.placement = p.placement.DeepCopy()
				p.placement.Epoch = held.Epoch
			}
			return nil
		}
	}
	if p.record != nil || p.storeFailure != "" {
		return nil
	}
	return r.adopt(ctx, p)
}

func (r *reconciler) adopt(ctx context.Context, p *plan) error {
	ws := p.workspace
	members, err := r.roster.current(ctx)
	if err != nil {
		return err
	}
	namespace, err := r.namespaceOf(ctx, ws)
	if err != nil {
		return err
	}
	// A member's word that it has a copy counts only if it could have been given one.
	eligible := func(name string) bool {
		return slices.ContainsFunc(members.candidates, func(c scheduler.Candidate) bool {
			return c.Cluster.Name == name && scheduler.Permits(ws.Spec.Placement, namespace, c.Cluster) == (scheduler.Rejection{})
		})
	}
	copies := r.exchange.Copies(link.Key{Kind: link.KindWorkspace, Namespace: ws.Namespace, Name: ws.Name})
	copies = slices.DeleteFunc(copies, func(c delivery.Copy) bool {
		return p.mayBeOlder(c) || (p.mayUseStore() && r.homes.Taken(ctx, c.Report.ID))
	})
	if chosen, epoch := chooseCopy(copies, ws.Spec.Owner, eligible); chosen != nil {
		if held := persistentTypeOf(chosen); held != "" && (ws.Spec.Storage == nil || ws.Spec.Storage.Type != held) {
			return refuseOtherType(ws, chosen.Member, held)
		}
		p.id, p.adopted, p.unconfirmed = chosen.Report.ID, true, false
		p.become(move.State{}.Put(berth.Placement{Cluster: chosen.Member, Epoch: epoch, Role: berth.PlacementActive, Policy: policyOf(ws)}))
		return r.lookUpMember(ctx, p)
	}
	if awaited := scheduler.Permitted(ws.Spec.Placement, namespace, members.awaited); p.placement == nil && len(awaited) > 0 {
		return waitFor(berth.ReasonAwaitingMembers, fmt.Sprintf(
			"Waiting a few seconds to hear from %s, in case the workspace is there already", strings.Join(awaited, ", ")))
	}
	if p.placement == nil || !p.mayUseStore() || ws.Spec.Storage.Async() || ws.Status.LastRunningTime == 0 {
		return nil
	}
	if absent := scheduler.Permitted(ws.Spec.Placement, namespace, slices.Concat(members.awaited, members.unheard)); len(absent) > 0 {
		return waitFor(berth.ReasonClaimUnavailable, fmt.Sprintf("Its member %s no longer has it, and it may have moved to %s, which the hub cannot hear; "+
			"bring that back, or set spec.placement.cluster to %[1]s", p.placement.Cluster, strings.Join(absent, ", ")))
	}
	return nil
}

func persistentTypeOf(c *delivery.Copy) berth.StorageType {
	facts, err := link.Decode[link.WorkspaceFacts](c.Report.Key, c.Report.Body)
	if err != nil || !facts.Origin.Storage.Persistent() {
		return ""
	}
	return facts.Origin.Storage.Type
}

// refuseOtherType leaves the copy an orphan. Were it adopted, deleting the mistaken workspace would erase its home.
func refuseOtherType(ws *berth.Workspace, member string, held berth.StorageType) error {
	if !ws.DeletionTimestamp.IsZero() {
		return nil
	}
	return &blockedError{berth.WorkspaceError, berth.ReasonHomeLost, fmt.Sprintf(
		"Member %s has a home of this name and owner whose storage.type is %s; create the workspace again with that type, or under another name", member, held)}
}

// mayBeOlder is true for another member's copy that a placed workspace has left, or that could have older
// files than its own. One to which the workspace moved after this status was written is neither.
func (p *plan) mayBeOlder(c delivery.Copy) bool {
	if p.placement == nil || c.Member == p.placement.Cluster {
		return false
	}
	own := c.Report.ID == p.id
	return (own && c.Report.Epoch < p.placement.Epoch) || (mayHaveFiles(p) && (!own || c.Report.Epoch == p.placement.Epoch))
}

func mayHaveFiles(p *plan) bool {
	return p.resolution == nil || p.workspace.Spec.Storage.Persistent() || len(claimsOf(p)) > 0
}

// chooseCopy picks the owner's copy of the highest epoch, and an epoch that no other copy has reached.
// A copy that is being deleted never passes to a new workspace, nor does one that is not the active one.
func chooseCopy(copies []delivery.Copy, owner string, eligible func(member string) bool) (chosen *delivery.Copy, epoch int64) {
	copies = slices.DeleteFunc(copies, func(c delivery.Copy) bool {
		facts, err := link.Decode[link.WorkspaceFacts](c.Report.Key, c.Report.Body)
		standsBy := facts.Copy != nil && facts.Copy.Role != berth.PlacementActive
		return err != nil || facts.Deleting || standsBy || facts.Owner != owner || c.Report.ID == "" || !eligible(c.Member)
	})
	if len(copies) == 0 {
		return nil, 0
	}
	slices.SortFunc(copies, func(a, b delivery.Copy) int {
		return cmp.Or(cmp.Compare(b.Report.Epoch, a.Report.Epoch), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Report.ID, b.Report.ID))
	})
	epoch = max(1, copies[0].Report.Epoch)
	if len(copies) > 1 && copies[1].Report.Epoch >= epoch {
		epoch++
	}
	return &copies[0], epoch
}
