package admission

import (
	"testing"
)

const workspaceQuota = `{apiVersion: berth.dev/v1alpha1, kind: WorkspaceQuota, metadata: {namespace: team, generateName: q-}, spec: {}}`

func (s *suite) testScheduling(t *testing.T) {
	const badPreference = `preferredClusters: [{weight: 1, selector: ` + badSelector + `}]`
	for name, tc := range map[string]struct {
		base, patch string
		want        reply
	}{
		"a priority below the kind's": {workspace, `spec: {priority: -1}`, reply{}},
		"a priority above the kind's": {workspace, `spec: {priority: 1}`, refused("spec.priority")},
		"a preference for nothing":    {workspace, `spec: {placement: {preferredClusters: [{weight: 1}]}}`, refused("spec.placement.preferredClusters[0]")},
		"a malformed preference": {
			workspace, `spec: {placement: {` + badPreference + `}}`, refused("spec.placement.preferredClusters[0].selector.matchExpressions[0].values"),
		},
		"a kind's malformed selectors": {
			shellKind, `spec: {scheduling: {clusterSelector: ` + badSelector + `, ` + badPreference + `}}`,
			refused("spec.scheduling.clusterSelector.matchExpressions[0].values", "spec.scheduling.preferredClusters[0].selector.matchExpressions[0].values"),
		},
		"preemption with no probe": {shellKind, `spec: {scheduling: {preemptibleAfterIdleSeconds: 60}}`, refused("spec.scheduling.preemptibleAfterIdleSeconds")},
		"a node pool": {
			memberCluster, `spec: {autoscaling: {nodePools: [{name: a, maxNodes: 1, allocatable: {cpu: 500m, pods: 3, nvidia.com/gpu: 1}}]}}`, reply{},
		},
		"a malformed node pool": {
			memberCluster, `spec: {autoscaling: {nodePools: [{name: a, maxNodes: 1, allocatable: {gpu: 1}, taints: [{key: a, effect: Never}]}]}}`,
			refused("spec.autoscaling.nodePools[0].allocatable", "spec.autoscaling.nodePools[0].taints[0].effect"),
		},
		"every kind of limit": {
			workspaceQuota, `spec: {total: {workspaces: 0, cpu: 1500m, storage: 1Ti, hugepages-2Mi: 1Gi}, perOwner: {nvidia.com/gpu: 1}}`, reply{},
		},
		"ResourceQuota's names": {
			workspaceQuota, `spec: {total: {requests.cpu: 1, requests.nvidia.com/gpu: 1}, perOwner: {pods: 1}}`, refused("spec.total", "spec.total", "spec.perOwner"),
		},
		"negative and fractional limits": {
			workspaceQuota, `spec: {total: {cpu: -1, workspaces: 1500m}}`, refused("spec.total[cpu]", "spec.total[workspaces]"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, tc.want, s.admin.create(t, object(t, tc.base, tc.patch)))
		})
	}

	t.Run("a quota allows a higher priority, which outlasts it", func(t *testing.T) {
		quota, ws := object(t, workspaceQuota, `spec: {maxPriority: 5}`), object(t, workspace, `spec: {priority: 5}`)
		must(t, s.admin.Create(t.Context(), quota))
		equal(t, reply{}, s.author.create(t, ws))
		equal(t, refused("spec.priority"), s.author.patch(t, ws, `spec: {priority: 6}`))
		must(t, s.admin.Delete(t.Context(), quota))
		equal(t, reply{}, s.author.patch(t, ws, `spec: {paused: true}`))
	})
}
