// Package podexec is how the agent gets at a running pod: over the network, and through the API server.
package podexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

// Runner runs commands in containers and reads their logs.
type Runner interface {
	// Exec runs the command, without a terminal, until it exits or the context ends. Its input is closed
	// when Stdin ends. A status other than zero is an [ExitError]. A read of Stdin may outlast the call.
	Exec(ctx context.Context, pod *corev1.Pod, command Command) error
	// Logs returns a container's log, which can be read until the context ends.
	Logs(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (io.ReadCloser, error)
}

// Command is a program to run in a container. A stream that is nil is not attached; one must be.
type Command struct {
	Container      string
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// ExitError says that a command ran, and failed.
type ExitError struct {
	Code int
}

func (e *ExitError) Error() string { return fmt.Sprintf("the command exited with status %d", e.Code) }

type apiServer struct {
	config *rest.Config
	core   corev1client.CoreV1Interface
}

// New returns a Runner that works through the API server.
func New(config *rest.Config) (Runner, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the member: %w", err)
	}
	return apiServer{config, core}, nil
}

func (s apiServer) Exec(ctx context.Context, pod *corev1.Pod, command Command) error {
	executor, err := s.executor(pod, command)
	if err == nil {
		err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr})
	}
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return &ExitError{Code: exit.Code}
	}
	if err != nil {
		return fmt.Errorf("running a command in pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// executor tries a WebSocket, and then SPDY for an API server or a proxy that does not take one.
func (s apiServer) executor(pod *corev1.Pod, command Command) (remotecommand.Executor, error) {
	address := s.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{
			Container: command.Container, Command: command.Args,
			Stdin: command.Stdin != nil, Stdout: command.Stdout != nil, Stderr: command.Stderr != nil,
		}, scheme.ParameterCodec).URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(s.config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(s.config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, needsSPDY)
}

func needsSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

func (s apiServer) Logs(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	log, err := s.core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the log of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return log, nil
}
