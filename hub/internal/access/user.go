// Package access says who is asking, and whether they may enter a workspace. A browser is known by a
// session, which comes from OIDC or from a one-time link; the CLI is known by the hub's API server.
package access

import (
	"slices"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// User is someone as the hub's RBAC knows them.
type User struct {
	Name   string              `json:"n"`
	UID    string              `json:"u,omitempty"`
	Groups []string            `json:"g,omitempty"`
	Extra  map[string][]string `json:"e,omitempty"`
}

func (u User) owns(ws *berth.Workspace) bool { return u.Name != "" && u.Name == ws.Spec.Owner }

func (u User) isGuestOf(ws *berth.Workspace) bool {
	sharing := ws.Spec.Sharing
	return slices.Contains(sharing.Users, u.Name) ||
		slices.ContainsFunc(u.Groups, func(group string) bool { return slices.Contains(sharing.Groups, group) })
}
