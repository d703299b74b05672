package sshd

import (
	"context"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
)

// ServeStdio serves one connection on standard input and output, as this process's user.
func ServeStdio() error {
	// Uncaught, SIGPIPE would end the server before it has hung up on its sessions; ignored, it would be ignored by
	// their commands too. It is no reason to stop: writing to a command that has closed its input also raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP, os.Interrupt)
	defer stop()
	return serve(ctx, stdio(), currentAccount())
}

// stdio returns a connection whose Close interrupts a Read, as that of standard input does not.
func stdio() net.Conn {
	near, far := net.Pipe()
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // however it ends, the client is gone
		_ = far.Close()
	}
	go pass(far, os.Stdin)
	go pass(os.Stdout, far)
	return near
}
