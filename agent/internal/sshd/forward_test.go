package sshd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/net/proxy"
)

func listen(t *testing.T, network, address string, serve func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener
}

// count answers only once the request has ended, so it needs each direction to be closed on its own.
func count(conn net.Conn) {
	n, _ := io.Copy(io.Discard, conn)
	fmt.Fprint(conn, n)
}

func counts(t *testing.T, dialer proxy.Dialer, network, address string) {
	t.Helper()
	conn, err := dialer.Dial(network, address)
	must(t, err)
	defer conn.Close()
	_, err = conn.Write(make([]byte, 3<<20))
	must(t, errors.Join(err, conn.(interface{ CloseWrite() error }).CloseWrite()))
	answer, err := io.ReadAll(conn)
	must(t, err)
	equal(t, string(answer), fmt.Sprint(3<<20))
}

func TestLocalForwards(t *testing.T) {
	b := newBed(t)
	port := listen(t, "tcp", "127.0.0.1:0", count).Addr().(*net.TCPAddr).Port
	socket := listen(t, "unix", filepath.Join(b.home, "socket"), count).Addr().String()
	toPort, toSocket := filepath.Join(b.local, "port"), filepath.Join(b.local, "socket")
	b.hold("-L", fmt.Sprintf("%s:localhost:%d", toPort, port), "-L", toSocket+":"+socket, "ws", "echo ready; cat")
	counts(t, proxy.Direct, "unix", toPort)
	counts(t, proxy.Direct, "unix", toSocket)
}

// VS Code runs `ssh -T -D PORT HOST bash`, feeds it a script, and reaches its server through SOCKS.
func TestDynamicForward(t *testing.T) {
	b := newBed(t)
	server := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { fmt.Fprint(conn, "editor") })
	socks := listen(t, "tcp", "127.0.0.1:0", count)
	must(t, socks.Close())
	b.hold("-T", "-o", "ExitOnForwardFailure=yes", "-D", socks.Addr().String(), "ws", "echo ready; bash")
	dialer, err := proxy.SOCKS5("tcp", socks.Addr().String(), nil, nil)
	must(t, err)
	conn, err := dialer.Dial("tcp", server.Addr().String())
	must(t, err)
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	must(t, err)
	equal(t, string(answer), "editor")
}

func TestRemoteForward(t *testing.T) {
	b := newBed(t)
	local, remote := listen(t, "tcp", "127.0.0.1:0", count), listen(t, "tcp", "127.0.0.1:0", count)
	args := []string{"-o", "ExitOnForwardFailure=yes", "-R", remote.Addr().String() + ":" + local.Addr().String(), "ws", "echo ready; cat"}
	if got := b.run("", "ssh", args...); !strings.Contains(got.Stderr, "remote port forwarding failed") {
		t.Errorf("a port that is in use: %+v", got)
	}
	must(t, remote.Close())
	b.hold(args...)
	counts(t, proxy.Direct, "tcp", remote.Addr().String())
}

func TestListenersAreLimited(t *testing.T) {
	client := newClient(t)
	var last net.Listener
	for range maxListeners {
		var err error
		last, err = client.Listen("tcp", "127.0.0.1:0")
		must(t, err)
	}
	if _, err := client.Listen("tcp", "127.0.0.1:0"); err == nil {
		t.Error("one too many was accepted")
	}
	must(t, last.Close())
	_, err := client.Listen("tcp", last.Addr().String())
	must(t, err)
}

func TestAgentForward(t *testing.T) {
	b := newBed(t)
	keys := listen(t, "unix", filepath.Join(b.local, "agent"), func(conn net.Conn) { _ = agent.ServeAgent(agent.NewKeyring(), conn) })
	b.env = append(b.env, "SSH_AUTH_SOCK="+keys.Addr().String())
	answer, socket, _ := strings.Cut(b.run("", "ssh", "-A", "ws", `ssh-add -l; printf %s "$SSH_AUTH_SOCK"`).Stdout, "\n")
	equal(t, answer, "The agent has no identities.")
	eventually(t, "the socket is removed", func() bool { _, err := os.Stat(filepath.Dir(socket)); return err != nil })
}

func TestStalledForwardHoldsUpNoOther(t *testing.T) {
	client, stalled := newClient(t), make(chan struct{})
	endless := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		for err := error(nil); err == nil; _, err = conn.Write(make([]byte, 64<<10)) {
			_ = conn.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
		}
		close(stalled)
	})
	_, err := client.Dial("tcp", endless.Addr().String())
	must(t, err)
	<-stalled
	counts(t, client, "tcp", listen(t, "tcp", "127.0.0.1:0", count).Addr().String())
}

func TestLoopback(t *testing.T) {
	for host, want := range map[string][]string{
		"localhost": {"127.0.0.1:80", "[::1]:80"}, "127.0.0.2": {"127.0.0.2:80"}, "::1": {"[::1]:80"},
		"": nil, "192.0.2.1": nil, "localhost.example": nil,
	} {
		got, err := loopback(host, 80)
		equal(t, got.addresses, want)
		equal(t, err != nil, want == nil)
	}
	if _, err := loopback("localhost", 1<<16); err == nil {
		t.Error("port 65536 was accepted")
	}
}
