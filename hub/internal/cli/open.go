package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/cli/remote"
)

func (a *app) openCommand() *cobra.Command {
	var (
		port      string
		printOnly bool
		out       output
	)
	cmd := &cobra.Command{
		Use:     "open [NAME]",
		Short:   "Open a workspace, or with no name the console, in the browser, signed in as you",
		Example: a.examples("open", "open thesis", "open thesis --port tensorboard --print"),
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			link, what, err := a.linkTo(cmd.Context(), args, port)
			switch {
			case err != nil:
				return err
			case out.structured():
				return out.print(a.Out, link)
			case !printOnly:
				if err = browse(cmd.Context(), link.URL); err == nil {
					return a.say("%s opened in the browser", what)
				}
				a.warn("no browser could be started (" + err.Error() + "); this link works once")
			}
			return a.say("%s", link.URL)
		},
	}
	cmd.Flags().StringVar(&port, "port", "", "The id of one of the kind's ports; by default, the first")
	cmd.Flags().BoolVar(&printOnly, "print", false, "Print the link, which works once, and start no browser")
	out.addFlag(cmd)
	return cmd
}

// linkTo returns a link to the named workspace, or else to the console, and what to call that.
func (a *app) linkTo(ctx context.Context, names []string, port string) (link *connect.Link, what string, err error) {
	if len(names) > 0 {
		err = a.reach(ctx, names[0], func(ws *remote.Workspace) (err error) {
			link, err = ws.Link(ctx, port)
			return err
		})
		return link, "workspace " + names[0], err
	}
	if port != "" {
		return nil, "", errors.New("--port needs a workspace's NAME")
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, "", err
	}
	hub, err := a.hub()
	if err != nil {
		return nil, "", err
	}
	if link, err = remote.ConsoleLink(ctx, hub.config, namespace); errors.Is(err, remote.ErrNotServed) {
		err = a.notInstalled(err.Error())
	}
	return link, "the console", err
}

// browse waits only briefly for a failure, since some openers run for as long as the browser does.
func browse(ctx context.Context, address string) error {
	opener := []string{"xdg-open"}
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		opener = []string{browser}
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), opener[0], append(opener[1:], address)...) //nolint:gosec // The user names the browser.
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	select {
	case err := <-ended:
		return err
	case <-time.After(2 * time.Second):
		return nil
	}
}
