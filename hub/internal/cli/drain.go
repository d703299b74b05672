package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/drain"
)

func (a *app) drainCommand() *cobra.Command {
	var (
		wait     waitFlags
		settings berth.MemberDrain
	)
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Cordon a member and move its workspaces elsewhere",
		Long: "Cordon a member, move each of its workspaces that can move, paused ones too, and list those that cannot. " +
			"The drain goes on if this command ends early; cordon or uncordon stops it.",
		Example: a.examples("drain east", "drain east --to west --parallel 8"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.drain(cmd.Context(), args[0], settings, wait) },
	}
	cmd.Flags().Int32Var(&settings.Parallel, "parallel", 4, "The most moves at once")
	cmd.Flags().StringVar(&settings.Cluster, "to", "", "The `MEMBER` to move to; by default the scheduler chooses")
	cmd.Flags().BoolVar(&settings.DiscardFiles, "discard-files", false, "Also move running workspaces that have no persistent home, which lose their files")
	wait.addTimeoutFlag(cmd)
	waitWithoutLimit(cmd)
	return cmd
}

// drainage follows one drain.
type drainage struct {
	hub      *cluster
	member   *berth.MemberCluster
	progress drain.Progress
}

func (a *app) drain(ctx context.Context, name string, settings berth.MemberDrain, wait waitFlags) error {
	if settings.Parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	d := &drainage{hub: hub, member: &berth.MemberCluster{}}
	d.member.Name = name
	if err := drain.Begin(ctx, hub, d.member, settings); err != nil {
		return a.aboutMember(name, err)
	}
	if err := a.newWaiter(wait).poll(ctx, "the drain, which goes on", d.moves); err != nil {
		return err
	}
	if err := a.setCordon(ctx, hub, name, true); err != nil {
		return err
	}
	if stuck := d.progress.Stuck; len(stuck) > 0 {
		rows := [][]string{{"NAMESPACE", "NAME", "WHY IT STAYS"}}
		for _, s := range stuck {
			rows = append(rows, []string{s.Workspace.Namespace, s.Workspace.Name, s.Why})
		}
		if err := (&table{out: a.Out}).print(rows...); err != nil {
			return err
		}
		return fmt.Errorf("%d of %d workspaces stay on %s, which is cordoned", len(stuck), d.progress.Total(), name)
	}
	if err := a.newWaiter(waitFlags{timeout: defaultTimeout}).poll(ctx, "the old copies to be removed", d.leftovers); err != nil {
		return err
	}
	return a.say("member %s drained", name)
}

// moves returns the reason to wait on, or "" once every move has ended.
func (d *drainage) moves(ctx context.Context) (reason string, err error) {
	var member berth.MemberCluster
	if err := d.hub.Get(ctx, client.ObjectKeyFromObject(d.member), &member); err != nil {
		return "", err
	}
	if member.Spec.Drain == nil {
		return "", fmt.Errorf("someone has stopped the drain of %s", member.Name)
	}
	// Only the last look lists the whole fleet, for a move that is on its way to the member.
	d.progress, err = drain.Observe(ctx, d.hub, &member, client.MatchingFields{"status.cluster": member.Name})
	if err == nil && d.progress.Left() == 0 {
		d.progress, err = drain.Observe(ctx, d.hub, &member)
	}
	if err != nil || d.progress.Left() == 0 {
		return "", err
	}
	reason = fmt.Sprintf("[%d/%d] ", d.progress.Ended(), d.progress.Total())
	if len(d.progress.Moving) == 0 {
		return reason + "waiting for the hub to begin the next move", nil
	}
	ws := d.progress.Moving[0]
	return reason + withMessage(client.ObjectKeyFromObject(ws).String(), ws.Status.StateMessage), nil
}

func (d *drainage) leftovers(ctx context.Context) (string, error) {
	progress, err := drain.Observe(ctx, d.hub, d.member)
	if len(progress.Leaving) == 0 {
		return "", err
	}
	ws := progress.Leaving[0]
	return fmt.Sprintf("Waiting for %s to remove old copies: %d, such as that of %s, which says: %s",
		d.member.Name, len(progress.Leaving), client.ObjectKeyFromObject(ws), ws.Status.StateMessage), nil
}
