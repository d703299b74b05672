package uplink

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// storeWorkers is the size of a whole delivery, so that it takes no longer than its slowest item.
	storeWorkers = 32
	// storeTimeout is under the hub's wait for a receipt, so one hung write is reported as such and
	// does not hide the outcomes of the others.
	storeTimeout = 4 * time.Second
)

// receiveDeliveries carries out deliveries one at a time, and only in the order of the present session.
func (c *connection) receiveDeliveries(ctx context.Context) {
	var last link.Message
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-c.deliveries:
			session := c.session.Load()
			if session == nil || message.Session != *session || (message.Session == last.Session && message.Seq <= last.Seq) {
				continue
			}
			last = link.Message{Session: message.Session, Seq: message.Seq, Receipt: c.carryOut(ctx, message.Delivery.Items)}
			_ = c.writer.Write(last) // without a receipt the hub delivers again
		}
	}
}

func (c *connection) carryOut(ctx context.Context, items []link.Item) *link.Receipt {
	outcomes := make([]link.Outcome, len(items))
	var workers errgroup.Group
	workers.SetLimit(storeWorkers)
	for i, item := range items {
		workers.Go(func() error {
			absent, err := c.store(ctx, item)
			outcomes[i].Absent = absent
			result := "stored"
			if err != nil {
				outcomes[i].Failure, result = operator.Truncate(err.Error(), 1024), "failed"
			}
			c.metrics.items.WithLabelValues(result).Inc()
			return nil
		})
	}
	_ = workers.Wait() // failures are in the outcomes
	return &link.Receipt{Outcomes: outcomes}
}

func (c *connection) store(ctx context.Context, item link.Item) (absent bool, err error) {
	store, known := c.config.Kinds[item.Kind].(Store)
	if !known {
		return false, fmt.Errorf("the agent (%s) cannot store a %s; upgrade it", c.hello.AgentVersion, item.Kind)
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, raced, func() (err error) {
		if item.Deleted {
			absent, err = store.Remove(ctx, item)
			return err
		}
		return store.Apply(ctx, item)
	})
	return absent, err
}
