package nfs

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyListedClientsAreAnswered(t *testing.T) {
	// RPC's call of NFS's procedure NULL, after its record mark.
	ping := append([]byte{0x80, 0, 0, 40, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0x86, 0xa3, 0, 0, 0, 3}, make([]byte, 20)...)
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
		_, err = io.ReadFull(conn, make([]byte, 4))
		if conn.Close(); (errors.Join(writeErr, err) == nil) != answered {
			t.Errorf("with %s listed, a ping gave %v", client, errors.Join(writeErr, err))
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
