package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"k8s.io/kubectl/pkg/util/term"

	"github.com/berth-project/berth/hub/internal/cli/remote"
)

// interruptGrace is how long an interrupted command has to end before it is hung up on.
const interruptGrace = 3 * time.Second

type execFlags struct{ stdin, tty bool }

func (a *app) execCommand() *cobra.Command {
	var f execFlags
	cmd := &cobra.Command{
		Use:     "exec NAME -- COMMAND [ARGUMENT...]",
		Short:   "Run a command in a workspace, and exit with its status",
		Example: a.examples("exec thesis -- nvidia-smi", "exec thesis -it -- bash"),
		Args:    nameBeforeDash,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return fmt.Errorf("give a COMMAND; usage: %s", cmd.UseLine())
			}
			return a.reach(cmd.Context(), args[0], func(ws *remote.Workspace) error { return a.execute(cmd.Context(), ws, args[1:], f) })
		},
	}
	cmd.Flags().BoolVarP(&f.stdin, "stdin", "i", false, "Pass standard input to the command")
	cmd.Flags().BoolVarP(&f.tty, "tty", "t", false, "Give the command a terminal, and pass it your keys")
	return cmd
}

func (a *app) execute(ctx context.Context, ws *remote.Workspace, command []string, f execFlags) error {
	client, err := ws.SSH(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, func() { _ = client.Close() }) })()
	session, err := client.NewSession()
	if err != nil {
		return fmt.Errorf("starting a session: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = session.Signal(ssh.SIGINT) })()
	session.Stdout, session.Stderr = a.Out, a.ErrOut
	if f.stdin || f.tty {
		session.Stdin = a.In
	}
	run := func() error { return session.Run("exec " + shellWords(command...)) }
	if f.tty {
		err = a.onTerminal(session, run)
	} else {
		err = run()
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exitCodeError(exit.ExitStatus())
	}
	if _, ok := errors.AsType[*ssh.ExitMissingError](err); ok {
		if ctx.Err() != nil {
			return errors.New("interrupted; the command had not ended, and was hung up on")
		}
		return fmt.Errorf("%w before the command ended", lostConnection(ws))
	}
	return err
}

// onTerminal gives a session a terminal that follows the user's, for as long as it runs.
func (a *app) onTerminal(session *ssh.Session, run func() error) error {
	tty := term.TTY{In: a.In, Out: a.Out, Raw: true}
	if !tty.IsTerminalIn() {
		a.warn("standard input is not a terminal, so the command gets none")
		return run()
	}
	size := cmp.Or(tty.GetSize(), &term.TerminalSize{Width: 80, Height: 24})
	if err := session.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), int(size.Height), int(size.Width), nil); err != nil {
		return fmt.Errorf("asking for a terminal: %w", err)
	}
	if sizes := tty.MonitorSize(size); sizes != nil {
		go func() {
			for size := sizes.Next(); size != nil && session.WindowChange(int(size.Height), int(size.Width)) == nil; {
				size = sizes.Next()
			}
		}()
	}
	return tty.Safe(run)
}

func lostConnection(ws *remote.Workspace) error {
	return fmt.Errorf("the connection to workspace %q was lost", ws.Name)
}
