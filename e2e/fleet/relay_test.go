package fleet_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/berth-project/berth/e2e/fleet"
)

// echoServer answers each line with its own name and the line.
func echoServer(t *testing.T, name string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					_, _ = io.WriteString(conn, name+lines.Text())
				}
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

func newRelay(t *testing.T) *fleet.Relay {
	t.Helper()
	relay, err := fleet.NewRelay(echoServer(t, "a"))
	must(t, err)
	t.Cleanup(relay.Close)
	return relay
}

func send(t *testing.T, conn net.Conn, line string) {
	t.Helper()
	_, err := io.WriteString(conn, line+"\n")
	must(t, err)
}

// open dials the relay and sends a line.
func open(t *testing.T, relay *fleet.Relay, line string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", relay.Addr())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	send(t, conn, line)
	return conn
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(10*time.Second)))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func expectError(t *testing.T, conn net.Conn, want error) {
	t.Helper()
	limit := 10 * time.Second
	if errors.Is(want, os.ErrDeadlineExceeded) {
		limit = 200 * time.Millisecond
	}
	must(t, conn.SetReadDeadline(time.Now().Add(limit)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		t.Fatalf("read: %v, want %v", err, want)
	}
}

func TestRelaySendsOnlyNewConnectionsToANewTarget(t *testing.T) {
	relay := newRelay(t)
	old := open(t, relay, "1")
	expect(t, old, "a1")
	relay.SetTarget(echoServer(t, "b"))
	expect(t, open(t, relay, "2"), "b2")
	send(t, old, "3")
	expect(t, old, "a3")
}

func TestRelayPassesOnAHalfClose(t *testing.T) {
	conn := open(t, newRelay(t), "1")
	must(t, conn.(*net.TCPConn).CloseWrite())
	expect(t, conn, "a1")
	expectError(t, conn, io.EOF)
}

func TestRelayCut(t *testing.T) {
	relay := newRelay(t)
	conn := open(t, relay, "1")
	expect(t, conn, "a1")
	relay.Cut()
	expectError(t, conn, syscall.ECONNRESET)
	// The reset may arrive before the dial returns.
	if late, err := new(net.Dialer).DialContext(t.Context(), "tcp", relay.Addr()); !errors.Is(err, syscall.ECONNRESET) {
		must(t, err)
		expectError(t, late, syscall.ECONNRESET)
		must(t, late.Close())
	}
	relay.Heal()
	expect(t, open(t, relay, "2"), "a2")
}

func TestRelayBlackhole(t *testing.T) {
	relay := newRelay(t)
	old := open(t, relay, "1")
	expect(t, old, "a1")
	relay.Blackhole()
	send(t, old, "2")
	late := open(t, relay, "3")
	expectError(t, old, os.ErrDeadlineExceeded)
	expectError(t, late, os.ErrDeadlineExceeded)
	relay.Heal()
	expect(t, old, "a2")
	expect(t, late, "a3")

	relay.Blackhole()
	send(t, old, "4")
	relay.Close()
	expectError(t, old, syscall.ECONNRESET)
}
