package sshd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
)

// asServer makes the test binary act as berth-ssh.
const asServer = "BERTH_TEST_AS_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(asServer) == "" {
		os.Exit(m.Run())
	}
	if err := ServeStdio(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// bed lets stock OpenSSH reach a server, as the host "ws".
type bed struct {
	*testing.T

	// home is the server's, and local is the client's directory.
	home, local string
	env         []string
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	// A socket's path is too short for a test's name.
	dir, err := os.MkdirTemp("", "sshd-") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	self, err := os.Executable()
	must(t, err)
	b := &bed{T: t, home: filepath.Join(dir, "home"), local: filepath.Join(dir, "local"), env: []string{"PATH=" + os.Getenv("PATH"), "TERM=vt100"}}
	config := fmt.Sprintf(`ProxyCommand env -i PATH="$PATH" GORACE=atexit_sleep_ms=0 %s=1 SHELL=/bin/sh HOME=%s IMAGE=lab %s
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
`, asServer, b.home, self)
	must(t, errors.Join(os.Mkdir(b.home, 0o700), os.Mkdir(b.local, 0o700), os.WriteFile(filepath.Join(b.local, "config"), []byte(config), 0o600)))
	return b
}

func (b *bed) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	b.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append([]string{"-F", "config"}, args...)...)
	cmd.Dir, cmd.Env = b.local, b.env
	return cmd
}

type outcome struct {
	Stdout, Stderr string
	Code           int
}

func (b *bed) run(input, program string, args ...string) outcome {
	b.Helper()
	var stdout, stderr strings.Builder
	cmd := b.command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		b.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// hold starts ssh, and returns the first line that it prints. It runs until the test ends.
func (b *bed) hold(args ...string) (string, *os.Process) {
	b.Helper()
	cmd := b.command("ssh", args...)
	_, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	must(b.T, errors.Join(inErr, outErr, cmd.Start()))
	b.Cleanup(func() { _ = cmd.Wait() }) // it is killed
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(b.T, err)
	return strings.TrimSpace(line), cmd.Process
}

// connect serves in this process, and returns the client's end and a channel that is closed when the server has ended.
func connect(t *testing.T) (net.Conn, <-chan struct{}) {
	t.Helper()
	// Both ends begin by writing, which one pipe alone would not let them.
	client, a := net.Pipe()
	server, b := net.Pipe()
	for from, to := range map[net.Conn]net.Conn{a: b, b: a} {
		go func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}()
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = serve(t.Context(), server, Account{Shell: "/bin/sh", Env: []string{"PATH=" + os.Getenv("PATH")}})
	}()
	t.Cleanup(func() { <-ended })
	return client, ended
}

func greet(t *testing.T, conn net.Conn) (ssh.Conn, <-chan ssh.NewChannel, <-chan *ssh.Request) {
	t.Helper()
	c, channels, requests, err := ssh.NewClientConn(conn, "ws", &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	must(t, err)
	return c, channels, requests
}

func newClient(t *testing.T) *ssh.Client {
	t.Helper()
	conn, _ := connect(t)
	return ssh.NewClient(greet(t, conn))
}

func newSession(t *testing.T, client *ssh.Client) *ssh.Session {
	t.Helper()
	s, err := client.NewSession()
	must(t, err)
	return s
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(30 * time.Second); !holds(); {
		select {
		case <-deadline:
			t.Fatalf("waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
