package cli

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/cli/remote"
)

func (a *app) openCommand() *cobra.Command {
	var (
		port      string
		printOnly bool
		out       output
	)
	cmd := &cobra.Command{
		Use:     "open NAME",
		Short:   "Open a workspace in the browser, signed in as you",
		Example: a.examples("open thesis", "open thesis --port tensorboard --print"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.reach(cmd.Context(), args[0], func(ws *remote.Workspace) error {
				link, err := ws.Link(cmd.Context(), port)
				if err != nil {
					return err
				}
				if out.structured() {
					return out.print(a.Out, link)
				}
				if !printOnly {
					if err = browse(cmd.Context(), link.URL); err == nil {
						return a.say("workspace %s opened in the browser", ws.Name)
					}
					a.warn("no browser could be started (" + err.Error() + "); this link works once")
				}
				return a.say("%s", link.URL)
			})
		},
	}
	cmd.Flags().StringVar(&port, "port", "", "The id of one of the kind's ports; by default, the first")
	cmd.Flags().BoolVar(&printOnly, "print", false, "Print the link, which works once, and start no browser")
	out.addFlag(cmd)
	return cmd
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
