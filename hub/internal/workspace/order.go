package workspace

import (
	"context"
	"fmt"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/pkg/link"
)

// planOrder decides what the member of the active copy is to hold.
func (r *reconciler) planOrder(p *plan) error {
	ws, at, replace := p.workspace, p.site(), p.requests.PodsToReplace(p.workspace)
	var uses []link.Key
	if p.resolution != nil {
		spec := p.specFor(p.placement, p.cluster)
		spec.ReplacePods, spec.HomeClaim = replace, p.homeClaim
		uses, p.sameIntent = usedBy(p.id, spec), p.reported != nil && p.reported.Intent == spec.Intent
		order, err := r.newOrder(p, p.placement, uses, link.WorkspaceOrder{Spec: spec})
		if err != nil {
			p.blocked = &blockedError{berth.WorkspaceError, berth.ReasonInvalidOptions, err.Error()}
		} else if p.blocked == nil {
			p.orders[at.member] = order
			return nil
		}
	}

	// What the member holds stays as it is, except that a pause or a restart always applies. What the
	// order uses is the hub's own finding: it never sends a Secret on a member's word.
	if p.reported == nil {
		return nil
	}
	order, err := r.newOrder(p, p.placement, uses, link.WorkspaceOrder{Pause: ws.Spec.Paused, ReplacePods: replace})
	p.orders[at.member] = order
	return err
}

// planOtherOrders decides what each copy but the active one is to do.
func (r *reconciler) planOtherOrders(ctx context.Context, p *plan) error {
	if p.unconfirmed {
		return nil
	}
	for _, placement := range p.others {
		cluster, _, err := r.member(ctx, placement.Cluster)
		if err != nil {
			return err
		}
		if cluster == nil {
			continue
		}
		var spec *member.AssignedWorkspaceSpec
		var uses []link.Key
		if p.resolution != nil {
			spec = p.specFor(&placement, cluster)
			uses = usedBy(p.id, spec)
		}
		var order *link.Item
		switch held := r.exchange.View(placement.Cluster, p.site().key).Report != nil; {
		case placement.Role == berth.PlacementErasing:
			order, err = p.orderToDelete(&placement)
		case placement.Role == berth.PlacementIncoming && spec != nil:
			order, err = r.newOrder(p, &placement, uses, link.WorkspaceOrder{Spec: spec})
		case held:
			order, err = r.newOrder(p, &placement, uses, link.WorkspaceOrder{})
		default:
			continue
		}
		if err != nil {
			return fmt.Errorf("ordering the copy on %s: %w", placement.Cluster, err)
		}
		p.orders[placement.Cluster] = order
	}
	return nil
}

func (p *plan) specFor(placement *berth.Placement, cluster *berth.MemberCluster) *member.AssignedWorkspaceSpec {
	ws := p.workspace
	return &member.AssignedWorkspaceSpec{
		Namespace:     ws.Namespace,
		Name:          ws.Name,
		Owner:         ws.Spec.Owner,
		Kind:          ws.Spec.Kind,
		Options:       ws.Spec.PodTemplate.Options,
		Paused:        ws.Spec.Paused,
		Intent:        kind.Intent(ws),
		PreferredNode: placement.Node,
		Storage:       ws.Spec.Storage,
		Defaults:      cluster.Spec.Defaults,
		Template:      p.resolution.Template,
	}
}

// newOrder adds what the copy is for, and its credentials.
func (r *reconciler) newOrder(p *plan, placement *berth.Placement, uses []link.Key, body link.WorkspaceOrder) (*link.Item, error) {
	body.Copy = p.state().CopyFor(placement, p.workspace.Spec.Storage.Async())
	if p.workspace.Spec.Paused && body.Copy != nil {
		body.Generation = p.workspace.Generation
	}
	switch {
	case body.Copy == nil:
	case p.mayUseStore():
		body.Store = r.homes.Access(p.id, placement)
	case p.workspace.Spec.Storage.Async(): // the member keeps the record
		asked := p.asked()
		body.Copy.Request = string(asked.Snapshot)
		body.Copy.Restore = member.HomeRestore{Snapshot: berth.SnapshotID(asked.Restore.Snapshot), Path: asked.Restore.Path}
	}
	order, err := link.NewItem(p.site().key, placement.Epoch, uses, body)
	return &order, err
}

// orderToDelete retains the files of any copy that may be the only complete one.
func (p *plan) orderToDelete(placement *berth.Placement) (*link.Item, error) {
	storage := p.workspace.Spec.Storage
	moved := placement.Role == berth.PlacementIncoming || placement.Role == berth.PlacementErasing
	order, err := link.NewItem(p.site().key, placement.Epoch, nil, link.WorkspaceOrder{
		Moved: moved, Retain: !moved && storage != nil && storage.Retain != nil && *storage.Retain,
	})
	order.Deleted = true
	return &order, err
}

func usedBy(id string, spec *member.AssignedWorkspaceSpec) []link.Key {
	var uses []link.Key
	for _, ref := range spec.Template.References() {
		uses = append(uses, link.Key{Kind: link.Kind(ref.Kind), Namespace: spec.Namespace, Name: ref.Name})
	}
	if spec.Storage.OnClaim() {
		home := member.HomeClaimFor(id, spec.Storage, spec.Defaults, spec.HomeClaim)
		uses = append(uses, link.Key{Kind: link.KindClaim, Namespace: spec.Namespace, Name: home.Name})
	}
	return append(uses, dependency.PullSecrets(spec.Namespace, spec.Defaults)...)
}
