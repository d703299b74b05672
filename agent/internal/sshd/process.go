package sshd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// process is a session's shell, which leads a process group of its own.
type process struct {
	cmd *exec.Cmd
	// pipes are the server's ends of its standard streams, unless it has a terminal.
	pipes []io.Closer
	// exited is closed once ending is set.
	exited chan struct{}
	ending ending
	// abandoned is closed once nobody waits for the ending.
	abandoned chan struct{}
}

// ending is an exit code, or else the signal that killed a process.
type ending struct {
	code   int
	signal syscall.Signal
}

func (e ending) report(channel ssh.Channel) {
	// If the client has gone, there is nobody to tell.
	if name := unix.SignalName(e.signal); name != "" {
		_, _ = channel.SendRequest("exit-signal", false, ssh.Marshal(struct {
			Signal            string
			CoreDumped        bool
			Message, Language string
		}{Signal: strings.TrimPrefix(name, "SIG")}))
		return
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(e.code)}))
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{}), abandoned: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.ending.code = 255
		// Not cmd.Wait, which would close the pipes before they have been read.
		state, err := cmd.Process.Wait()
		if err != nil {
			return
		}
		p.ending.code = state.ExitCode()
		if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			p.ending = ending{code: 128 + int(status.Signal()), signal: status.Signal()}
		}
	}()
	return p, nil
}

// startOnPipes also returns what relays the process's streams, until all that share them have closed them.
func startOnPipes(cmd *exec.Cmd, channel ssh.Channel) (*process, func() ending, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return nil, nil, err
	}
	p, err := startProcess(cmd)
	if err != nil {
		return nil, nil, err
	}
	p.pipes = []io.Closer{stdin, stdout, stderr}
	return p, func() ending {
		go func() {
			_, _ = io.Copy(stdin, channel) // a command need not read its input
			_ = stdin.Close()
			_, _ = io.Copy(io.Discard, channel)
		}()
		var output sync.WaitGroup
		output.Go(func() { _, _ = io.Copy(channel, stdout) })
		output.Go(func() { _, _ = io.Copy(channel.Stderr(), stderr) })
		output.Wait()
		return p.wait()
	}, nil
}

// startOnTerminal also returns what relays the terminal, until the process has exited.
func startOnTerminal(cmd *exec.Cmd, t *terminal, channel ssh.Channel) (*process, func() ending, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = t.tty, t.tty, t.tty
	p, err := startProcess(cmd)
	if err != nil {
		return nil, nil, err
	}
	_ = t.tty.Close()
	return p, func() ending {
		go func() { _, _ = io.Copy(t.master, channel) }()
		t.copyUntil(channel, p.exited)
		return p.wait()
	}, nil
}

func (p *process) wait() ending {
	select {
	case <-p.exited:
		return p.ending
	case <-p.abandoned:
		return ending{code: 255}
	}
}

// signal signals the process and its group. The name lacks the prefix SIG.
func (p *process) signal(name string) error {
	signal := unix.SignalNum("SIG" + name)
	if signal == 0 {
		return fmt.Errorf("there is no signal %.20q", name)
	}
	select {
	case <-p.exited: // its id may be another's by now
		return os.ErrProcessDone
	default:
		return syscall.Kill(-p.cmd.Process.Pid, signal)
	}
}

// hangUp tells the process, but not its group, that the client has gone. What it has started in the
// background runs on, as an editor's server expects to.
func (p *process) hangUp() {
	_ = p.cmd.Process.Signal(syscall.SIGHUP) // it has usually exited
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
	close(p.abandoned)
}
