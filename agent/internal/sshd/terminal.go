package sshd

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// drainLimit is more than a terminal holds, and ends a session whose background job goes on printing.
const drainLimit = 256 << 10

// terminal is a pseudo-terminal. Its process gets tty.
type terminal struct{ master, tty *os.File }

type windowSize struct{ Columns, Rows, Width, Height uint32 }

func newTerminal(size windowSize, modes []byte) (*terminal, error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a terminal: %w", err)
	}
	defer blocking.Close()
	// The library leaves its file in blocking mode, in which nothing interrupts a read.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening a terminal: %w", err), tty.Close())
	}
	err = unix.SetNonblock(fd, true)
	t := &terminal{master: os.NewFile(uintptr(fd), blocking.Name()), tty: tty}
	if err := errors.Join(err, t.resize(size), setModes(int(tty.Fd()), modes)); err != nil {
		t.close()
		return nil, fmt.Errorf("setting up the terminal: %w", err)
	}
	return t, nil
}

func (t *terminal) resize(size windowSize) error {
	fit := func(n uint32) uint16 { return uint16(min(n, math.MaxUint16)) }
	return t.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ,
			&unix.Winsize{Col: fit(size.Columns), Row: fit(size.Rows), Xpixel: fit(size.Width), Ypixel: fit(size.Height)})
	})
}

func (t *terminal) control(call func(fd int) error) error {
	raw, err := t.master.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = raw.Control(func(fd uintptr) { callErr = call(int(fd)) })
	return errors.Join(err, callErr)
}

// copyUntil copies all that is printed before a process exits. It does not wait for the terminal to be
// closed, since a background job may keep it open.
func (t *terminal) copyUntil(to io.Writer, exited <-chan struct{}) {
	go func() {
		<-exited
		_ = t.master.SetReadDeadline(time.Now())
	}()
	_, _ = io.Copy(to, t.master) // even a closed terminal gives an error
	_, _ = io.CopyN(to, buffered{t}, drainLimit)
}

// buffered reads what a terminal holds, and fails where a read would wait.
type buffered struct{ *terminal }

func (b buffered) Read(data []byte) (n int, err error) {
	err = b.control(func(fd int) (err error) {
		n, err = unix.Read(fd, data)
		return err
	})
	if n <= 0 {
		return 0, errors.Join(io.EOF, err)
	}
	return n, nil
}

// close hangs up on the terminal's processes.
func (t *terminal) close() {
	_ = t.tty.Close() // unless the process has taken it
	_ = t.master.Close()
}
