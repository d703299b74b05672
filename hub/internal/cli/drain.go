package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

type drainFlags struct {
	wait     waitFlags
	parallel int
	request  berth.MoveRequest
}

func (a *app) drainCommand() *cobra.Command {
	var f drainFlags
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Cordon a member and move its workspaces elsewhere",
		Long: "Cordon a member, move each of its workspaces that can move, paused ones too, and list those that cannot. " +
			"If this command ends early, moves that have begun go on; run it again for the rest.",
		Example: a.examples("drain east", "drain east --to west --parallel 8"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.drain(cmd.Context(), args[0], f) },
	}
	cmd.Flags().IntVar(&f.parallel, "parallel", 4, "The most moves at once")
	cmd.Flags().StringVar(&f.request.Cluster, "to", "", "The `MEMBER` to move to; by default the scheduler chooses")
	cmd.Flags().BoolVar(&f.request.DiscardFiles, "discard-files", false, "Also move running workspaces that have no persistent home, which lose their files")
	f.wait.addTimeoutFlag(cmd)
	waitWithoutLimit(cmd)
	return cmd
}

// drainage is one run of drain.
type drainage struct {
	*app

	hub    *cluster
	member string
	flags  drainFlags

	mu    sync.Mutex
	ended int
	// stuck has a row for each workspace that stays.
	stuck [][]string
}

func (a *app) drain(ctx context.Context, name string, f drainFlags) error {
	if f.parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	if err := a.setCordon(ctx, hub, name, true); err != nil {
		return err
	}
	d, w := &drainage{app: a, hub: hub, member: name, flags: f}, a.newWaiter(f.wait)
	if err := w.run(ctx, "the workspaces to move", func(ctx context.Context) error {
		w.reason = "moves that have begun go on"
		return d.moveAll(ctx)
	}); err != nil {
		return err
	}
	if len(d.stuck) > 0 {
		slices.SortFunc(d.stuck, slices.Compare)
		if err := (&table{out: a.Out}).print(append([][]string{{"NAMESPACE", "NAME", "WHY IT STAYS"}}, d.stuck...)...); err != nil {
			return err
		}
		return fmt.Errorf("%d of %d workspaces stay on %s, which is cordoned", len(d.stuck), d.ended, name)
	}
	if err := a.newWaiter(waitFlags{timeout: defaultTimeout}).poll(ctx, "the old copies to be removed", d.leftovers); err != nil {
		return err
	}
	return a.say("member %s drained", name)
}

// tenants returns the workspaces that have a copy on the member.
func (d *drainage) tenants(ctx context.Context) ([]berth.Workspace, error) {
	var list berth.WorkspaceList
	if err := d.hub.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing workspaces: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(ws berth.Workspace) bool {
		return !slices.ContainsFunc(ws.Status.Placements, func(p berth.Placement) bool { return p.Cluster == d.member })
	}), nil
}

// moveAll also waits for moves that others began, to or from the member, and then sees what is left.
func (d *drainage) moveAll(ctx context.Context) error {
	tenants, err := d.tenants(ctx)
	if err != nil {
		return err
	}
	tenants = slices.DeleteFunc(tenants, func(ws berth.Workspace) bool { return ws.Status.Cluster != d.member && !ws.Status.Move.UnderWay() })
	d.progress("Member %s is cordoned. Workspaces to move: %d", d.member, len(tenants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(d.flags.parallel)
	for i := range tenants {
		group.Go(func() error {
			ws := &tenants[i]
			failure := d.move(ctx, ws)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			d.mu.Lock()
			defer d.mu.Unlock()
			d.ended++
			outcome := "has left"
			if failure != nil {
				outcome, d.stuck = "stays", append(d.stuck, []string{ws.Namespace, ws.Name, failure.Error()})
			}
			d.progress("[%d/%d] %s %s", d.ended, len(tenants), client.ObjectKeyFromObject(ws), outcome)
			return nil
		})
	}
	return group.Wait()
}

// move returns why the workspace stays, if it does.
func (d *drainage) move(ctx context.Context, ws *berth.Workspace) error {
	key, w := client.ObjectKeyFromObject(ws), d.newWaiter(waitFlags{})
	gone := false
	ws, err := follow(ctx, w, "its move", watchSource{cluster: d.hub, list: &berth.WorkspaceList{}}, ws, func(ws *berth.Workspace, deleted bool) (string, error) {
		if gone = deleted || !ws.DeletionTimestamp.IsZero(); gone || !ws.Status.Move.UnderWay() {
			return "", nil
		}
		return key.String() + ": " + ws.Status.StateMessage, nil
	})
	if err != nil || gone || ws.Status.Cluster != d.member {
		return err
	}
	op := newOperation(ws.Namespace, berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(ws.Name), Type: berth.OperationMove, Move: d.flags.request})
	if err := d.hub.Create(ctx, op); err != nil {
		return err
	}
	source := watchSource{cluster: d.hub, list: &berth.WorkspaceOperationList{}}
	_, err = follow(ctx, w, "its move", source, op, func(op *berth.WorkspaceOperation, deleted bool) (string, error) {
		if op.Status.State == berth.OperationFailed {
			return "", errors.New(op.Status.StateMessage)
		}
		if reason, err := judgeOperation(op, deleted); reason == "" {
			return "", err
		}
		return withMessage(key.String(), op.Status.StateMessage), nil
	})
	return err
}

func (d *drainage) leftovers(ctx context.Context) (string, error) {
	tenants, err := d.tenants(ctx)
	if len(tenants) == 0 {
		return "", err
	}
	return fmt.Sprintf("Waiting for %s to remove old copies: %d, such as that of %s, which says: %s",
		d.member, len(tenants), client.ObjectKeyFromObject(&tenants[0]), tenants[0].Status.StateMessage), nil
}
