package sshd

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestSessions(t *testing.T) {
	for name, tc := range map[string]struct {
		args  []string
		input string
		want  outcome
	}{
		"streams and status are kept apart":   {[]string{"cat; echo no >&2; exit 7"}, "yes", outcome{"yes", "no\n", 7}},
		"a shell reads a script from stdin":   {[]string{"-T"}, "echo $((1+2))\nexit 4\n", outcome{"3\n", "", 4}},
		"it starts at home with image's env":  {[]string{`[ . -ef "$HOME" ] && echo $IMAGE`}, "", outcome{Stdout: "lab\n"}},
		"the client sets variables":           {[]string{"-o", `SetEnv=A="b c"`, `echo "$A"`}, "", outcome{Stdout: "b c\n"}},
		"unread input holds nothing up":       {[]string{"echo done"}, strings.Repeat("x", 8<<20), outcome{Stdout: "done\n"}},
		"a command may close its input early": {[]string{"exec <&-; sleep 0.5; echo done"}, strings.Repeat("x", 8<<20), outcome{Stdout: "done\n"}},
		"output after the exit is kept":       {[]string{"(while kill -0 $$ 2>&-; do :; done; echo late) &"}, "", outcome{Stdout: "late\n"}},
		"a terminal has the client's type":    {[]string{"-tt", "[ -t 0 ] && echo $TERM >/dev/tty"}, "", outcome{Stdout: "vt100\r\n"}},
		"a terminal's last output is kept":    {[]string{"-tt", "yes | head -n 50000; exit 3"}, "", outcome{strings.Repeat("y\r\n", 50000), "", 3}},
		"a killed command is a failure":       {[]string{"kill -9 $$"}, "", outcome{Code: 255}},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, newBed(t).run(tc.input, "ssh", append([]string{"ws"}, tc.args...)...), tc.want)
		})
	}
}

func TestCopiesRoundTrip(t *testing.T) {
	data := make([]byte, 5<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, flags := range map[string]string{"over sftp": "-rps", "over the image's scp": "-rpO"} {
		t.Run(name, func(t *testing.T) {
			b, file, written := newBed(t), "a b;$c", time.Unix(1e9, 0)
			source := filepath.Join(b.local, "dir", file)
			must(t, errors.Join(os.Mkdir(filepath.Dir(source), 0o700), os.WriteFile(source, data, 0o700), os.Chtimes(source, written, written)))
			equal(t, b.run("", "scp", flags, "dir", "ws:"), outcome{})
			equal(t, b.run("", "scp", flags, "ws:~/dir", "back"), outcome{})
			for _, path := range []string{filepath.Join(b.home, "dir", file), filepath.Join(b.local, "back", file)} {
				got, readErr := os.ReadFile(path)
				info, statErr := os.Stat(path)
				must(t, errors.Join(readErr, statErr))
				if !bytes.Equal(got, data) || info.Mode() != 0o700 || !info.ModTime().Equal(written) {
					t.Errorf("%s differs: %d bytes, %s, %s", path, len(got), info.Mode(), info.ModTime())
				}
			}
		})
	}
}

func TestFailedCopiesFail(t *testing.T) {
	b := newBed(t)
	for _, args := range [][]string{{"ws:absent", "."}, {"config", "ws:absent/config"}} {
		if got := b.run("", "scp", args...); got.Code == 0 || !strings.Contains(got.Stderr, "No such file") {
			t.Errorf("scp %v: %+v", args, got)
		}
	}
}

func TestSFTP(t *testing.T) {
	b := newBed(t)
	if got := b.run("mkdir d\nput config d/a\nrename d/a d/b\nln -s b d/c\nput config d/e\nrm d/e\n", "sftp", "-b", "-", "ws"); got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	equal(t, b.run("", "ssh", "ws", "ls d; readlink d/c").Stdout, "b\nc\nb\n")
}

// An editor starts its server in the background, and expects to find it again.
func TestVanishedClientEndsTheCommandButNotWhatItStarted(t *testing.T) {
	b := newBed(t)
	_, client := b.hold("ws", `mkfifo go; (read x <go; : >survived) >/dev/null 2>&1 & trap ': >hung-up; exit' HUP; echo ready; wait`)
	must(t, client.Kill())
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(filepath.Join(b.home, name)); return err == nil }
	}
	eventually(t, "the command is hung up on", exists("hung-up"))
	equal(t, b.run("", "ssh", "ws", "echo >go"), outcome{})
	eventually(t, "its child goes on", exists("survived"))
}

