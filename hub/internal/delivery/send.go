package delivery

import (
	"time"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// A delivery is small, so that an urgent item does not wait long behind a burst.
	deliveryItems = 32
	deliveryBytes = 1 << 20

	receiptTimeout = 5 * time.Second
	// slowestLink, in bytes a second, lengthens the wait for the receipt of a large delivery.
	slowestLink = 100 << 10

	firstRetry = 500 * time.Millisecond
	lastRetry  = 8 * time.Second
)

// parcel is the orders of one delivery.
type parcel struct {
	session *session
	orders  []*order
	items   []link.Item
	bytes   int
}

func (x *Exchange) send(l *line) {
	for next := x.nextParcel(l); len(next.items) > 0; next = x.nextParcel(l) {
		began := time.Now()
		l.sent++
		outcomes := l.deliver(l.sent, next)
		x.metrics.roundTrips.Observe(time.Since(began).Seconds())
		x.metrics.items.Add(float64(len(next.items)))
		x.change(l.member, func(p *peer) []link.Key { return p.settle(next.orders, outcomes) })
	}
}

// nextParcel returns an empty one if the sender is to end. Another starts when an order falls due.
func (x *Exchange) nextParcel(l *line) parcel {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.peer(l.member)
	next, wait := p.due(l, time.Now())
	if l.retry != nil {
		l.retry.Stop()
	}
	if l.sending = len(next.items) > 0; !l.sending && p.line == l && len(p.unsettled) > 0 {
		l.retry = time.AfterFunc(wait, func() {
			x.mu.Lock()
			defer x.mu.Unlock()
			p.poke()
		})
	}
	return next
}

// due picks the orders to send now. If there are none, it says how long until there may be.
func (p *peer) due(l *line, now time.Time) (parcel, time.Duration) {
	next, wait := parcel{session: p.session}, time.Minute
	if p.line != l || p.session == nil || p.session.staged != nil {
		return next, wait
	}
	for key := range p.unsettled {
		o := p.orders[key]
		if o.notBefore.After(now) {
			wait = min(wait, o.notBefore.Sub(now))
			continue
		}
		next.orders, next.items = append(next.orders, o), append(next.items, o.item)
		if next.bytes += len(o.item.Body); len(next.items) == deliveryItems || next.bytes > deliveryBytes {
			break
		}
	}
	return next, wait
}

// deliver returns an outcome for each item, or nil if no receipt came.
func (l *line) deliver(seq uint64, next parcel) []link.Outcome {
	if l.writer.Write(link.Message{Session: next.session.id, Seq: seq, Delivery: &link.Delivery{Items: next.items}}) != nil {
		return nil
	}
	timeout := time.After(receiptTimeout + time.Duration(next.bytes/slowestLink)*time.Second)
	for {
		select {
		case m := <-l.receipts:
			if m.Session == next.session.id && m.Seq == seq && len(m.Receipt.Outcomes) == len(next.items) {
				return m.Receipt.Outcomes
			}
		case <-next.session.ended:
			return nil
		case <-timeout:
			return nil
		}
	}
}

// settle records a delivery's outcomes. Success settles nothing but a deletion: only the member's
// report shows that it holds an item, and until that comes the item is sent again, ever more slowly.
func (p *peer) settle(orders []*order, outcomes []link.Outcome) []link.Key {
	var wake []link.Key
	for i, o := range orders {
		key := o.item.Key
		if p.orders[key] != o {
			continue
		}
		if outcomes == nil {
			o.notBefore = time.Now().Add(firstRetry)
			continue
		}
		o.notBefore = time.Now().Add(min(lastRetry, firstRetry<<min(o.attempts, 8)))
		o.attempts++
		failure, removed := operator.Truncate(outcomes[i].Failure, 1024), o.item.Deleted && outcomes[i].Absent
		if failure != o.failure || removed != o.removed {
			wake = append(wake, p.withUsers(key)...)
		}
		firstAccepted := failure == "" && !o.accepted
		o.failure, o.removed, o.accepted = failure, removed, failure == ""
		if removed || firstAccepted {
			p.reconsider(key)
		}
	}
	return wake
}
