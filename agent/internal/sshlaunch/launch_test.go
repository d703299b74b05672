package sshlaunch

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// local runs commands on this machine, as a container would.
func local(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, stdin)
		_ = input.Close()
	}()
	return cmd.Run()
}

// newLauncher returns a launcher of a shell script, whose first place does not exist.
func newLauncher(t *testing.T, architecture, script, place string) *Launcher {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, filePrefix+architecture), []byte("#!/bin/sh\n"+script+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	l := New(dir)
	l.places = filepath.Join(dir, "absent") + ":" + place
	return l
}

func answers(t *testing.T, l *Launcher, exec Exec, want string) {
	t.Helper()
	conn, err := l.Start(t.Context(), exec)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close()
	_, writeErr := io.WriteString(conn, "hello\n")
	got, readErr := io.ReadAll(conn)
	if err := errors.Join(writeErr, readErr); err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func holds(t *testing.T, dir string, want int) {
	t.Helper()
	if files, err := os.ReadDir(dir); err != nil || len(files) != want {
		t.Errorf("got %v, %v; want %d files", files, err, want)
	}
}

func TestServerIsCopiedOncePerVersion(t *testing.T) {
	place := t.TempDir()
	l := newLauncher(t, runtime.GOARCH, "echo SSH-1; head -n 1", place)
	var first sync.WaitGroup
	for range 4 {
		first.Go(func() { answers(t, l, local, "SSH-1\nhello\n") })
	}
	first.Wait()
	holds(t, place, 1)

	commands := 0
	answers(t, l, func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
		commands++
		return local(ctx, command, stdin, stdout, stderr)
	}, "SSH-1\nhello\n")
	if commands != 1 {
		t.Errorf("a later start took %d commands", commands)
	}

	answers(t, newLauncher(t, runtime.GOARCH, "echo SSH-2; head -n 1", place), local, "SSH-2\nhello\n")
}

func TestCutCopyIsNotKept(t *testing.T) {
	place := t.TempDir()
	l := newLauncher(t, runtime.GOARCH, "echo SSH-1; head -n 1", place)
	_, err := l.Start(t.Context(), func(ctx context.Context, command []string, stdin io.Reader, stdout, stderr io.Writer) error {
		return local(ctx, command, io.LimitReader(stdin, 20), stdout, stderr)
	})
	says(t, err, "cut short")
	holds(t, place, 0)
	answers(t, l, local, "SSH-1\nhello\n")
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	for want, l := range map[string]*Launcher{
		"image has no SSH server":       New(t.TempDir()),
		"has none for the architecture": newLauncher(t, other, "", t.TempDir()),
		"can hold a program":            newLauncher(t, runtime.GOARCH, "", filepath.Join(t.TempDir(), "absent")),
		"out of memory: exit status 2":  newLauncher(t, runtime.GOARCH, "echo out of memory >&2; exit 2", t.TempDir()),
		"ended without a greeting":      newLauncher(t, runtime.GOARCH, "", t.TempDir()),
		`printed "Welcome\n"`:           newLauncher(t, runtime.GOARCH, "echo Welcome", t.TempDir()),
	} {
		_, err := l.Start(t.Context(), local)
		says(t, err, want)
	}
}

func TestHungContainerIsGivenUpOn(t *testing.T) {
	l := newLauncher(t, runtime.GOARCH, "", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		_, err := l.Start(t.Context(), func(ctx context.Context, _ []string, _ io.Reader, _, _ io.Writer) error {
			<-ctx.Done()
			return ctx.Err()
		})
		says(t, err, "did not answer within 1m0s")
	})
}
