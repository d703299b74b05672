package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) adoptCommand() *cobra.Command {
	var (
		f       resultFlags
		storage storageFlags
	)
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Copy a workspace's named home claim into an Async home",
		Long: "Restart a workspace on an Async home, which has snapshots and can move, that starts as a copy of its home claim. " +
			"The claim is left as it is.",
		Example: a.examples("adopt thesis --storage-size 20Gi"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editWorkspace(cmd.Context(), args[0], f, func(spec *berth.WorkspaceSpec) error {
				claim := spec.PodTemplate.Volumes.Home
				if claim == "" {
					return fmt.Errorf("workspace %q names no home claim, so there is nothing to adopt", args[0])
				}
				spec.PodTemplate.Volumes.Home, spec.Storage = "", &berth.WorkspaceStorage{Type: berth.StorageAsync, CopyFrom: claim}
				return storage.applyTo(spec)
			})
		},
	}
	storage.addVolumeFlags(cmd)
	f.addFlags(cmd, "it runs on the new home")
	waitWithoutLimit(cmd)
	return cmd
}
