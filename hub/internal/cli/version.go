package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/pkg/operator"
)

type versions struct {
	Client string `json:"client"`
	Hub    string `json:"hub,omitempty"`
}

func (a *app) versionCommand() *cobra.Command {
	var (
		o          output
		clientOnly bool
	)
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the versions of this program and of the hub",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			found := versions{Client: operator.BuildVersion()}
			var err error
			if !clientOnly {
				found.Hub, err = a.hubVersion(cmd.Context())
			}
			return errors.Join(a.printVersions(found, o), err)
		},
	}
	cmd.Flags().BoolVar(&clientOnly, "client", false, "Do not ask the hub")
	o.addFlag(cmd)
	return cmd
}

func (a *app) hubVersion(ctx context.Context) (string, error) {
	hub, err := a.hub()
	if err != nil {
		return "", err
	}
	info, err := a.readHubInfo(ctx, hub)
	return info.version, err
}

func (a *app) printVersions(found versions, o output) error {
	if o.structured() {
		return o.print(a.Out, found)
	}
	if err := a.say("Client: %s", found.Client); err != nil || found.Hub == "" {
		return err
	}
	return a.say("Hub:    %s", found.Hub)
}
