// Package sshd is the SSH server that runs in a workspace's container, as the container's user. It takes
// one connection and asks for no credential: the gateway has decided who gets that. Every workspace
// gets a copy, so it imports nothing of Kubernetes.
package sshd

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// Limits of one connection. Each channel may buffer 2 MiB of the workspace's memory.
const (
	maxChannels  = 256
	maxListeners = 32

	keepAliveInterval = 30 * time.Second
	// silenceLimit ends the connection of a client that has vanished, which would keep its workspace from being idle.
	silenceLimit = 3 * time.Minute
)

// server serves one connection.
type server struct {
	account Account
	conn    *ssh.ServerConn
	// channels holds a token for each open channel.
	channels chan struct{}
	// running is what must end before the process does.
	running sync.WaitGroup
}

// serve serves a connection until the client leaves or the context ends, and closes it.
func serve(ctx context.Context, conn net.Conn, account Account) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	silence := time.AfterFunc(silenceLimit, cancel)
	defer silence.Stop()

	config, err := newConfig()
	if err != nil {
		return err
	}
	client, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return fmt.Errorf("greeting the client: %w", err)
	}
	s := &server{account: account, conn: client, channels: make(chan struct{}, maxChannels)}
	s.running.Go(func() { s.keepAlive(ctx, silence) })
	s.running.Go(func() { s.serveRequests(ctx, requests) })
	for offer := range channels {
		if !s.inChannel(func() { s.serveChannel(ctx, offer) }) {
			_ = offer.Reject(ssh.ResourceShortage, fmt.Sprintf("a connection may have %d channels open", maxChannels))
		}
	}
	cancel()
	s.running.Wait()
	return nil
}

func newConfig() (*ssh.ServerConfig, error) {
	// The protocol needs a host key, but it is the hub's certificate that tells a client where it is.
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, fmt.Errorf("making a host key: %w", err)
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, fmt.Errorf("making a host key: %w", err)
	}
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: "SSH-2.0-Berth"}
	// OpenSSH would choose ChaCha20, for which Go has no assembly on amd64.
	config.Ciphers = []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM}
	config.AddHostKey(signer)
	return config, nil
}

func (s *server) keepAlive(ctx context.Context, silence *time.Timer) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepAliveInterval):
		}
		// A refusal is an answer too.
		if _, _, err := s.conn.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return
		}
		silence.Reset(silenceLimit)
	}
}

// inChannel starts what serves a channel, or reports that there are too many.
func (s *server) inChannel(serve func()) bool {
	select {
	case s.channels <- struct{}{}:
	default:
		return false
	}
	s.running.Go(func() {
		defer func() { <-s.channels }()
		serve()
	})
	return true
}

func (s *server) serveChannel(ctx context.Context, offer ssh.NewChannel) {
	switch offer.ChannelType() {
	case "session":
		s.serveSession(ctx, offer)
	case "direct-tcpip":
		forward(ctx, offer, portOffered)
	case "direct-streamlocal@openssh.com":
		forward(ctx, offer, socketOffered)
	default:
		_ = offer.Reject(ssh.UnknownChannelType, "Berth serves sessions and forwarded ports only")
	}
}
