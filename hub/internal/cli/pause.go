package cli

import (
	"github.com/spf13/cobra"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.setPausedCommand("pause", "Stop a workspace's pod and keep its claims", berth.WorkspacePaused)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.setPausedCommand("resume", "Start a paused workspace", berth.WorkspaceRunning)
}

func (a *app) setPausedCommand(verb, summary string, want berth.WorkspaceState) *cobra.Command {
	var f resultFlags
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   summary,
		Example: a.examples(verb + " thesis"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editWorkspace(cmd.Context(), args[0], f, func(spec *berth.WorkspaceSpec) error {
				spec.Paused = want == berth.WorkspacePaused
				return nil
			})
		},
	}
	f.addFlags(cmd, "it is "+string(want))
	return cmd
}
