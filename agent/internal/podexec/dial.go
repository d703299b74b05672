package podexec

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"
)

const dialTimeout = 5 * time.Second

// Dialer connects to a port of a pod, given as IP:PORT.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial is the Dialer of an agent inside its cluster. It refuses the addresses that no pod has, such as
// the agent's own loopback.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !isPodAddress(address) {
		return nil, fmt.Errorf("%q is not a pod's address", address)
	}
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

func isPodAddress(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsGlobalUnicast()
}
