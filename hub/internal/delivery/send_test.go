package delivery

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-project/berth/pkg/link"
)

// accepting answers each delivery of one item with a receipt.
type accepting struct {
	receipts   chan link.Message
	deliveries atomic.Int32
}

func (a *accepting) PublishMsg(part *nats.Msg) error {
	message, _, err := new(link.Reader).Read(part)
	if message.Delivery != nil {
		a.deliveries.Add(1)
		a.receipts <- link.Message{Session: message.Session, Seq: message.Seq, Receipt: &link.Receipt{Outcomes: make([]link.Outcome, 1)}}
	}
	return err
}

func TestASenderRunsOnlyWhileSomethingIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, member := newRig(), &accepting{receipts: make(chan link.Message, 1)}
		var senders atomic.Int32
		r.line.writer, r.line.receipts = link.NewWriter(member, ""), member.receipts
		r.line.startSender = func() {
			senders.Add(1)
			go func() { defer senders.Add(-1); r.send(r.line) }()
		}
		expect := func(after time.Duration, want int32) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := member.deliveries.Load(); got != want || senders.Load() != 0 {
				t.Fatalf("there were %d deliveries, want %d, and %d senders still run", got, want, senders.Load())
			}
		}
		item := link.Item{Key: key("a"), Revision: "1"}
		r.Put("east", item)
		expect(0, 0)
		r.resync(t)
		expect(0, 1)
		expect(firstRetry, 2)
		expect(2*firstRetry, 3)
		r.mustSync(t, link.Sync{Reports: []link.Report{{Key: item.Key, Revision: "1"}}})
		expect(time.Hour, 3)
		r.mustSync(t, link.Sync{Gone: []link.Key{item.Key}})
		expect(0, 4)
		r.Forget("east", item.Key)
		expect(time.Hour, 4)
	})
}
