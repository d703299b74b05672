package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) snapshotsCommand() *cobra.Command {
	var o output
	cmd := &cobra.Command{
		Use:     "snapshots NAME",
		Short:   "List the snapshots of an Async home",
		Example: a.examples("snapshots thesis"),
		Args:    oneName,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.snapshots(cmd.Context(), args[0], o) },
	}
	o.addFlag(cmd)
	return cmd
}

func (a *app) snapshots(ctx context.Context, name string, o output) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws, err := a.getWorkspace(ctx, hub, name)
	if err != nil {
		return err
	}
	snapshots := ws.Status.Snapshots
	switch {
	case !ws.Spec.Storage.Async():
		return fmt.Errorf("workspace %q has no snapshots, as its storage.type is not Async", name)
	case o.structured():
		return o.print(a.Out, snapshots)
	case len(snapshots.Items) == 0:
		a.progress("No snapshots yet. Take one with: %s snapshot %s", a.name, name)
		return nil
	}
	rows := [][]string{{"ID", "TIME", "AGE", "SIZE", "CLUSTER", "REASON"}}
	for _, s := range snapshots.Items {
		reason := s.Reason
		if snapshots.Head != nil && snapshots.Head.ID == s.ID {
			reason += " (head)"
		}
		rows = append(rows, []string{
			s.ID.Short(), s.Time.UTC().Format(time.RFC3339), duration.HumanDuration(time.Since(s.Time.Time)),
			fmt.Sprintf("%.1fMi", s.Size.AsApproximateFloat64()/(1<<20)), orDash(s.Cluster), reason,
		})
	}
	return (&table{out: a.Out}).print(rows...)
}

func (a *app) snapshotCommand() *cobra.Command {
	var f resultFlags
	cmd := &cobra.Command{
		Use:     "snapshot NAME",
		Short:   "Store a snapshot of an Async home now",
		Example: a.examples("snapshot thesis"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(args[0]), Type: berth.OperationSnapshot}, f, "")
		},
	}
	f.addFlags(cmd, "it is stored")
	waitWithoutLimit(cmd)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var (
		f    resultFlags
		path string
	)
	cmd := &cobra.Command{
		Use:     "restore NAME SNAPSHOT",
		Short:   "Return a home, or a path in it, to a snapshot",
		Long:    "Return an Async home, or a path in it, to a snapshot. The workspace restarts, and what it holds now is stored as a snapshot first.",
		Example: a.examples("restore thesis 3f9a1c07", "restore thesis 3f9a1c07 --path chapters/two.tex"),
		Args:    twoArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), berth.WorkspaceOperationSpec{
				Workspace: berth.ObjectName(args[0]), Type: berth.OperationRestore,
				Restore: &berth.RestoreRequest{Snapshot: berth.SnapshotID(args[1]), Path: path},
			}, f, args[0])
		},
	}
	cmd.Flags().StringVar(&path, "path", "", "Restore only this file or directory, relative to the home")
	f.addFlags(cmd, "it is restored")
	waitWithoutLimit(cmd)
	return cmd
}

func (a *app) cloneCommand() *cobra.Command {
	var (
		f        resultFlags
		snapshot string
	)
	cmd := &cobra.Command{
		Use:     "clone NAME NEW-NAME",
		Short:   "Make a new workspace with the same spec and files",
		Example: a.examples("clone thesis experiment", "clone thesis last-week --snapshot 3f9a1c07"),
		Args:    twoArguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), berth.WorkspaceOperationSpec{
				Workspace: berth.ObjectName(args[0]), Type: berth.OperationClone,
				Clone: &berth.CloneRequest{Name: berth.ObjectName(args[1]), Snapshot: berth.SnapshotID(snapshot)},
			}, f, args[1])
		},
	}
	cmd.Flags().StringVar(&snapshot, "snapshot", "", "Start from this snapshot; by default one is taken now")
	f.addFlags(cmd, "the clone is Running")
	waitWithoutLimit(cmd)
	return cmd
}

func (a *app) undeleteCommand() *cobra.Command {
	var f resultFlags
	spec := berth.WorkspaceOperationSpec{Type: berth.OperationUndelete}
	cmd := &cobra.Command{
		Use:     "undelete NAME",
		Short:   "Bring back a deleted Async workspace from its last snapshot",
		Example: a.examples("undelete thesis"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			spec.Workspace = berth.ObjectName(args[0])
			return a.operate(cmd.Context(), spec, f, args[0])
		},
	}
	cmd.Flags().StringVar(&spec.Undelete.ID, "id", "", "The workspace's id, if several had the name")
	cmd.Flags().StringVar(&spec.Owner, "owner", "", "Its owner, if that is someone else; for admins")
	f.addFlags(cmd, "it is Running")
	waitWithoutLimit(cmd)
	return cmd
}

func twoArguments(cmd *cobra.Command, args []string) error {
	if len(args) != 2 || args[0] == "" || args[1] == "" {
		return fmt.Errorf("give two arguments; usage: %s", cmd.UseLine())
	}
	return nil
}
