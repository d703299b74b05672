package entry

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/tunnel"
)

func (e *Entry) openLog(ctx context.Context, pod *corev1.Pod, wanted tunnel.LogOptions) (tunnel.Session, error) {
	options, err := logOptions(pod, wanted)
	if err != nil {
		return nil, err
	}
	log, stop, err := outlast(ctx, func(ctx context.Context) (io.ReadCloser, error) { return e.Runner.Logs(ctx, pod, options) })
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, conn tunnel.Conn) error {
		defer log.Close()
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		go func() { // a quiet log would otherwise be followed for ever
			defer stop()
			_, _ = conn.Read(make([]byte, 1))
		}()
		_, err := io.Copy(conn, log)
		return err
	}, nil
}

func logOptions(pod *corev1.Pod, wanted tunnel.LogOptions) (*corev1.PodLogOptions, error) {
	options := &corev1.PodLogOptions{
		Container: cmp.Or(wanted.Container, member.MainContainer),
		Follow:    wanted.Follow, Previous: wanted.Previous, Timestamps: wanted.Timestamps,
	}
	if wanted.TailLines > 0 {
		options.TailLines = &wanted.TailLines
	}
	if wanted.SinceSeconds > 0 {
		options.SinceSeconds = &wanted.SinceSeconds
	}
	var names []string
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		names = append(names, container.Name)
	}
	if !slices.Contains(names, options.Container) {
		return nil, tunnel.Refuse(tunnel.Undeclared, "the workspace has no container %.63q; it has %s", options.Container, strings.Join(names, ", "))
	}
	return options, nil
}
