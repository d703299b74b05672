package member

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

type facts struct {
	clusterID string
	health    delivery.Health
	capacity  scheduler.Capacity
	placed    []*berth.Workspace
	stores    []string
	orphans   []*link.Report
	now       metav1.Time
}

// State is the state of a member's link. A member that was silent before this hub took the lead gets
// no second grace period, so a dead cluster does not hold up placement after each restart.
func State(cluster *berth.MemberCluster, health delivery.Health) delivery.State {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, berth.ConditionReady)
	if health.State == delivery.Awaited && ready != nil && ready.Reason == berth.ReasonMemberSilent {
		return delivery.Silent
	}
	return health.State
}

// nextStatus changes only what is known, so a hub that has just started rewrites nothing.
func nextStatus(cluster *berth.MemberCluster, f facts) berth.MemberClusterStatus {
	status := *cluster.Status.DeepCopy()
	set := func(condition metav1.Condition) {
		condition.ObservedGeneration, condition.LastTransitionTime = cluster.Generation, f.now
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	status.ClusterID = f.clusterID
	status.Workspaces = int32(len(f.placed))
	if ready, known := readiness(cluster, f); known {
		ready.Type = berth.ConditionReady
		set(ready)
	}
	if f.health.State != delivery.Connected {
		return status
	}
	set(clockCondition(f.health.ClockSkewed))
	status.AgentVersion = operator.Truncate(f.health.Hello.AgentVersion, 128)
	status.KubernetesVersion = operator.Truncate(f.health.Hello.KubernetesVersion, 128)
	status.Nodes, status.Allocatable, status.Free = f.capacity.Nodes, f.capacity.Allocatable, f.capacity.Free
	status.OrphanCount, status.Orphans = int32(len(f.orphans)), describeOrphans(f.orphans)
	return status
}

func readiness(cluster *berth.MemberCluster, f facts) (ready metav1.Condition, known bool) {
	switch state := f.health.State; {
	case !cluster.DeletionTimestamp.IsZero() && len(f.placed) == 0 && len(f.stores) > 0:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: berth.ReasonLeaving, Message: fmt.Sprintf(
			"Leaving once StorageCluster %q is deleted; if the cluster is gone, run `berth leave %s --abandon`", f.stores[0], cluster.Name)}, true
	case !cluster.DeletionTimestamp.IsZero():
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: berth.ReasonLeaving, Message: fmt.Sprintf(
			"Leaving once its %d workspaces are deleted; if the cluster is gone, run `berth leave %s --abandon`", len(f.placed), cluster.Name)}, true
	case state == delivery.Connected:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: berth.ReasonConnected, Message: "The agent is connected"}, true
	case state == delivery.NotJoined:
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: berth.ReasonNotJoined, Message: fmt.Sprintf(
			"No cluster has joined under this name; run `berth join %s`", cluster.Name)}, true
	case state == delivery.Silent:
		message := "The agent is silent; ConfigMap berth-agent-status on the member says why. Its workspaces run on"
		if f.health.Refusal != "" {
			message = "The hub refuses the agent's messages: " + f.health.Refusal
		}
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: berth.ReasonMemberSilent, Message: message}, true
	default:
		return metav1.Condition{}, false
	}
}

func clockCondition(skewed bool) metav1.Condition {
	if skewed {
		return metav1.Condition{Type: berth.ConditionClockInSync, Status: metav1.ConditionFalse, Reason: berth.ReasonClockSkewed, Message: fmt.Sprintf(
			"The member's clock is more than %s from the hub's; Berth does not depend on it, but check its time service", delivery.MaxClockSkew)}
	}
	return metav1.Condition{Type: berth.ConditionClockInSync, Status: metav1.ConditionTrue, Reason: berth.ReasonClockInSync, Message: "The member's clock agrees with the hub's"}
}
