package workspace

import (
	"context"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// ensurePolicy tends the NetworkPolicy that the namespace's workspaces share. It stays when the last of
// them goes: a workspace that came at that moment could otherwise start without it.
func (p *pass) ensurePolicy(ctx context.Context) error {
	if len(p.options.AllowFrom) == 0 {
		policy, err := find[networkingv1.NetworkPolicy](ctx, p, p.client, kindPolicy, render.SharedName)
		if policy == nil || !render.IsShared(policy) {
			return err
		}
		return p.remove(ctx, kindPolicy, policy)
	}
	want := render.NetworkPolicy(p.Workspace.Spec.Namespace, p.options.AllowFrom)
	got, created, err := findOrCreate(ctx, p, kindPolicy, want)
	if err != nil || created {
		return err
	}
	if !render.IsShared(got) {
		return obstacle(berth.WorkspaceError, berth.ReasonNameTaken,
			fmt.Sprintf("%s %q exists on the member but is not Berth's; remove it there", kindPolicy, got.Name))
	}
	repaired := got.DeepCopy()
	render.MarkShared(&repaired.ObjectMeta)
	if repaired.Spec = want.Spec; operator.Same(got, repaired) {
		return nil
	}
	if err := p.client.Update(ctx, repaired); err != nil {
		return fmt.Errorf("updating %s %q: %w", kindPolicy, got.Name, err)
	}
	return nil
}
