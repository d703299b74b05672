package access

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// Right is something to do with a workspace. It always needs a rule in RBAC, and besides that the user
// must be the owner, or one of those whom the right extends to.
type Right struct {
	verb, group    string
	subresource    connect.Subresource
	guests, admins bool
}

// The rights. An admin can enter only by sharing the workspace with themselves, which its owner can see.
var (
	Browse   = Right{verb: "get", group: connect.Group, subresource: connect.SubresourceProxy, guests: true}
	Shell    = Right{verb: "get", group: connect.Group, subresource: connect.SubresourceSSH, guests: true}
	ReadLogs = Right{verb: "get", group: connect.Group, subresource: connect.SubresourceLog, guests: true, admins: true}
	Resume   = Right{verb: "patch", group: berth.GroupVersion.Group, admins: true}

	administer = Right{verb: "administer", group: berth.GroupVersion.Group}
)

func (r Right) on(workspace types.NamespacedName) authorizationv1.ResourceAttributes {
	return authorizationv1.ResourceAttributes{
		Verb: r.verb, Group: r.group, Version: connect.Version, Resource: "workspaces", Subresource: string(r.subresource),
		Namespace: workspace.Namespace, Name: workspace.Name,
	}
}

func (r Right) String() string {
	if r.subresource == "" {
		return fmt.Sprintf("%s workspaces.%s", r.verb, r.group)
	}
	return fmt.Sprintf("%s workspaces/%s in the API group %s", r.verb, r.subresource, r.group)
}

// DeniedError tells the user why they may not.
type DeniedError struct{ Message string }

func (e *DeniedError) Error() string { return e.Message }

// Guard decides who may do what with a workspace.
type Guard struct {
	workspaces client.Reader
	rbac       reviewer
}

// NewGuard takes a cache of workspaces.
func NewGuard(workspaces client.Reader, review ReviewFunc) *Guard {
	return &Guard{workspaces: workspaces, rbac: reviewer{review: review, answers: cache.NewLRUExpireCache(maxAnswers)}}
}

// ReviewWith asks through the client.
func ReviewWith(c client.Writer) ReviewFunc {
	return func(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: spec}
		err := c.Create(ctx, review)
		return review.Status.Allowed, err
	}
}

// May asks RBAC alone.
func (g *Guard) May(ctx context.Context, user User, action authorizationv1.ResourceAttributes) (bool, error) {
	return g.rbac.may(ctx, user, action)
}

// Admit returns the workspace, read-only, if the user has the right to it. Otherwise the error is a
// [DeniedError], NotFound, or a failure to find out. Someone with no role does not learn whether it exists.
func (g *Guard) Admit(ctx context.Context, user User, right Right, key types.NamespacedName) (*berth.Workspace, error) {
	if allowed, err := g.rbac.may(ctx, user, right.on(key)); err != nil {
		return nil, err
	} else if !allowed {
		return nil, &DeniedError{fmt.Sprintf("user %q may not %s; ask an admin for the role berth-user in namespace %q", user.Name, right, key.Namespace)}
	}
	var ws berth.Workspace
	if err := g.workspaces.Get(ctx, key, &ws, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	if user.owns(&ws) || (right.guests && user.isGuestOf(&ws)) {
		return &ws, nil
	}
	if right.admins {
		if allowed, err := g.rbac.may(ctx, user, administer.on(key)); err != nil {
			return nil, err
		} else if allowed {
			return &ws, nil
		}
	}
	if right.guests {
		return nil, &DeniedError{fmt.Sprintf("workspace %q is not shared with user %q; its owner can add them to spec.sharing", key.Name, user.Name)}
	}
	return nil, &DeniedError{fmt.Sprintf("only the owner of workspace %q or an admin may change it, and user %q is neither", key.Name, user.Name)}
}
