package integration

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// desk is a person's machine, with berth and OpenSSH, and the workspace "a" whose home is a directory here.
type desk struct {
	*scenario

	dir, home string
}

// newEmptyDesk has no workspace yet.
func newEmptyDesk(t *testing.T) desk {
	d := desk{newScenario(t), t.TempDir(), t.TempDir()}
	build := exec.CommandContext(d.ctx, "go", "build", "-ldflags", "-s -w", "-o", d.dir, "../../hub/cmd/berth", "../../agent/cmd/berth-ssh")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	d.must(os.Rename(filepath.Join(d.dir, "berth-ssh"), filepath.Join(d.dir, "berth-ssh-"+runtime.GOARCH)))
	d.must(clusters.Fleet.WriteKubeconfig(filepath.Join(d.dir, "kubeconfig")))
	east.Options.Pods.SSHServers = d.dir
	d.must(east.Start(d.ctx))

	tools, run := t.TempDir(), stack.ExecIn(d.home)
	east.Pods.Set(d.namespace, "a", stack.Pod{
		Exec: func(ctx context.Context, command agent.PodCommand) error {
			// The server's copy goes to a directory of the test's, in place of the pod's volume.
			command.Args = slices.Clone(command.Args)
			if i := slices.IndexFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, "/.berth") }); i >= 0 {
				command.Args[i] = tools
			}
			return run(ctx, command)
		},
		Logs: func(_ context.Context, options *corev1.PodLogOptions) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(fmt.Sprintln(*options.TailLines, "lines of", options.Container))), nil
		},
	})
	return d
}

func newDesk(t *testing.T) desk {
	d := newEmptyDesk(t)
	d.run("a", on(east))
	d.eventually("the agent's tunnel", func() error {
		if out, code := d.outcome(d.berth("exec", "a", "--", "true")); code != 0 {
			return errors.New(out)
		}
		return nil
	})
	return d
}

func (d desk) step(name string, run func(desk)) {
	d.Run(name, func(t *testing.T) { run(desk{&scenario{t, d.ctx, d.namespace}, d.dir, d.home}) })
}

func (d desk) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(d.Context(), 3*time.Minute)
	d.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = d.dir, patience
	return cmd
}

func (d desk) berth(args ...string) *exec.Cmd {
	return d.command(filepath.Join(d.dir, "berth"), append([]string{"--kubeconfig=kubeconfig", "--context=hub", "-n=" + d.namespace}, args...)...)
}

func (d desk) outcome(cmd *exec.Cmd) (output string, code int) {
	d.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		d.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// expect checks that a command prints exactly the text if it succeeds, and at least that if it fails.
func (d desk) expect(cmd *exec.Cmd, code int, text string) {
	d.Helper()
	if out, got := d.outcome(cmd); got != code || !strings.Contains(out, text) || code == 0 && out != text {
		d.Errorf("%q: exit code %d and %q, want %d and %q", cmd.Args, got, out, code, text)
	}
}

// begin starts a command, and returns its first line and what waits for its exit code and errors.
func (d desk) begin(cmd *exec.Cmd) (line string, end func() (string, int)) {
	d.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	d.must(errors.Join(err, cmd.Start()))
	end = func() (string, int) {
		_ = cmd.Wait() // the state tells
		return stderr.String(), cmd.ProcessState.ExitCode()
	}
	if line, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		d.Fatal(end())
	}
	return line, end
}

func (d desk) checksum(path string) string {
	d.Helper()
	file, err := os.Open(path)
	d.must(err)
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	d.must(err)
	return string(hash.Sum(nil))
}

func TestCommandLineReachesAWorkspace(t *testing.T) {
	d := newDesk(t)
	d.step("logs", func(d desk) { d.expect(d.berth("logs", "a", "--tail", "3"), 0, "3 lines of main\n") })
	d.step("open", desk.opens)
	d.step("exec", desk.executes)
	d.step("exec on a terminal", desk.executesOnATerminal)
	d.step("port-forward", desk.forwards)
	d.step("ssh and scp", desk.copies)
	d.step("refusals", desk.isRefused)
}

func (d desk) opens() {
	if link, code := d.outcome(d.berth("open", "a", "--print")); code != 0 || !strings.HasPrefix(link, "https://") {
		d.Errorf("exit code %d: %s", code, link)
	}
}

