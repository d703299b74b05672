package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/drain"
)

func (a *app) cordonCommand() *cobra.Command {
	return a.setCordonCommand("cordon", "Place no more workspaces on a member", true)
}

func (a *app) uncordonCommand() *cobra.Command {
	return a.setCordonCommand("uncordon", "Place workspaces on a member again", false)
}

func (a *app) setCordonCommand(verb, summary string, cordoned bool) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " NAME",
		Short:   summary,
		Example: a.examples(verb + " east"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := a.hub()
			if err != nil {
				return err
			}
			if err := a.setCordon(cmd.Context(), hub, args[0], cordoned); err != nil {
				return err
			}
			return a.say("member %s %sed", args[0], verb)
		},
	}
}

// setCordon also ends a drain.
func (a *app) setCordon(ctx context.Context, hub *cluster, name string, cordoned bool) error {
	member := &berth.MemberCluster{}
	member.Name = name
	return a.aboutMember(name, hub.Patch(ctx, member, drain.Patch(cordoned, nil)))
}

func (a *app) aboutMember(name string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no member %q; see %q", name, a.name+" clusters")
	}
	return err
}
