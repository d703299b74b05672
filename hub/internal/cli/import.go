package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/importer"
)

func (a *app) importCommand() *cobra.Command {
	var o output
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Print Berth manifests for Kubeflow's workspaces, kinds and notebooks",
		Long: "Print Berth manifests for Kubeflow's Workspaces, WorkspaceKinds and Notebooks, and warn of whatever cannot\n" +
			"be carried over. Other objects pass through. The file - is standard input. No cluster is needed.",
		Example: a.examples("import kind.yaml workspaces.yaml > berth.yaml", "import - < notebooks.json"),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("give a FILE, or - for standard input; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.importFiles(args, o) },
	}
	o.addFlag(cmd)
	return cmd
}

func (a *app) importFiles(names []string, o output) error {
	inputs := make([]importer.Input, len(names))
	for i, name := range names {
		if name == "-" {
			inputs[i] = importer.Input{Name: "standard input", Reader: a.In}
			continue
		}
		file, err := os.Open(name) //nolint:gosec // reading the user's own file is the point
		if err != nil {
			return err
		}
		defer file.Close() // needed until the import ends
		inputs[i] = importer.Input{Name: name, Reader: file}
	}
	warnings, err := importer.Run(inputs, a.Out, importer.Options{JSON: o.value == formatJSON})
	for _, warning := range warnings {
		a.warn(warning)
	}
	return err
}
