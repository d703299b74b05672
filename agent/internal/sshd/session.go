package sshd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// maxEnvBytes bounds the variables that a client adds to a session.
const maxEnvBytes = 128 << 10

// session is a channel that runs one shell, command or file transfer.
type session struct {
	server  *server
	channel ssh.Channel

	env      []string
	envBytes int
	terminal *terminal
	process  *process
	started  bool
	hasAgent bool
}

func (s *server) serveSession(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n := &session{server: s, channel: channel, env: slices.Clone(s.account.Env)}
	for request := range requests {
		run, err := n.handle(ctx, request)
		if err != nil && request.WantReply && !n.started && !errors.Is(err, errors.ErrUnsupported) {
			_, _ = fmt.Fprintf(channel.Stderr(), "berth: %s: %v\r\n", request.Type, err) // a refusal carries no reason
		}
		_ = request.Reply(err == nil, nil)
		if run != nil { // only now: the reply must not come after the channel's end
			n.started = true
			s.running.Go(func() {
				defer channel.Close()
				end := run()
				_ = channel.CloseWrite()
				end.report(channel)
			})
		}
	}
	if n.process != nil {
		n.process.hangUp()
	}
	if n.terminal != nil {
		n.terminal.close()
	}
}

// handle returns what the session is to run, if that is what the request says.
func (n *session) handle(ctx context.Context, request *ssh.Request) (run func() ending, err error) {
	switch request.Type {
	case "shell", "exec", "subsystem":
		return n.start(request)
	case "env":
		return nil, n.setEnv(request.Payload)
	case "pty-req":
		return nil, n.openTerminal(request.Payload)
	case "window-change":
		var size windowSize
		if n.terminal == nil || ssh.Unmarshal(request.Payload, &size) != nil {
			return nil, errors.ErrUnsupported
		}
		return nil, n.terminal.resize(size)
	case "signal":
		var signal struct{ Name string }
		if n.process == nil || ssh.Unmarshal(request.Payload, &signal) != nil {
			return nil, errors.ErrUnsupported
		}
		return nil, n.process.signal(signal.Name)
	case "auth-agent-req@openssh.com":
		return nil, n.forwardAgent(ctx)
	}
	return nil, errors.ErrUnsupported
}

func (n *session) setEnv(payload []byte) error {
	var v struct{ Name, Value string }
	if err := ssh.Unmarshal(payload, &v); err != nil {
		return err
	}
	if v.Name == "" || strings.Contains(v.Name, "=") || strings.Contains(v.Name+v.Value, "\x00") {
		return fmt.Errorf("%.40q is not a valid variable", v.Name)
	}
	if n.envBytes+len(payload) > maxEnvBytes {
		return fmt.Errorf("a session's variables may take %d KiB", maxEnvBytes>>10)
	}
	n.env, n.envBytes = append(n.env, v.Name+"="+v.Value), n.envBytes+len(payload)
	return nil
}

func (n *session) openTerminal(payload []byte) (err error) {
	var request struct {
		Term                         string
		Columns, Rows, Width, Height uint32
		Modes                        []byte
	}
	if err := ssh.Unmarshal(payload, &request); err != nil {
		return err
	}
	if n.terminal != nil || n.started {
		return errors.New("it is too late for a terminal")
	}
	n.terminal, err = newTerminal(windowSize{request.Columns, request.Rows, request.Width, request.Height}, request.Modes)
	if err != nil {
		return err
	}
	n.env = append(n.env, "TERM="+request.Term, "SSH_TTY="+n.terminal.tty.Name())
	return nil
}

func (n *session) start(request *ssh.Request) (run func() ending, err error) {
	if n.started {
		return nil, errors.New("the session has already started")
	}
	var argument struct{ Text string }
	if request.Type != "shell" {
		if err := ssh.Unmarshal(request.Payload, &argument); err != nil {
			return nil, err
		}
	}
	if request.Type == "subsystem" {
		if argument.Text != "sftp" {
			return nil, fmt.Errorf("there is sftp, but no %.40q", argument.Text)
		}
		return n.serveFiles, nil
	}
	// Not a login shell: /etc/profile would replace the PATH that the image has set.
	cmd := exec.Command(n.server.account.Shell) //nolint:gosec,noctx // Running commands is the purpose, and they may outlive the connection.
	if request.Type == "exec" {
		cmd.Args = append(cmd.Args, "-c", argument.Text)
	}
	cmd.Dir, cmd.Env = n.server.account.Dir, n.env
	if n.terminal != nil {
		n.process, run, err = startOnTerminal(cmd, n.terminal, n.channel)
	} else {
		n.process, run, err = startOnPipes(cmd, n.channel)
	}
	return run, err
}

func (n *session) serveFiles() ending {
	var options []sftp.ServerOption
	if dir := n.server.account.Dir; dir != "" {
		options = append(options, sftp.WithServerWorkingDirectory(dir))
	}
	files, err := sftp.NewServer(n.channel, options...)
	if err == nil {
		err = files.Serve()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		_, _ = fmt.Fprintln(n.channel.Stderr(), "berth: sftp:", err)
		return ending{code: 1}
	}
	return ending{}
}
