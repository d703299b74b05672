package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// orphan is a copy that the hub does not know, and where it is.
type orphan struct {
	berth.Orphan

	Member string `json:"member"`
}

// spec is as much as the member knows, which may be nothing.
func (o orphan) spec() (spec berth.WorkspaceSpec) {
	if o.Spec != nil {
		_ = json.Unmarshal(o.Spec.Raw, &spec) // the hub has encoded it
	}
	spec.Owner = o.Owner
	return spec
}

func (a *app) orphansCommand() *cobra.Command {
	var o output
	cmd := &cobra.Command{
		Use:     "orphans",
		Short:   "List, adopt or remove the copies that members hold and the hub does not know",
		Example: a.examples("orphans", "orphans adopt ID", "orphans remove ID --erase"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listOrphans(cmd.Context(), o) },
	}
	o.addFlag(cmd)
	cmd.AddCommand(a.adoptOrphanCommand(), a.removeOrphanCommand())
	return cmd
}

func (a *app) readOrphans(ctx context.Context) (*cluster, []orphan, error) {
	hub, err := a.hub()
	if err != nil {
		return nil, nil, err
	}
	var members berth.MemberClusterList
	if err := hub.List(ctx, &members); err != nil {
		return nil, nil, fmt.Errorf("listing members: %w", err)
	}
	orphans := []orphan{}
	for i := range members.Items {
		m := &members.Items[i]
		for _, o := range m.Status.Orphans {
			orphans = append(orphans, orphan{o, m.Name})
		}
		if more := int(m.Status.OrphanCount) - len(m.Status.Orphans); more > 0 {
			a.warn(fmt.Sprintf("%s has %d more, which are listed as these are dealt with", m.Name, more))
		}
	}
	return hub, orphans, nil
}

func (a *app) listOrphans(ctx context.Context, out output) error {
	_, orphans, err := a.readOrphans(ctx)
	switch {
	case err != nil:
		return err
	case out.structured():
		return out.print(a.Out, orphans)
	case len(orphans) == 0:
		a.progress("No orphans.")
		return nil
	}
	rows := [][]string{{"ID", "CLUSTER", "NAMESPACE", "NAME", "OWNER", "KIND", "HOME"}}
	for _, o := range orphans {
		spec := o.spec()
		rows = append(rows, []string{o.ID, o.Member, o.Namespace, o.Name, orDash(o.Owner), orDash(spec.Kind), homeCell(&berth.Workspace{Spec: spec})})
	}
	return (&table{out: a.Out}).print(rows...)
}

func (a *app) findOrphan(ctx context.Context, id, member string) (*cluster, orphan, error) {
	hub, orphans, err := a.readOrphans(ctx)
	orphans = slices.DeleteFunc(orphans, func(o orphan) bool { return o.ID != id || (member != "" && o.Member != member) })
	switch {
	case err != nil:
		return nil, orphan{}, err
	case len(orphans) == 0:
		return nil, orphan{}, fmt.Errorf("no orphan has the id %q; see %q", id, a.name+" orphans")
	case len(orphans) > 1:
		return nil, orphan{}, fmt.Errorf("%s and %s both have a copy with this id; choose with --cluster", orphans[0].Member, orphans[1].Member)
	}
	return hub, orphans[0], nil
}

func (a *app) adoptOrphanCommand() *cobra.Command {
	var (
		f       resultFlags
		pod     podFlags
		member  string
		restart bool
	)
	cmd := &cobra.Command{
		Use:   "adopt ID",
		Short: "Create the workspace that an orphan belongs to",
		Long: "Create the workspace that an orphan belongs to, pinned to its member, with its owner, kind, image, size and home. The hub takes no\n" +
			"member's word for variables and mounts: give those again as flags, or apply the workspace's own manifest instead.",
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, o, err := a.findOrphan(cmd.Context(), args[0], member)
			if err != nil {
				return err
			}
			ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}, Spec: o.spec()}
			ws.Spec.Placement.Cluster = o.Member // else one that cannot adopt its copy would start empty elsewhere
			switch err := pod.applyTo(&ws.Spec.PodTemplate); {
			case err != nil:
				return err
			case ws.Spec.Kind == "":
				return errors.New("its member does not say what kind it is; apply a Workspace with its namespace, name and owner")
			}
			if err := a.ensureNamespace(cmd.Context(), hub, ws.Namespace); err != nil {
				return err
			}
			if !restart {
				if err := checkSamePod(cmd.Context(), hub, ws.DeepCopy(), o); err != nil {
					return err
				}
			}
			if err := hub.Create(cmd.Context(), ws); err != nil {
				return err
			}
			return a.settle(cmd.Context(), hub, ws, f, "created")
		},
	}
	cmd.Flags().StringVar(&member, "cluster", "", "Its `MEMBER`, if several have the id")
	cmd.Flags().BoolVar(&restart, "restart", false, "Adopt it even if that replaces its pod")
	pod.addFlags(cmd)
	f.addFlags(cmd, "it is Running, or Paused if it was")
	return cmd
}

