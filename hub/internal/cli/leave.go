package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cli/release"
)

type leaveFlags struct {
	resultFlags

	member  memberFlags
	abandon bool
}

// departure is what a member still holds when it leaves.
type departure struct {
	Member     string          `json:"member"`
	Workspaces []leftWorkspace `json:"workspaces"`
	// UnlistedOrphans counts the orphans beyond those that the member's status has room for.
	UnlistedOrphans int `json:"unlistedOrphans,omitempty"`
}

type leftWorkspace struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Owner     string `json:"owner,omitempty"`
	ID        string `json:"id,omitempty"`
	Orphan    bool   `json:"orphan,omitempty"`
}

func (a *app) leaveCommand() *cobra.Command {
	var f leaveFlags
	cmd := &cobra.Command{
		Use:   "leave NAME",
		Short: "Remove a member from the hub",
		Long: "Remove a member that has no workspaces. With --abandon, remove it whatever it has, and list what is left\n" +
			"there. With --member-context, also uninstall its agent. No workspace or claim is ever deleted.",
		Example: a.examples("leave east --member-context east", "leave west --abandon"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.leave(cmd.Context(), args[0], f) },
	}
	cmd.Flags().BoolVar(&f.abandon, "abandon", false, "Do not wait for the member, and leave its workspaces running there")
	f.member.addFlags(cmd)
	f.wait.addTimeoutFlag(cmd)
	f.output.addFlag(cmd)
	return cmd
}

func (a *app) leave(ctx context.Context, name string, f leaveFlags) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	var member *cluster
	if f.member.given() {
		if member, err = a.member(f.member); err != nil {
			return err
		}
		if err := checkAgent(ctx, hub, member, f.member.namespace, name); err != nil {
			return err
		}
	}
	left := departure{Member: name, Workspaces: []leftWorkspace{}}
	var record berth.MemberCluster
	switch err := hub.Get(ctx, client.ObjectKey{Name: name}, &record); {
	case apierrors.IsNotFound(err) && member != nil:
		a.progress("the hub has no member %q, so only its agent is left to remove", name)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the hub has no member %q; see %q", name, a.name+" clusters")
	case err != nil:
		return fmt.Errorf("reading MemberCluster %q: %w", name, err)
	default:
		if err := a.removeMember(ctx, hub, &record, f, &left); err != nil {
			return err
		}
	}
	// The hub's record of what is left is gone, so print it before anything else can fail.
	if err := errors.Join(a.printDeparture(left, f.output), stopHosting(ctx, hub, name)); err != nil || member == nil {
		return err
	}
	return a.removeAgent(ctx, member, f.member.namespace)
}

// checkAgent makes sure that a mistyped context does not cost another member its agent.
func checkAgent(ctx context.Context, hub, member *cluster, namespace, name string) error {
	if err := checkIdentity(ctx, hub, member, name); err != nil {
		return err
	}
	var identity corev1.Secret
	if err := member.Get(ctx, client.ObjectKey{Namespace: namespace, Name: identitySecretName}, &identity); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the agent's identity: %w", err)
	}
	if own := string(identity.Data["member"]); own != "" && own != name {
		return fmt.Errorf("the agent at %s belongs to member %q, not %q; check --member-context", member.config.Host, own, name)
	}
	return nil
}

