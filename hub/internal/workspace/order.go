package workspace

import (
	"context"
	"fmt"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/operation"
	"github.com/berth-project/berth/pkg/link"
)

// planOrder decides what the workspace's member is to hold.
func (r *reconciler) planOrder(ctx context.Context, p *plan) error {
	ws, at := p.workspace, p.site()
	replace, err := operation.PodsToReplace(ctx, r.client, ws)
	if err != nil {
		return fmt.Errorf("finding restarts: %w", err)
	}
	var uses []link.Key
	if p.resolution != nil {
		spec := &member.AssignedWorkspaceSpec{
			Namespace:     ws.Namespace,
			Name:          ws.Name,
			Owner:         ws.Spec.Owner,
			Paused:        ws.Spec.Paused,
			Intent:        kind.Intent(ws),
			ReplacePods:   replace,
			PreferredNode: p.placement.Node,
			Storage:       ws.Spec.Storage,
			HomeClaim:     p.homeClaim,
			Defaults:      p.cluster.Spec.Defaults,
			Template:      p.resolution.Template,
		}
		uses, p.sameIntent = usedBy(p.id, spec), p.reported != nil && p.reported.Intent == spec.Intent
		order, err := link.NewItem(at.key, p.placement.Epoch, uses, link.WorkspaceOrder{Spec: spec})
		if err != nil {
			p.blocked = &blockedError{berth.WorkspaceError, berth.ReasonInvalidOptions, err.Error()}
		} else if p.blocked == nil {
			p.order = &order
			return nil
		}
	}

	// What the member holds stays as it is, except that a pause or a restart always applies. What the
	// order uses is the hub's own finding: it never sends a Secret on a member's word.
	if p.reported == nil {
		return nil
	}
	order, err := link.NewItem(at.key, p.placement.Epoch, uses, link.WorkspaceOrder{Pause: ws.Spec.Paused, ReplacePods: replace})
	p.order = &order
	return err
}

func usedBy(id string, spec *member.AssignedWorkspaceSpec) []link.Key {
	var uses []link.Key
	for _, ref := range spec.Template.References() {
		uses = append(uses, link.Key{Kind: link.Kind(ref.Kind), Namespace: spec.Namespace, Name: ref.Name})
	}
	if spec.Storage.Persistent() {
		home := member.HomeClaimFor(id, spec.Storage, spec.Defaults, spec.HomeClaim)
		uses = append(uses, link.Key{Kind: link.KindClaim, Namespace: spec.Namespace, Name: home.Name})
	}
	return append(uses, dependency.PullSecrets(spec.Namespace, spec.Defaults)...)
}
