package hub

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/server"
)

// DefaultCALifetime is how long each certificate of the hub's CA lasts.
const DefaultCALifetime = 10 * 365 * 24 * time.Hour

// minCALifetime is for tests, and is as little as a certificate's whole seconds allow.
const minCALifetime = 9 * time.Second

func (o *Options) validateCredentials() error {
	if o.CALifetime < minCALifetime {
		return errors.New("the lifetime of the CA must be at least " + minCALifetime.String())
	}
	return nil
}

func (r *replica) loadKeys(ctx context.Context, direct client.Client) (err error) {
	if r.keys, err = server.LoadKeys(ctx, direct, r.Namespace, r.CALifetime); err != nil {
		return err
	}
	return r.renewAuthority(ctx, direct)
}

func (r *replica) renewAuthority(ctx context.Context, direct client.Client) error {
	if err := r.keys.Authority.Renew(ctx, direct, r.Namespace); err != nil {
		return err
	}
	return server.PublishInfo(ctx, direct, r.Namespace, r.URL, r.keys)
}

func (r *replica) keepAuthority(ctx context.Context, direct client.Client) error {
	published := r.keys.Authority.Expiry()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if time.Until(published) > r.CALifetime/3 {
			return
		}
		if err := r.renewAuthority(ctx, direct); err == nil {
			published = r.keys.Authority.Expiry()
		} else if ctx.Err() == nil {
			r.Log.Error(err, "Could not renew the hub's CA", "expiry", r.keys.Authority.Expiry())
		}
	}, r.keys.Authority.Interval())
	return nil
}

// recheck cuts off at once whatever connections a member has under a key that is no longer admitted.
func (r *replica) recheck(ctx context.Context, member string) {
	r.tunnels.Recheck(member)
	go r.broker.Recheck(ctx, member, r.members)
}
