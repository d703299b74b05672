package entry

import (
	"context"
	"io"
	"net"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/tunnel"
)

func (e *Entry) openSSH(ctx context.Context, pod *corev1.Pod, id string) (tunnel.Session, error) {
	exec := func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
		return e.Runner.Exec(ctx, pod, podexec.Command{Container: member.MainContainer, Args: args, Stdin: stdin, Stdout: stdout, Stderr: stderr})
	}
	server, stop, err := outlast(ctx, func(ctx context.Context) (net.Conn, error) { return e.SSH.Start(ctx, exec) })
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, conn tunnel.Conn) error {
		defer stop()
		defer e.Tracker.Hold(id)()
		return tunnel.Splice(server)(ctx, conn)
	}, nil
}
