package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) clustersCommand() *cobra.Command {
	var o output
	cmd := &cobra.Command{
		Use:     "clusters",
		Short:   "List member clusters, with their health and free room",
		Example: a.examples("clusters"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.clusters(cmd.Context(), o) },
	}
	o.addFlag(cmd)
	return cmd
}

func (a *app) clusters(ctx context.Context, o output) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	var list berth.MemberClusterList
	if err := hub.List(ctx, &list); err != nil {
		return fmt.Errorf("listing members: %w", err)
	}
	if o.structured() {
		return o.printObject(a.Out, hub.Scheme(), &list)
	}
	if len(list.Items) == 0 {
		a.progress("No members. Add one with: %s join NAME --member-context CONTEXT", a.name)
		return nil
	}
	rows := make([][]string, 0, len(list.Items)+1)
	rows = append(rows, []string{"NAME", "STATE", "NODES", "WORKSPACES", "FREE CPU", "FREE MEMORY", "AGENT", "LABELS", "AGE", "MESSAGE"})
	for i := range list.Items {
		rows = append(rows, memberRow(&list.Items[i]))
	}
	return (&table{out: a.Out}).print(rows...)
}

func memberRow(member *berth.MemberCluster) []string {
	const gibibyte = 1 << 30
	status := member.Status
	state, message := memberState(member)
	return []string{
		member.Name, state, strconv.Itoa(int(status.Nodes)), strconv.Itoa(int(status.Workspaces)),
		freeOf(status, corev1.ResourceCPU, 1, ""), freeOf(status, corev1.ResourceMemory, gibibyte, "Gi"),
		orDash(status.AgentVersion), orDash(labels.Set(member.Labels).String()), age(member), message,
	}
}

func freeOf(status berth.MemberClusterStatus, name corev1.ResourceName, unit float64, suffix string) string {
	total, known := status.Allocatable[name]
	if !known {
		return "-"
	}
	free := status.Free[name]
	return fmt.Sprintf("%.1f/%.1f%s", free.AsApproximateFloat64()/unit, total.AsApproximateFloat64()/unit, suffix)
}

// memberState sums up a member in a word or two, and says what needs attention.
func memberState(member *berth.MemberCluster) (state, message string) {
	var notes []string
	switch ready := meta.FindStatusCondition(member.Status.Conditions, berth.ConditionReady); {
	case ready == nil:
		state = berth.ReasonNotJoined
	case ready.Status == metav1.ConditionTrue:
		state = berth.ConditionReady
	default:
		state, notes = ready.Reason, append(notes, ready.Message)
	}
	if member.Spec.Unschedulable {
		state += ",Cordoned"
	}
	if clock := meta.FindStatusCondition(member.Status.Conditions, berth.ConditionClockInSync); clock != nil && clock.Status == metav1.ConditionFalse {
		notes = append(notes, clock.Message)
	}
	if count := member.Status.OrphanCount; count > 0 {
		notes = append(notes, fmt.Sprintf("orphaned workspaces: %d", count))
	}
	return state, strings.Join(notes, "; ")
}
