package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"

	"github.com/coder/websocket"
	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/cli/remote"
)

func (a *app) sshCommand() *cobra.Command {
	var stdio bool
	cmd := &cobra.Command{
		Use:     "ssh NAME [-- SSH-ARGUMENT...]",
		Short:   "Run OpenSSH's ssh against a workspace",
		Example: a.examples("ssh thesis", "ssh thesis -- -A git pull"),
		Args:    nameBeforeDash,
		RunE: func(cmd *cobra.Command, args []string) error {
			if stdio && len(args) > 1 {
				return errors.New("--stdio takes no arguments for ssh")
			}
			return a.reach(cmd.Context(), args[0], func(ws *remote.Workspace) error {
				if stdio {
					return a.relayStdio(cmd.Context(), ws)
				}
				return a.runSSH(cmd, ws, args[1:])
			})
		},
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "Carry an SSH connection on standard input and output, as a ProxyCommand does")
	return cmd
}

func (a *app) runSSH(cmd *cobra.Command, ws *remote.Workspace, extra []string) error {
	self, err := a.ownCommand(cmd)
	if err != nil {
		return err
	}
	host := sshHost{self, ws.Namespace, ws.Name}
	var args []string
	for _, option := range host.options() {
		args = append(args, "-o", option)
	}
	// OpenSSH takes options after the host too.
	client := exec.CommandContext(cmd.Context(), "ssh", append(append(args, host.alias()), extra...)...) //nolint:gosec // The arguments are the user's own.
	client.Stdin, client.Stdout, client.Stderr = a.In, a.Out, a.ErrOut
	client.Cancel = func() error { return client.Process.Signal(syscall.SIGTERM) } // so that it restores the terminal
	err = client.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitCodeError(exit.ExitCode())
	}
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("ssh is not on the PATH; install OpenSSH's client, or run %q", a.name+" exec "+ws.Name+" -it -- sh")
	}
	if err != nil {
		return fmt.Errorf("running ssh: %w", err)
	}
	return nil
}

func (a *app) relayStdio(ctx context.Context, ws *remote.Workspace) error {
	conn, err := ws.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		if _, err := io.Copy(conn, a.In); err == nil { // the client has gone
			_ = conn.Close()
		}
	}()
	// The client knows whether the end came too soon, and says so. Only the hub's reason adds to that.
	_, err = io.Copy(a.Out, conn)
	if closed, ok := errors.AsType[websocket.CloseError](err); ok && closed.Reason != "" {
		return fmt.Errorf("%w: %s", lostConnection(ws), closed.Reason)
	}
	return nil
}
