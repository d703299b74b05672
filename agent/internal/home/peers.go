package home

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

func namedClaims(ws *member.AssignedWorkspace) (names []string) {
	for _, ref := range ws.Spec.Template.References() {
		if ref.Kind == member.ReferenceClaim {
			names = append(names, ref.Name)
		}
	}
	return names
}

// SharesNamedClaims reports whether a change to the workspace can change where its neighbours may run.
func SharesNamedClaims(ws *member.AssignedWorkspace) bool { return len(namedClaims(ws)) > 0 }

// neighbours returns the cache's own copies of the namespace's other workspaces.
func (h *Home) neighbours(ctx context.Context) ([]member.AssignedWorkspace, error) {
	var all member.AssignedWorkspaceList
	if err := h.member.Client.List(ctx, &all, client.MatchingFields{IndexNamespace: h.ws.Spec.Namespace}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the namespace's workspaces: %w", err)
	}
	return slices.DeleteFunc(all.Items, func(ws member.AssignedWorkspace) bool { return ws.Name == h.ws.Name }), nil
}

// findPeers returns the Peers of a pod with these claims. A common claim comes first in any pod's.
func (h *Home) findPeers(ctx context.Context, own []string) ([]string, error) {
	if len(own) == 0 {
		return nil, nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := h.member.Client.List(ctx, &claims, client.InNamespace(h.ws.Spec.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing claims: %w", err)
	}
	anywhere := map[string]bool{}
	for i := range claims.Items {
		anywhere[claims.Items[i].Name] = !needsOneNode(&claims.Items[i])
	}
	binding := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return anywhere[name] })
	}
	neighbours, err := h.neighbours(ctx)
	var others [][]string
	for i := range neighbours {
		ws := &neighbours[i]
		var names []string
		if isCommon(ws) {
			names = append(names, ClaimName(ws))
		}
		if !ws.Spec.Paused {
			names = append(names, namedClaims(ws)...)
		}
		others = append(others, binding(names))
	}
	return peers(binding(own), others), err
}

func needsOneNode(claim *corev1.PersistentVolumeClaim) bool {
	modes := slices.Concat(claim.Spec.AccessModes, claim.Status.AccessModes)
	return slices.Contains(modes, corev1.ReadWriteOnce) && !slices.Contains(modes, corev1.ReadWriteMany)
}

// peers returns the first of a pod's claims, then the first of each pod that a chain of shared claims
// ties it to. Neighbours that have only the common claim therefore come and go without changing it.
func peers(own []string, others [][]string) []string {
	if len(own) == 0 {
		return nil
	}
	tied := map[string]bool{}
	var firsts []string
	for next := own; next != nil; {
		for _, name := range next {
			tied[name] = true
		}
		if next[0] != own[0] {
			firsts = append(firsts, next[0])
		}
		next = nil
		if i := slices.IndexFunc(others, func(names []string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return tied[name] })
		}); i >= 0 {
			next, others = others[i], slices.Concat(others[:i], others[i+1:])
		}
	}
	slices.Sort(firsts)
	return append([]string{own[0]}, slices.Compact(firsts)...)
}