func (d desk) executes() {
	d.expect(d.berth("exec", "a", "--", "printf", "[%s]", "$HOME; 'a'", "", "*"), 0, "[$HOME; 'a'][][*]")
	d.expect(d.berth("exec", "a", "--", "sh", "-c", "echo failed >&2; exit 42"), 42, "failed\n")
	d.expect(d.berth("exec", "a", "--", "absent"), 127, "absent")
	count := d.berth("exec", "a", "-i", "--", "wc", "-c")
	count.Stdin = bytes.NewReader(make([]byte, 5<<20))
	d.expect(count, 0, fmt.Sprintln(5<<20))

	waiting := d.berth("exec", "a", "--", "sh", "-c", "echo ready; exec sleep 600")
	_, end := d.begin(waiting)
	d.must(waiting.Process.Signal(os.Interrupt))
	if said, code := end(); code != 130 {
		d.Errorf("interrupted: exit code %d: %s", code, said)
	}
}

func (d desk) executesOnATerminal() {
	cmd := d.berth("exec", "a", "-it", "--", "sh", "-c", `trap 'stty size; exit 5' WINCH; stty size; while sleep 0.1; do :; done`)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	d.must(err)
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	before, _ := screen.ReadString('\n')
	d.must(pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	after, _ := screen.ReadString('\n')
	if err := cmd.Wait(); before+after != "30 100\r\n40 120\r\n" || cmd.ProcessState.ExitCode() != 5 {
		d.Errorf("%v: %q", err, before+after)
	}
}

func (d desk) forwards() {
	page := strings.Repeat("page", 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }))
	defer server.Close()
	cmd := d.berth("port-forward", "a", server.URL[strings.LastIndex(server.URL, ":"):])
	line, end := d.begin(cmd)
	request, err := http.NewRequestWithContext(d.ctx, http.MethodGet, "http://"+strings.Fields(line)[1], nil)
	d.must(err)
	request.Close = true
	for range 3 {
		response, err := server.Client().Do(request)
		d.must(err)
		got, err := io.ReadAll(response.Body)
		if d.must(errors.Join(err, response.Body.Close())); string(got) != page {
			d.Errorf("got %d bytes", len(got))
		}
	}
	d.must(cmd.Process.Signal(os.Interrupt))
	if said, code := end(); code != 0 || said != "" {
		d.Errorf("interrupted: exit code %d: %s", code, said)
	}
}

func (d desk) copies() {
	d.expect(d.berth("ssh", "a", "--", "-F", os.DevNull, "echo $HOME; exit 9"), 9, d.home+"\n")
	config, err := d.berth("ssh-config").Output()
	d.must(errors.Join(err, os.WriteFile(filepath.Join(d.dir, "config"), config, 0o600)))
	host := "a." + d.namespace + ".berth"
	d.expect(d.command("ssh", "-F", "config", host, "echo hello"), 0, "hello\n")
	if settings, _ := d.outcome(d.command("ssh", "-F", "config", "-G", host)); !containsAll(settings, []string{"\npasswordauthentication no", "kbdinteractiveauthentication no"}) {
		d.Errorf("the workspace may ask for a password:\n%s", settings)
	}

	file, err := os.Create(filepath.Join(d.dir, "out"))
	d.must(err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), 100<<20)
	d.must(errors.Join(err, file.Close()))
	d.expect(d.command("scp", "-F", "config", "out", host+":there"), 0, "")
	d.expect(d.command("scp", "-F", "config", host+":there", "back"), 0, "")
	for _, path := range []string{filepath.Join(d.home, "there"), filepath.Join(d.dir, "back")} {
		if d.checksum(path) != d.checksum(file.Name()) {
			d.Errorf("%s differs", path)
		}
	}
}

func (d desk) isRefused() {
	d.expect(d.berth("exec", "b", "--", "true"), 1, `has no workspace "b"`)
	d.expect(d.berth("ssh", "a", "--as", "stranger", "--", "-F", os.DevNull, "true"), 255, "forbidden")

	_, endExec := d.begin(d.berth("exec", "a", "--", "sh", "-c", "echo ready; exec sleep 600"))
	_, endForward := d.begin(d.berth("port-forward", "a", ":80"))
	d.must(east.Start(d.ctx))
	for _, end := range []func() (string, int){endExec, endForward} {
		if said, code := end(); code != 1 || !strings.Contains(said, "was lost") {
			d.Errorf("after the agent's restart: exit code %d: %s", code, said)
		}
	}

	d.set("a", paused(true))
	d.await("a", berth.WorkspacePaused)
	d.expect(d.berth("exec", "a", "--", "true"), 1, "aused")
}
