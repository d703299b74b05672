// Package quota reads a namespace's WorkspaceQuotas, and keeps their status. The scheduler enforces them.
package quota

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// In returns a namespace's quotas, read-only.
func In(ctx context.Context, c client.Reader, namespace string) ([]berth.WorkspaceQuota, error) {
	var quotas berth.WorkspaceQuotaList
	if err := c.List(ctx, &quotas, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the namespace's quotas: %w", err)
	}
	return quotas.Items, nil
}

// MaxPriority returns the highest priority that a workspace of the kind may have under the quotas.
func MaxPriority(k *berth.WorkspaceKind, quotas []berth.WorkspaceQuota) berth.Priority {
	var allowed *berth.Priority
	for i := range quotas {
		if most := quotas[i].Spec.MaxPriority; most != nil && (allowed == nil || *most < *allowed) {
			allowed = most
		}
	}
	if allowed == nil {
		return k.Spec.Scheduling.Priority
	}
	return max(*allowed, k.Spec.Scheduling.Priority)
}

// Priority returns a workspace's priority. Admission refuses one that is too high, but the limit may have fallen since.
func Priority(ws *berth.Workspace, k *berth.WorkspaceKind, quotas []berth.WorkspaceQuota) berth.Priority {
	if ws.Spec.Priority == nil {
		return k.Spec.Scheduling.Priority
	}
	return min(*ws.Spec.Priority, MaxPriority(k, quotas))
}
