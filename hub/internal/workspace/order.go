package workspace

import (
	"context"
	"fmt"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/operation"
	"github.com/berth-project/berth/pkg/link"
)

// planOrder decides what the workspace's member is to hold.
func (r *reconciler) planOrder(ctx context.Context, p *plan) error {
	ws, at := p.workspace, p.site()
	if p.blocked == nil {
		replace, err := operation.PodsToReplace(ctx, r.client, ws)
		if err != nil {
			return fmt.Errorf("finding restarts: %w", err)
		}
		spec := &member.AssignedWorkspaceSpec{
			Namespace:     ws.Namespace,
			Name:          ws.Name,
			Owner:         ws.Spec.Owner,
			Paused:        ws.Spec.Paused,
			Intent:        kind.Intent(ws),
			ReplacePods:   replace,
			PreferredNode: p.placement.Node,
			Defaults:      p.cluster.Spec.Defaults,
			Template:      p.resolution.Template,
		}
		order, err := link.NewItem(at.key, p.placement.Epoch, usedBy(spec), link.WorkspaceOrder{Spec: spec})
		if err == nil {
			p.order = &order
			return nil
		}
		p.blocked = &blockedError{berth.WorkspaceError, berth.ReasonInvalidOptions, err.Error()}
	}

	// What the member holds stays as it is, except that a pause always applies. The order uses nothing:
	// the hub never sends a Secret on a member's word that a workspace needs it.
	if r.exchange.View(at.member, at.key).Report == nil {
		return nil
	}
	order, err := link.NewItem(at.key, p.placement.Epoch, nil, link.WorkspaceOrder{Pause: ws.Spec.Paused})
	p.order = &order
	return err
}

func usedBy(spec *member.AssignedWorkspaceSpec) []link.Key {
	var uses []link.Key
	for _, ref := range spec.Template.References() {
		uses = append(uses, link.Key{Kind: link.Kind(ref.Kind), Namespace: spec.Namespace, Name: ref.Name})
	}
	for _, name := range spec.Defaults.ImagePullSecrets {
		uses = append(uses, link.Key{Kind: link.KindSecret, Namespace: spec.Namespace, Name: member.PullSecretName(name)})
	}
	return uses
}
