// Package access says who is asking, and whether they may enter a workspace. A browser is known by a
// session, which comes from OIDC or from a one-time link; the CLI is known by the hub's API server.
package access

import (
	"context"
	"maps"
	"slices"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// User is someone as the hub's RBAC knows them.
type User struct {
	Name   string              `json:"n"`
	UID    string              `json:"u,omitempty"`
	Groups []string            `json:"g,omitempty"`
	Extra  map[string][]string `json:"e,omitempty"`
}

// extraUntil holds the end of the sign-in that a user comes from. As an extra it survives a trip through
// the API server, so no chain of links and tokens can outlast that sign-in.
const extraUntil = "berth.dev/signed-in-until"

func (u User) endingAt(end time.Time) User {
	extra := map[string][]string{}
	maps.Copy(extra, u.Extra)
	extra[extraUntil] = []string{end.UTC().Format(time.RFC3339Nano)}
	u.Extra = extra
	return u
}

// end returns the zero time, which is long past, for a limit that cannot be read.
func (u User) end() (end time.Time, limited bool) {
	values := u.Extra[extraUntil]
	if len(values) == 0 {
		return end, false
	}
	end, _ = time.Parse(time.RFC3339Nano, values[0])
	return end, true
}

// WhileSignedIn returns a context that ends, with the cause, when the user's sign-in does, if that is known.
func (u User) WhileSignedIn(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	if end, limited := u.end(); limited {
		return context.WithDeadlineCause(ctx, end, cause)
	}
	return ctx, func() {}
}

// MayEnter reports whether the workspace is the user's, or is shared with them. RBAC must agree.
func (u User) MayEnter(ws *berth.Workspace) bool { return u.owns(ws) || u.isGuestOf(ws) }

func (u User) owns(ws *berth.Workspace) bool { return u.Name != "" && u.Name == ws.Spec.Owner }

func (u User) isGuestOf(ws *berth.Workspace) bool {
	sharing := ws.Spec.Sharing
	return slices.Contains(sharing.Users, u.Name) ||
		slices.ContainsFunc(u.Groups, func(group string) bool { return slices.Contains(sharing.Groups, group) })
}
