package server

import (
	"io"
	"net"
	"testing"
)

func TestOnlyClientsThatStillWaitAreServed(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, greeting := range []string{"gone", "gone", "here"} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		if _, err := io.WriteString(conn, greeting); err != nil {
			t.Fatal(err)
		}
		if greeting == "gone" {
			_ = conn.Close()
		}
	}
	first, err := SkipAbandoned(listener).Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if heard, err := io.ReadAll(io.LimitReader(first, 4)); err != nil || string(heard) != "here" {
		t.Errorf("the first client served said %q: %v", heard, err)
	}
}
