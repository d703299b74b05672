package sshd

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const dialTimeout = 10 * time.Second

// endpoint is a port or a Unix socket in the container.
type endpoint struct {
	network string
	// addresses are tried in order.
	addresses []string
}

// loopback keeps forwarding inside the pod: a workspace is no jump host into its member's network.
func loopback(host string, port uint32) (endpoint, error) {
	if port > math.MaxUint16 {
		return endpoint{}, fmt.Errorf("%d is not a port", port)
	}
	hosts := []string{host}
	if strings.EqualFold(host, "localhost") { // which an image need not be able to resolve
		hosts = []string{"127.0.0.1", "::1"}
	} else if address, err := netip.ParseAddr(host); err != nil || !address.IsLoopback() {
		return endpoint{}, fmt.Errorf("ports are forwarded to the workspace's localhost only, not to %.80q", host)
	}
	e := endpoint{network: "tcp"}
	for _, host := range hosts {
		e.addresses = append(e.addresses, net.JoinHostPort(host, strconv.Itoa(int(port))))
	}
	return e, nil
}

func portOffered(payload []byte) (endpoint, error) {
	var offer portChannel
	if err := ssh.Unmarshal(payload, &offer); err != nil {
		return endpoint{}, err
	}
	return loopback(offer.Host, offer.Port)
}

func socketOffered(payload []byte) (endpoint, error) {
	var offer struct {
		Path     string
		Reserved []byte `ssh:"rest"`
	}
	err := ssh.Unmarshal(payload, &offer)
	return endpoint{"unix", []string{offer.Path}}, err
}

// portChannel opens a channel for a TCP connection, in either direction.
type portChannel struct {
	Host       string
	Port       uint32
	OriginHost string
	OriginPort uint32
}

// dial returns the first address's error if none takes the connection.
func (e endpoint) dial(ctx context.Context) (_ net.Conn, first error) {
	for _, address := range e.addresses {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, e.network, address)
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// forward serves a channel of `ssh -L` or `ssh -D`.
func forward(ctx context.Context, offer ssh.NewChannel, parse func([]byte) (endpoint, error)) {
	target, err := parse(offer.ExtraData())
	if err != nil {
		_ = offer.Reject(ssh.Prohibited, err.Error())
		return
	}
	conn, err := target.dial(ctx)
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	defer conn.Close()
	if channel, requests, err := offer.Accept(); err == nil {
		relay(ctx, conn, channel, requests)
	}
}

// relay copies both ways, passing on the end of each, until both have ended or the channel is closed.
func relay(ctx context.Context, conn net.Conn, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	delivered := make(chan struct{})
	go func() {
		defer close(delivered)
		if _, err := io.Copy(conn, channel); err != nil {
			_, _ = io.Copy(io.Discard, channel) // a server may answer before it has read everything
		} else if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	go func() {
		ssh.DiscardRequests(requests) // until the channel is closed
		<-delivered
		_ = conn.Close()
	}()
	if _, err := io.Copy(channel, conn); err != nil {
		_ = channel.Close()
	}
	_ = channel.CloseWrite()
	<-delivered
}
