package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/berth-project/berth/hub/internal/cli/remote"
)

// portPair is a port here, where "0" means any, and one in the workspace.
type portPair struct{ local, remote string }

func (a *app) portForwardCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:     "port-forward NAME [LOCAL:]PORT...",
		Short:   "Forward local ports to a workspace's localhost, until interrupted",
		Example: a.examples("port-forward thesis 6006", "port-forward thesis 8000:80 :5432"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < 2 {
				return fmt.Errorf("give a NAME and a PORT; usage: %s", cmd.UseLine())
			}
			pairs := make([]portPair, len(args)-1)
			for i, arg := range args[1:] {
				var err error
				if pairs[i], err = parsePortPair(arg); err != nil {
					return err
				}
			}
			if net.ParseIP(address) == nil && address != "localhost" {
				return fmt.Errorf("--address: %q is not an IP address", address)
			}
			return a.reach(cmd.Context(), args[0], func(ws *remote.Workspace) error { return a.forwardPorts(cmd.Context(), ws, address, pairs) })
		},
	}
	cmd.Flags().StringVar(&address, "address", "127.0.0.1", "The address to listen on; whoever can reach it reaches the ports")
	return cmd
}

func parsePortPair(text string) (portPair, error) {
	local, far, paired := strings.Cut(text, ":")
	if !paired {
		far = local
	} else if local == "" {
		local = "0"
	}
	_, localErr := strconv.ParseUint(local, 10, 16)
	if port, err := strconv.ParseUint(far, 10, 16); err != nil || localErr != nil || port == 0 {
		return portPair{}, fmt.Errorf("%q: use PORT, LOCAL:PORT or :PORT, with ports from 1 to 65535", text)
	}
	return portPair{local, far}, nil
}

func (a *app) forwardPorts(ctx context.Context, ws *remote.Workspace, address string, pairs []portPair) error {
	var running sync.WaitGroup
	defer running.Wait()
	forwarding, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	client, err := ws.SSH(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	running.Go(func() {
		_ = client.Wait() // its error names only the layer that noticed
		stop(lostConnection(ws))
	})
	for _, pair := range pairs {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, pair.local))
		if err != nil {
			return fmt.Errorf("%w; pick another local port with LOCAL:%s", err, pair.remote)
		}
		defer listener.Close()
		if err := a.say("forwarding %s to port %s of %s", listener.Addr(), pair.remote, ws.Name); err != nil {
			return err
		}
		running.Go(func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					stop(err)
					return
				}
				running.Go(func() { a.forwardConnection(forwarding, client, conn, pair.remote) })
			}
		})
	}
	<-forwarding.Done()
	if interrupted := ctx.Err() != nil; interrupted {
		return nil
	}
	return context.Cause(forwarding)
}

func (a *app) forwardConnection(ctx context.Context, client *ssh.Client, near net.Conn, port string) {
	defer near.Close()
	defer context.AfterFunc(ctx, func() { _ = near.Close() })()
	far, err := client.Dial("tcp", "localhost:"+port)
	if refused, ok := errors.AsType[*ssh.OpenChannelError](err); ok {
		a.progress("port %s did not take a connection: %s", port, refused.Message)
	}
	if err != nil {
		return
	}
	defer far.Close()
	var both sync.WaitGroup
	both.Go(func() {
		if _, err := io.Copy(near, far); err != nil {
			_ = far.Close() // nobody reads what it sends
		}
		closeWrite(near)
	})
	if _, err := io.Copy(far, near); err != nil && !errors.Is(err, io.EOF) { // EOF: far is closed, but may have more to read
		_ = far.Close()
	}
	closeWrite(far)
	both.Wait()
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it may be closed altogether
	}
}
