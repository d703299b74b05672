package admission

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// copiedClaim is the claim that the workspace's home starts as a copy of, or "".
func copiedClaim(ws *berth.Workspace) string {
	if ws.Spec.Storage == nil {
		return ""
	}
	return string(ws.Spec.Storage.CopyFrom)
}

func hasHomeIn(ws *berth.Workspace, claim string) bool {
	return claim == string(ws.Spec.PodTemplate.Volumes.Home) || claim == copiedClaim(ws)
}

// checkClaims keeps a workspace out of another owner's home, where it could read their keys and leave
// code for them to run.
func (s *server) checkClaims(ctx context.Context, user authenticationv1.UserInfo, e workspaceEdit, f *findings) error {
	type claim struct {
		name string
		at   *field.Path
	}
	var claims []claim
	for _, named := range e.newNamings() {
		if named.kind == member.ReferenceClaim {
			claims = append(claims, claim{named.name, named.at})
		}
	}
	if name := copiedClaim(e.next); name != "" && !hasHomeIn(e.old, name) {
		claims = append(claims, claim{name, field.NewPath("spec", "storage", "copyFrom")})
	}
	if len(claims) == 0 {
		return nil
	}
	var neighbours berth.WorkspaceList
	if err := s.client.List(ctx, &neighbours, client.InNamespace(e.next.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the workspaces of namespace %q: %w", e.next.Namespace, err)
	}
	for _, c := range claims {
		i := slices.IndexFunc(neighbours.Items, func(ws berth.Workspace) bool {
			return ws.Name != e.next.Name && ws.Spec.Owner != e.next.Spec.Owner && hasHomeIn(&ws, c.name)
		})
		if i < 0 {
			continue
		}
		other := neighbours.Items[i].Name
		if allowed, err := s.may(ctx, user, onWorkspace(verbAdminister, e.next.Namespace, other)); err != nil {
			return err
		} else if !allowed {
			f.refuse(field.Forbidden(c.at, fmt.Sprintf("claim %q is the home of workspace %q, which has another owner; name another, or ask an admin", c.name, other)))
		}
	}
	return nil
}
