package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// warmUp is how long a master of SeaweedFS 4.18 turns writes away after its election, in a new store too.
// The filer tries again, but drops its connection each time, which fails the writes that share it.
const warmUp = 15 * time.Second

// awaitSettledLeader returns once the same master has led for all of its warm-up.
func awaitSettledLeader(ctx context.Context, ask func() (leader string, err error)) error {
	var (
		last  string
		since time.Time
	)
	return await(ctx, "the masters to settle on a leader", func() error {
		leader, err := ask()
		if leader != last {
			last, since = leader, time.Now()
		}
		switch {
		case err != nil:
			return err
		case leader == "":
			return errors.New("none is elected")
		case time.Since(since) < warmUp:
			return fmt.Errorf("%s is warming up", leader)
		}
		return nil
	})
}