// ensureNamespace leaves it to a later request to fail for someone who may not see namespaces.
func (a *app) ensureNamespace(ctx context.Context, hub *cluster, name string) error {
	err := hub.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		a.progress("creating namespace %s", name)
		err = hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// checkSamePod judges the workspace as it would be stored, since its kind may have gained defaults.
func checkSamePod(ctx context.Context, hub *cluster, ws *berth.Workspace, o orphan) error {
	if err := hub.Create(ctx, ws, client.DryRunAll); err != nil || kind.Intent(ws) == o.Intent {
		return err
	}
	return errors.New("its pod has other variables, mounts or metadata than this workspace would, and would be replaced; " +
		"give them as flags, apply its own manifest, or allow that with --restart")
}

func (a *app) removeOrphanCommand() *cobra.Command {
	var (
		wait   waitFlags
		member string
		erase  bool
	)
	cmd := &cobra.Command{
		Use:   "remove ID",
		Short: "Stop an orphan and remove it from its member",
		Long:  "Stop an orphan and remove it from its member. A home on a claim stays there, unless --erase is given; of any other, only snapshots are left.",
		Args:  oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, o, err := a.findOrphan(cmd.Context(), args[0], member)
			if err != nil {
				return err
			}
			return a.removeOrphan(cmd.Context(), hub, o, erase, wait)
		},
	}
	cmd.Flags().StringVar(&member, "cluster", "", "Its `MEMBER`, if several have the id")
	cmd.Flags().BoolVar(&erase, "erase", false, "Also erase its managed home, as deleting its workspace would have")
	wait.addTimeoutFlag(cmd)
	return cmd
}

func (a *app) removeOrphan(ctx context.Context, hub *cluster, o orphan, erase bool, wait waitFlags) error {
	member := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: o.Member}}
	setRemoval := func(ctx context.Context, removals ...berth.OrphanRemoval) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			if err := hub.Get(ctx, client.ObjectKeyFromObject(member), member); err != nil {
				return err
			}
			patch := client.MergeFromWithOptions(member.DeepCopy(), client.MergeFromWithOptimisticLock{})
			remove(&member.Spec.RemoveOrphans, func(r berth.OrphanRemoval) bool { return r.ID == o.ID })
			member.Spec.RemoveOrphans = append(member.Spec.RemoveOrphans, removals...)
			return hub.Patch(ctx, member, patch)
		})
	}
	if err := setRemoval(ctx, berth.OrphanRemoval{ID: o.ID, Erase: erase}); err != nil {
		return err
	}
	_, err := follow(ctx, a.newWaiter(wait), "the orphan to be removed", watchSource{cluster: hub, list: &berth.MemberClusterList{}}, member.DeepCopy(),
		func(m *berth.MemberCluster, gone bool) (string, error) {
			if gone || !slices.ContainsFunc(m.Status.Orphans, func(left berth.Orphan) bool { return left.ID == o.ID }) {
				return "", nil
			}
			return o.Member + " still holds it", nil
		})
	// Left in place, the entry could remove a copy that has since been adopted and then lost again.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), exchangeTimeout)
	defer cancel()
	if err := errors.Join(err, client.IgnoreNotFound(setRemoval(cleanup))); err != nil {
		return err
	}
	if home := o.spec().Storage; home.OnClaim() && !erase {
		return a.say("orphan %s removed; its files stay on %s", o.ID, o.Member)
	}
	return a.say("orphan %s removed", o.ID)
}
