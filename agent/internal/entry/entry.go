// Package entry opens what the hub asks for through the tunnel. The hub names a workspace and never an
// address, so a hub that is broken or hostile reaches only what the member's own assignments declare.
package entry

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/sshlaunch"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/tunnel"
)

// Tracker is told of the use of workspaces, by id.
type Tracker interface {
	// Touch notes that a person has just used the workspace.
	Touch(id string)
	// Hold counts the workspace as in use until release is called.
	Hold(id string) (release func())
}

// Launcher starts an SSH server, which ends when its connection is closed or the context ends.
type Launcher interface {
	Start(ctx context.Context, exec sshlaunch.Exec) (net.Conn, error)
}

// Entry is the way into one member's workspaces.
type Entry struct {
	// Cache holds the member's AssignedWorkspaces, and their StatefulSets and pods.
	Cache   client.Reader
	Dial    podexec.Dialer
	Runner  podexec.Runner
	SSH     Launcher
	Tracker Tracker
}

// Open is a [tunnel.Opener].
func (e *Entry) Open(ctx context.Context, target tunnel.Target) (tunnel.Session, error) {
	found, err := e.observe(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := found.admit(target); err != nil {
		return nil, err
	}
	switch target.Service {
	case tunnel.ServicePort:
		return e.openPort(ctx, found, target.Port)
	case tunnel.ServiceLogs:
		return e.openLog(ctx, found.pod, target.Logs)
	case tunnel.ServiceSSH:
		return e.openSSH(ctx, found.pod, target.ID)
	case tunnel.ServiceUse:
		e.Tracker.Touch(target.ID)
		return func(context.Context, tunnel.Conn) error { return nil }, nil
	default:
		return nil, tunnel.Refuse(tunnel.Undeclared, "the member's agent has no service %.63q; upgrade it", target.Service)
	}
}

func (e *Entry) observe(ctx context.Context, target tunnel.Target) (found facts, err error) {
	if found.workspace, err = cached[member.AssignedWorkspace](ctx, e.Cache, "", target.ID); found.workspace == nil {
		return found, err
	}
	ws := found.workspace
	if found.set, err = cached[appsv1.StatefulSet](ctx, e.Cache, ws.Spec.Namespace, render.Name(ws)); err != nil {
		return found, err
	}
	found.pod, err = cached[corev1.Pod](ctx, e.Cache, ws.Spec.Namespace, render.PodName(ws))
	return found, err
}

// cached returns the cache's own object, which must not be changed, or nil if there is none.
func cached[T any, P interface {
	*T
	client.Object
}](ctx context.Context, cache client.Reader, namespace, name string) (*T, error) {
	object := new(T)
	err := cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object), client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("looking up the workspace: %w", err)
	}
	return object, nil
}

func (e *Entry) openPort(ctx context.Context, found facts, id string) (tunnel.Session, error) {
	port, err := found.port(id)
	if err != nil {
		return nil, err
	}
	server, err := e.Dial(ctx, "tcp", net.JoinHostPort(found.pod.Status.PodIP, strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("port %d of pod %s/%s takes no connection; check that its server listens on all addresses: %w",
			port, found.pod.Namespace, found.pod.Name, err)
	}
	return tunnel.Splice(server), nil
}

// outlast starts something that the context bounds only while it starts. Its own context ends with stop.
func outlast[T io.Closer](ctx context.Context, start func(context.Context) (T, error)) (started T, stop func(), err error) {
	own, stop := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, stop)
	started, err = start(own)
	if !detach() {
		if err == nil {
			_ = started.Close()
		}
		err = fmt.Errorf("the container did not answer in time: %w", context.Cause(ctx))
	}
	if err != nil {
		stop()
	}
	return started, stop, err
}
