package sshd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// binding is what `ssh -R` asks the server to listen on.
type binding struct {
	Host string
	Port uint32
}

// serveRequests answers the requests that belong to no channel.
func (s *server) serveRequests(ctx context.Context, requests <-chan *ssh.Request) {
	listeners := map[binding]net.Listener{}
	for request := range requests {
		var b binding
		valid := ssh.Unmarshal(request.Payload, &b) == nil
		switch {
		case valid && request.Type == "tcpip-forward" && len(listeners) < maxListeners:
			if listener, err := s.listenFor(ctx, request, &b); err == nil {
				listeners[b] = listener
			}
		case valid && request.Type == "cancel-tcpip-forward" && listeners[b] != nil:
			_ = request.Reply(listeners[b].Close() == nil, nil)
			delete(listeners, b)
		default:
			_ = request.Reply(false, nil)
		}
	}
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

// listenFor answers a request to listen, and fills in the port if the client left that open. Whatever
// host is asked for, it listens on loopback, as OpenSSH does without GatewayPorts.
func (s *server) listenFor(ctx context.Context, request *ssh.Request, b *binding) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", b.Port))
	if err != nil {
		_ = request.Reply(false, nil)
		return nil, err
	}
	var chosen []byte
	if b.Port == 0 {
		b.Port = uint32(listener.Addr().(*net.TCPAddr).Port)
		chosen = ssh.Marshal(struct{ Port uint32 }{b.Port})
	}
	_ = request.Reply(true, chosen)
	s.running.Go(func() {
		s.offerAll(ctx, listener, "forwarded-tcpip", func(conn net.Conn) []byte {
			origin := conn.RemoteAddr().(*net.TCPAddr)
			return ssh.Marshal(portChannel{b.Host, b.Port, origin.IP.String(), uint32(origin.Port)})
		})
	})
	return listener, nil
}

// offerAll opens a channel to the client for each connection, until the listener is closed.
func (s *server) offerAll(ctx context.Context, listener net.Listener, kind string, describe func(net.Conn) []byte) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		offer := func() {
			defer conn.Close()
			if channel, requests, err := s.conn.OpenChannel(kind, describe(conn)); err == nil {
				relay(ctx, conn, channel, requests)
			}
		}
		if !s.inChannel(offer) {
			_ = conn.Close()
		}
	}
}

// forwardAgent serves `ssh -A` until the context ends.
func (n *session) forwardAgent(ctx context.Context) error {
	if n.hasAgent || n.started {
		return errors.New("it is too late for an agent")
	}
	dir, err := privateDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "agent")
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	n.env, n.hasAgent = append(n.env, "SSH_AUTH_SOCK="+path), true
	n.server.running.Go(func() {
		n.server.offerAll(ctx, listener, "auth-agent@openssh.com", func(net.Conn) []byte { return nil })
	})
	n.server.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
		_ = os.RemoveAll(dir)
	})
	return nil
}

// privateDir makes a temporary directory, beside the server if the container's root is read-only.
func privateDir() (string, error) {
	dir, err := os.MkdirTemp("", "ssh-")
	if err == nil {
		return dir, nil
	}
	self, selfErr := os.Executable()
	if selfErr != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Dir(self), "ssh-")
}