func TestTerminalFollowsTheClient(t *testing.T) {
	s := newSession(t, newClient(t))
	stdin, inErr := s.StdinPipe()
	stdout, outErr := s.StdoutPipe()
	must(t, errors.Join(inErr, outErr, s.RequestPty("xterm", 24, 80, ssh.TerminalModes{ssh.ECHO: 0, ssh.ONLCR: 0, ssh.VINTR: 'Q'})))
	must(t, s.Start("stty size; read x; stty size; read x"))
	lines := bufio.NewScanner(stdout)
	next := func() string { lines.Scan(); return lines.Text() }
	equal(t, next(), "24 80")

	_, err := s.SendRequest("window-change", true, ssh.Marshal(windowSize{Columns: 132, Rows: 50}))
	must(t, err)
	_, err = io.WriteString(stdin, "not echoed\n")
	must(t, err)
	equal(t, next(), "50 132")

	_, err = io.WriteString(stdin, "Q")
	must(t, err)
	equal(t, signalOf(s.Wait()), "INT")
}

func signalOf(err error) string {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.Signal()
	}
	return ""
}

func TestSignalReachesTheCommand(t *testing.T) {
	s := newSession(t, newClient(t))
	must(t, errors.Join(s.Start("sleep 600"), s.Signal(ssh.SIGTERM)))
	equal(t, signalOf(s.Wait()), "TERM")
}

func TestBadRequestsLeaveTheSessionUsable(t *testing.T) {
	s := newSession(t, newClient(t))
	for what, err := range map[string]error{
		"a name with =":        s.Setenv("A=B", "c"),
		"a value with NUL":     s.Setenv("A", "\x00"),
		"too large a variable": s.Setenv("A", strings.Repeat("x", maxEnvBytes)),
		"an unknown subsystem": s.RequestSubsystem("netconf"),
	} {
		if err == nil {
			t.Errorf("%s was accepted", what)
		}
	}
	for _, kind := range []string{"env", "pty-req", "exec", "window-change", "signal", "x11-req"} {
		if ok, err := s.SendRequest(kind, true, []byte{0xff}); ok || err != nil {
			t.Errorf("a garbled %s: %v, %v", kind, ok, err)
		}
	}
	out, err := s.CombinedOutput(`echo "[$A]"`)
	if err != nil || !bytes.Contains(out, []byte("[]\n")) || !bytes.Contains(out, []byte("may take 128 KiB")) {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestChannelsAreLimited(t *testing.T) {
	client := newClient(t)
	var last *ssh.Session
	for range maxChannels {
		last = newSession(t, client)
	}
	if _, err := client.NewSession(); err == nil || !strings.Contains(err.Error(), "may have 256 channels") {
		t.Errorf("one too many: %v", err)
	}
	must(t, last.Close())
	eventually(t, "there is room again", func() bool { _, err := client.NewSession(); return err == nil })
}

func TestOnlyASilentClientIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, ended := connect(t)
		_, _, requests := greet(t, conn)
		for began := time.Now(); time.Since(began) < 24*time.Hour; {
			request, open := <-requests
			if !open {
				t.Fatalf("a client that answers was dropped after %s", time.Since(began))
			}
			must(t, request.Reply(false, nil))
		}
		fellSilent := time.Now()
		<-ended
		equal(t, time.Since(fellSilent), silenceLimit)
	})
}

func TestAccount(t *testing.T) {
	home := t.TempDir()
	passwd := "short:x\nuser:x:1000:100::" + home + ":/bin/sh\ndaemon:x:1:1::/absent:/bin/false\n"
	for name, tc := range map[string]struct {
		uid  int
		env  []string
		want Account
	}{
		"the image knows the user": {1000, nil, Account{"/bin/sh", home, []string{"SHELL=/bin/sh", "HOME=" + home, "USER=user", "LOGNAME=user"}}},
		"it does not":              {7, []string{"HOME=" + home}, Account{"/bin/bash", home, []string{"HOME=" + home, "SHELL=/bin/bash"}}},
		"no home and no shell":     {1, nil, Account{"/bin/bash", "", []string{"SHELL=/bin/bash", "HOME=/absent", "USER=daemon", "LOGNAME=daemon"}}},
		"nothing is known":         {7, nil, Account{"/bin/bash", "", []string{"SHELL=/bin/bash"}}},
	} {
		t.Run(name, func(t *testing.T) { equal(t, accountOf(tc.uid, passwd, tc.env), tc.want) })
	}
}
