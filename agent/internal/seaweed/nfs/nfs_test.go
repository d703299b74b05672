package nfs

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyListedClientsAreAnswered(t *testing.T) {
	// RPC's call of the mount protocol's procedure EXPORT, after its record mark, and the reply: accepted, with an empty list.
	ping := append([]byte{0x80, 0, 0, 40, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0x86, 0xa5, 0, 0, 0, 3, 0, 0, 0, 5}, make([]byte, 16)...)
	want := append([]byte{0x80, 0, 0, 28, 0, 0, 0, 1, 0, 0, 0, 1}, make([]byte, 20)...)
	for client, answered := range map[string]bool{"127.0.0.1": true, "127.0.0.0/8": true, "127.0.0.2": false, "::/0": false} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go Serve(t.Context(), listener, Export{Directory: t.TempDir(), Clients: []string{client}}) //nolint:errcheck // A failure shows below.
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, writeErr := conn.Write(ping)
		got := make([]byte, len(want))
		n, err := io.ReadAtLeast(conn, got, len(want)-4)
		if conn.Close(); (n > 0) != answered || answered && !bytes.Equal(got[:n], want) {
			t.Errorf("with %s listed, a call gave % x, %v", client, got[:n], errors.Join(writeErr, err))
		}
	}
}

func TestNothingLeadsOutOfAnExportOrChangesAReadOnlyOne(t *testing.T) {
	outside := t.TempDir()
	inside, secret := filepath.Join(outside, "bucket"), filepath.Join(outside, "key")
	err := errors.Join(os.WriteFile(secret, nil, 0o600), os.Mkdir(inside, 0o700), os.WriteFile(filepath.Join(inside, "file"), nil, 0o600))
	root, rootErr := os.OpenRoot(inside)
	if err := errors.Join(err, rootErr, os.Symlink(secret, filepath.Join(inside, "link"))); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	writable, readOnly := &rooted{root, false}, &rooted{root, true}
	errorOf := func(_ io.Closer, err error) error { return err }
	for name, err := range map[string]error{
		"a link": errorOf(writable.Open("link")), "a parent": errorOf(writable.Open("../key")), "a mode": writable.Chmod("link", 0o777),
		"a move": writable.Rename("file", "../file"), "a write": errorOf(readOnly.Create("file")), "a removal": readOnly.Remove("file"),
	} {
		if err == nil {
			t.Errorf("%s was allowed", name)
		}
	}
	if entries, err := readOnly.ReadDir("/"); err != nil || len(entries) != 2 {
		t.Errorf("the export lists %v, %v", entries, err)
	}
}