func (a *app) removeMember(ctx context.Context, hub *cluster, member *berth.MemberCluster, f leaveFlags, left *departure) error {
	var placed berth.WorkspaceList
	if err := hub.List(ctx, &placed); err != nil {
		return fmt.Errorf("listing the member's workspaces: %w", err)
	}
	// A copy that is arriving, or retired with changes to rescue, holds the member as an active one does.
	placed.Items = slices.DeleteFunc(placed.Items, func(ws berth.Workspace) bool {
		return ws.Status.Cluster != member.Name &&
			!slices.ContainsFunc(ws.Status.Placements, func(p berth.Placement) bool { return p.Cluster == member.Name })
	})
	if len(placed.Items) > 0 && !f.abandon {
		return stillInUse(member.Name, placed.Items)
	}
	left.add(placed.Items, member.Status)
	if f.abandon {
		if err := mergeMetadata(ctx, hub, member, metav1.ObjectMeta{Annotations: map[string]string{berth.AnnotationAbandon: "true"}}); err != nil {
			return fmt.Errorf("marking member %q as abandoned: %w", member.Name, err)
		}
	}
	if err := hub.Delete(ctx, member, client.Preconditions{UID: &member.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	source := watchSource{cluster: hub, list: &berth.MemberClusterList{}}
	_, err := follow(ctx, a.newWaiter(f.wait), fmt.Sprintf("member %q to be removed", member.Name), source, member, judgeLeave)
	return err
}

func stillInUse(member string, placed []berth.Workspace) error {
	names := make([]string, len(placed))
	for i := range placed {
		names[i] = client.ObjectKeyFromObject(&placed[i]).String()
	}
	return fmt.Errorf("member %q still has workspaces; move or delete them, or leave them there with --abandon:\n%s", member, strings.Join(names, "\n"))
}

func judgeLeave(member *berth.MemberCluster, gone bool) (string, error) {
	if gone {
		return "", nil
	}
	if ready := meta.FindStatusCondition(member.Status.Conditions, berth.ConditionReady); ready != nil && ready.Reason == berth.ReasonLeaving {
		return withMessage(ready.Reason, ready.Message), nil
	}
	return "the hub has not yet released the member", nil
}

func (d *departure) add(placed []berth.Workspace, status berth.MemberClusterStatus) {
	for i := range placed {
		ws := &placed[i]
		d.Workspaces = append(d.Workspaces, leftWorkspace{ws.Namespace, ws.Name, ws.Spec.Owner, ws.Status.ID, false})
	}
	for _, orphan := range status.Orphans {
		d.Workspaces = append(d.Workspaces, leftWorkspace{orphan.Namespace, orphan.Name, orphan.Owner, orphan.ID, true})
	}
	d.UnlistedOrphans = max(0, int(status.OrphanCount)-len(status.Orphans))
}

func (a *app) printDeparture(left departure, o output) error {
	if o.structured() {
		return o.print(a.Out, left)
	}
	if len(left.Workspaces) == 0 {
		return a.say("member %s removed", left.Member)
	}
	if err := a.say("member %s removed; these workspaces and their claims are left there:", left.Member); err != nil {
		return err
	}
	rows := make([][]string, 0, len(left.Workspaces)+1)
	rows = append(rows, []string{"NAMESPACE", "NAME", "OWNER", "ID", "ORPHAN"})
	for _, ws := range left.Workspaces {
		rows = append(rows, []string{ws.Namespace, ws.Name, orDash(ws.Owner), orDash(ws.ID), strconv.FormatBool(ws.Orphan)})
	}
	if err := (&table{out: a.Out}).print(rows...); err != nil || left.UnlistedOrphans == 0 {
		return err
	}
	return a.say(`and %d more orphans, which "kubectl get assignedworkspaces" lists on the member`, left.UnlistedOrphans)
}

// removeAgent uninstalls first: that takes the agent's rights, so it cannot make a new identity.
func (a *app) removeAgent(ctx context.Context, member *cluster, namespace string) error {
	switch err := (release.Release{Chart: release.Agent, Namespace: namespace}).Uninstall(member.config); {
	case errors.Is(err, release.ErrNotInstalled):
		a.warn(err.Error() + "; if the agent came from manifests, remove them where they are kept")
	case err != nil:
		return err
	}
	in := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	for _, object := range []client.Object{
		&corev1.Secret{ObjectMeta: in(tokenSecretName)},
		&corev1.Secret{ObjectMeta: in(identitySecretName)},
		&corev1.Secret{ObjectMeta: in(proxySecretName)},
		&corev1.ConfigMap{ObjectMeta: in(agentStatusName)},
	} {
		if err := member.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing %s from the member: %w", object.GetName(), err)
		}
	}
	a.progress("removed the agent's identity and token from namespace %s", namespace)
	return nil
}
