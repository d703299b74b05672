// Package sshlaunch starts Berth's SSH server in a workspace's container, and copies it there on first use.
package sshlaunch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth-project/berth/agent/internal/workspace/render"
)

// startLimit bounds a start, with the copy of a few megabytes that it may need.
const startLimit = time.Minute

// findScript runs a copy of the server, or else prints the machine's type. $1 lists directories and $2 names.
const findScript = `IFS=:
for dir in $1; do for name in $2; do
  if [ -x "$dir/$name" ]; then exec "$dir/$name"; fi
done; done
echo "` + absentPrefix + `$(uname -m)"`

// copyScript stores its input as $2 in the first of the directories $1 that can hold a program. A cut
// stream looks like the end of the input, so the copy gets its name only if it has all $3 bytes.
const copyScript = `IFS=:
for dir in $1; do
  part=$dir/$2.$$
  if (: >"$part") 2>/dev/null; then
    trap 'rm -f "$part"' EXIT
    if chmod 700 "$part" && [ -x "$part" ]; then
      cat >"$part" || exit
      [ "$(wc -c <"$part")" -eq "$3" ] || { echo "the copy was cut short" >&2; exit 1; }
      mv -f "$part" "$dir/$2"
      exit
    fi
    rm -f "$part"
  fi
done
echo "none of $1 can hold a program; restart the workspace" >&2
exit 1`

const (
	absentPrefix   = "absent "
	greetingPrefix = "SSH-"
)

// Exec runs a command in one container, until it exits or the context ends. The command sees the end of stdin.
type Exec func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error

// Launcher starts servers. It is safe for concurrent use.
type Launcher struct {
	programs func() ([]program, error)
	// places are the container's directories in which to keep the server, best first, with colons between.
	places string
}

// New returns a launcher of the files berth-ssh-amd64 and berth-ssh-arm64 in a directory, which is the
// running program's if it is empty. They are first read when a server is wanted.
func New(dir string) *Launcher {
	return &Launcher{
		programs: sync.OnceValues(func() ([]program, error) { return findPrograms(dir) }),
		// A pod from before an upgrade of Berth may lack the volume.
		places: render.ToolsPath + ":/tmp:/dev/shm",
	}
}

// Start returns a connection to a new server, once that has greeted. The server ends when the connection is
// closed or the context ends. An error's text is fit to show to the workspace's user.
func (l *Launcher) Start(ctx context.Context, exec Exec) (net.Conn, error) {
	programs, err := l.programs()
	if err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("the container did not answer within %s", startLimit))
	defer cancel()
	conn, err := l.run(ctx, starting, exec, programs)
	if absent, ok := errors.AsType[*absentError](err); ok {
		if err := l.install(starting, exec, programs, absent.machine); err != nil {
			return nil, fmt.Errorf("copying the SSH server into the container: %w", err)
		}
		conn, err = l.run(ctx, starting, exec, programs)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the SSH server, which needs sh in the image: %w", err)
	}
	return conn, nil
}

type absentError struct{ machine string }

func (*absentError) Error() string { return "its copy has been removed" }

func (l *Launcher) run(ctx, starting context.Context, exec Exec, programs []program) (net.Conn, error) {
	names := make([]string, len(programs))
	for i, p := range programs {
		names[i] = p.name
	}
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	conn := &serverConn{Conn: near, output: bufio.NewReader(near), cancel: cancel}
	context.AfterFunc(ctx, func() { _ = far.Close() })
	ended := make(chan error, 1)
	go func() {
		defer cancel()
		ended <- script(ctx, exec, far, far, findScript, l.places, strings.Join(names, ":"))
	}()
	stop := context.AfterFunc(starting, cancel)
	start, err := conn.output.Peek(len(greetingPrefix))
	if string(start) == greetingPrefix && stop() {
		return conn, nil
	}
	defer conn.Close()
	if starting.Err() != nil {
		return nil, context.Cause(starting)
	}
	if err != nil {
		if err := <-ended; err != nil {
			return nil, err
		}
		return nil, errors.New("it ended without a greeting")
	}
	line, _ := conn.output.ReadSlice('\n') // what there is of it says enough
	if machine, ok := strings.CutPrefix(string(line), absentPrefix); ok {
		return nil, &absentError{strings.TrimSpace(machine)}
	}
	return nil, fmt.Errorf("the container printed %.80q in place of a greeting", line)
}

func (l *Launcher) install(ctx context.Context, exec Exec, programs []program, machine string) error {
	p, err := programFor(programs, machine)
	if err != nil {
		return err
	}
	file, err := os.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return script(ctx, exec, file, io.Discard, copyScript, l.places, p.name, strconv.FormatInt(p.size, 10))
}

// script runs a shell script, and adds what it complained of to its error.
func script(ctx context.Context, exec Exec, stdin io.Reader, stdout io.Writer, text string, args ...string) error {
	var complaint head
	err := exec(ctx, append([]string{"sh", "-c", text, "berth-ssh"}, args...), stdin, stdout, &complaint)
	if said := complaint.String(); err != nil && said != "" {
		return fmt.Errorf("%s: %w", said, err)
	}
	return err
}

// serverConn is the server's standard input and output.
type serverConn struct {
	net.Conn

	output *bufio.Reader
	cancel func()
}

func (c *serverConn) Read(data []byte) (int, error) { return c.output.Read(data) }

func (c *serverConn) Close() error {
	defer c.cancel()
	return c.Conn.Close()
}

// head keeps the start of what is written to it. A cancelled exec may write after it has returned.
type head struct {
	mu   sync.Mutex
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	const limit = 300
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, data[:min(len(data), limit-len(h.kept))]...)
	return len(data), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(h.kept), "")), " ")
}
