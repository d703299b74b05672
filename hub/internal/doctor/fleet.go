package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/join"
)

func (d Doctor) members(ctx context.Context) (findings []Finding, err error) {
	var info corev1.ConfigMap
	if _, err := d.get(ctx, join.InfoConfigMap, &info); err != nil {
		return nil, err
	}
	var members berth.MemberClusterList
	if err := d.Client.List(ctx, &members); err != nil {
		return nil, err
	}
	if len(members.Items) == 0 {
		return []Finding{warning("there are none, so no workspace can run", "Run berth join NAME --member-context CONTEXT.")}, nil
	}
	for i := range members.Items {
		findings = append(findings, examineMember(&members.Items[i], info.Data[join.InfoVersion])...)
	}
	if len(findings) == 0 {
		findings = append(findings, fine("%d of %[1]d are ready", len(members.Items)))
	}
	return findings, nil
}

func examineMember(member *berth.MemberCluster, hubVersion string) (findings []Finding) {
	name, status := member.Name, member.Status
	rejoin := fmt.Sprintf("Run berth join %s --member-context CONTEXT.", name)
	switch ready := meta.FindStatusCondition(status.Conditions, berth.ConditionReady); {
	case ready == nil || ready.Reason == berth.ReasonNotJoined:
		return []Finding{warning(name+" has not joined", rejoin)}
	case ready.Status != metav1.ConditionTrue:
		findings = append(findings, problem(name+" is not ready: "+ready.Message, "Read the log of the Deployment berth-agent on it, and check that it can dial the hub."))
	case status.Nodes == 0:
		findings = append(findings, warning(name+" has no node that is ready and not cordoned", "See kubectl get nodes on it."))
	}
	if clock := meta.FindStatusCondition(status.Conditions, berth.ConditionClockInSync); clock != nil && clock.Status == metav1.ConditionFalse {
		findings = append(findings, warning(name+": "+clock.Message, "Synchronise the clocks of its nodes and the hub's."))
	}
	if hubVersion != "" && status.AgentVersion != "" && status.AgentVersion != hubVersion {
		findings = append(findings, warning(fmt.Sprintf("%s runs agent %s, and the hub is %s", name, status.AgentVersion, hubVersion), rejoin))
	}
	if status.OrphanCount > 0 {
		findings = append(findings, warning(fmt.Sprintf("%s holds workspaces that the hub does not know: %d", name, status.OrphanCount), "Adopt or remove them with berth orphans."))
	}
	return findings
}

func (d Doctor) workspaceKinds(ctx context.Context) ([]Finding, error) {
	var kinds berth.WorkspaceKindList
	if err := d.Client.List(ctx, &kinds); err != nil {
		return nil, err
	}
	if len(kinds.Items) == 0 {
		return []Finding{warning("there are none, so no workspace can be made", "Apply a WorkspaceKind, such as one in deploy/samples.")}, nil
	}
	return []Finding{fine("%d to choose from", len(kinds.Items))}, nil
}

func (d Doctor) workspaces(ctx context.Context) (findings []Finding, err error) {
	var workspaces berth.WorkspaceList
	if err := d.Client.List(ctx, &workspaces); err != nil {
		return nil, err
	}
	var failing, unsaved []string
	for i := range workspaces.Items {
		ws := &workspaces.Items[i]
		if ws.Status.State == berth.WorkspaceError {
			failing = append(failing, client.ObjectKeyFromObject(ws).String())
		}
		if home.Overdue(ws) {
			unsaved = append(unsaved, client.ObjectKeyFromObject(ws).String())
		}
	}
	if len(failing) > 0 {
		findings = append(findings, warning("in Error: "+some(failing), "berth list -A says why."))
	}
	if len(unsaved) > 0 {
		findings = append(findings, problem("with changes that no snapshot holds: "+some(unsaved), "Read each one's condition Saved, and check that the store has room."))
	}
	if len(findings) == 0 {
		findings = append(findings, fine("none of %d is in Error or overdue for a snapshot", len(workspaces.Items)))
	}
	return findings, nil
}
