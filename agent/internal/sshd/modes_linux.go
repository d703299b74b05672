package sshd

import (
	"encoding/binary"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// setModes gives a terminal the keys and settings of the client's. Each mode is a byte and a 32-bit value.
func setModes(tty int, modes []byte) error {
	t, err := unix.IoctlGetTermios(tty, unix.TCGETS)
	if err != nil {
		return err
	}
	keys := map[byte]int{
		ssh.VINTR: unix.VINTR, ssh.VQUIT: unix.VQUIT, ssh.VERASE: unix.VERASE, ssh.VKILL: unix.VKILL, ssh.VEOF: unix.VEOF,
		ssh.VSTART: unix.VSTART, ssh.VSTOP: unix.VSTOP, ssh.VSUSP: unix.VSUSP, ssh.VWERASE: unix.VWERASE, ssh.VLNEXT: unix.VLNEXT,
	}
	flags := map[byte]struct {
		word *uint32
		bit  uint32
	}{
		ssh.ICRNL: {&t.Iflag, unix.ICRNL}, ssh.IXON: {&t.Iflag, unix.IXON}, ssh.IXANY: {&t.Iflag, unix.IXANY}, ssh.IUTF8: {&t.Iflag, unix.IUTF8},
		ssh.ISIG: {&t.Lflag, unix.ISIG}, ssh.ICANON: {&t.Lflag, unix.ICANON}, ssh.ECHO: {&t.Lflag, unix.ECHO}, ssh.IEXTEN: {&t.Lflag, unix.IEXTEN},
		ssh.OPOST: {&t.Oflag, unix.OPOST}, ssh.ONLCR: {&t.Oflag, unix.ONLCR},
	}
	const (
		firstUndefined = 160
		noKey          = 255 // which Linux spells as zero
	)
	t.Iflag |= unix.IUTF8 // for clients that do not say
	for ; len(modes) >= 5 && modes[0] != 0 && modes[0] < firstUndefined; modes = modes[5:] {
		value := binary.BigEndian.Uint32(modes[1:])
		if key, ok := keys[modes[0]]; ok {
			t.Cc[key] = byte(value % noKey)
		} else if flag, ok := flags[modes[0]]; ok {
			*flag.word &^= flag.bit
			if value != 0 {
				*flag.word |= flag.bit
			}
		}
	}
	return unix.IoctlSetTermios(tty, unix.TCSETS, t)
}
