package uplink

import (
	"context"
	"fmt"

	"github.com/nats-io/nkeys"

	"github.com/berth-project/berth/pkg/tunnel"
)

func (id identity) key() (nkeys.KeyPair, error) {
	key, err := nkeys.FromSeed([]byte(id.seed))
	if err != nil {
		return nil, fmt.Errorf("the key in Secret %s is damaged; delete the Secret and join again: %w", identitySecret, err)
	}
	return key, nil
}

// keepTunnel serves people's connections until the context ends. It takes the same route as the link,
// but a connection of its own, so that no download delays a heartbeat.
func keepTunnel(ctx context.Context, config Config, id identity, metrics metrics) error {
	key, err := id.key()
	if err != nil {
		return err
	}
	transport, err := config.Route.Transport(id.pin)
	if err != nil {
		return err
	}
	tunnel.Serve(ctx, tunnel.Config{
		HubURL: config.Route.HubURL, Transport: transport, Member: id.member, Key: key, Open: config.Open,
		Connected: func(connected bool) {
			if connected {
				metrics.tunnel.Set(1)
			} else {
				metrics.tunnel.Set(0)
			}
		},
		Log: config.Log.WithName("tunnel"),
	})
	return nil
}
