package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-project/berth/pkg/link"
)

func TestTakenReportStillCountsInTheDigest(t *testing.T) {
	r := newRig()
	var taken []*link.Report
	r.Subscribe("Thing", func(member string, k link.Key) {
		for range 2 {
			if report, news := r.Take(member, k); news {
				taken = append(taken, report)
			}
		}
	})
	first, second := link.Report{Key: key("a"), Body: []byte("1")}, link.Report{Key: key("a"), Body: []byte("2")}
	r.resync(t, first)
	r.mustSync(t, link.Sync{Digest: new(first.Digest())})
	r.resync(t, first)
	r.mustSync(t, link.Sync{Reports: []link.Report{second}, Digest: new(second.Digest())})
	if kept := len(r.Reports("east", "Thing")) + len(r.Copies(key("a"))); kept > 0 {
		t.Errorf("%d references to the report are kept", kept)
	}
	r.resync(t)
	if diff := cmp.Diff([]*link.Report{&first, &second, nil, nil}, taken); diff != "" {
		t.Errorf("taken (-want +got):\n%s", diff)
	}
}

// crowd is a fleet whose members say hello, and then only what a test has them say.
type crowd struct {
	*Exchange

	ctx   context.Context
	lines sync.WaitGroup

	mu sync.Mutex
	// sessions are those that the hub has offered, by subject.
	sessions map[string]string
	// allowed is the heartbeat in the latest Ack.
	allowed time.Duration
}

func newCrowd(t *testing.T, size int) *crowd {
	c := &crowd{Exchange: New(grace, prometheus.NewRegistry(), logr.Discard()), ctx: t.Context(), sessions: map[string]string{}}
	t.Cleanup(c.lines.Wait)
	for i := range size {
		c.Admit(addressOf(i).Member, Identity{PublicKey: "key", ClusterID: "cluster"})
		c.say(i, link.Message{Hello: &link.Hello{ClusterID: "cluster"}})
	}
	return c
}

func addressOf(i int) link.Address { return link.Address{Member: fmt.Sprint("m", i), PublicKey: "key"} }

func (c *crowd) say(i int, message link.Message) {
	message.Protocol = link.Protocol
	data, _ := json.Marshal(message)
	c.route(c.ctx, c, &nats.Msg{Subject: addressOf(i).UpSubject(), Data: data}, &c.lines)
	synctest.Wait()
}

func (*crowd) Subscribe(string, nats.MsgHandler) (*nats.Subscription, error) { return nil, nil }

func (c *crowd) PublishMsg(part *nats.Msg) error {
	message, _, err := new(link.Reader).Read(part)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessions[part.Subject], c.allowed = message.Session, message.Ack.Heartbeat
	return err
}

func (c *crowd) offered() map[string]string {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.sessions)
}

func TestMembersResyncByTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, 3*resyncsAtOnce)
		expect := func(when string, want int) {
			t.Helper()
			if sessions := c.offered(); len(sessions) != want || sessions[addressOf(want-1).DownSubject()] == "" {
				t.Fatalf("%s, %d members have a session, want the first %d", when, len(sessions), want)
			}
		}
		expect("at first", resyncsAtOnce)
		session := c.offered()[addressOf(0).DownSubject()]
		c.say(0, link.Message{Session: session, Seq: 1, Sync: &link.Sync{}})
		expect("after a page", resyncsAtOnce)
		c.say(0, link.Message{Session: session, Seq: 2, Sync: &link.Sync{Digest: new(link.Digest(0))}})
		expect("after a whole resync", resyncsAtOnce+1)
		time.Sleep(longestTurn)
		expect("once the others have stalled", 2*resyncsAtOnce+1)
	})
}

func TestALargeFleetBeatsMoreSlowlyAndKeepsItsGrace(t *testing.T) {
	for size, want := range map[int]time.Duration{1: 2 * time.Second, 400: 2 * time.Second, 600: 3 * time.Second, 1000: 5 * time.Second, 2000: 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			c := newCrowd(t, 1)
			for i := 1; i < size; i++ {
				c.Admit(addressOf(i).Member, Identity{})
			}
			c.say(0, link.Message{Session: c.offered()[addressOf(0).DownSubject()], Seq: 1, Sync: &link.Sync{Digest: new(link.Digest(0))}})
			if c.allowed != want {
				t.Errorf("%d members beat every %s, want %s", size, c.allowed, want)
			}
			time.Sleep(want + grace - link.HeartbeatInterval)
			for _, state := range []State{Connected, Silent} {
				if c.markSilent(); c.Health("m0").State != state {
					t.Errorf("one of %d members has the state %d, want %d", size, c.Health("m0").State, state)
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
}

func TestWaitingForATurnIsNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds = int((grace + 2*longestTurn) / longestTurn)
		c, last := newCrowd(t, rounds*resyncsAtOnce), addressOf(rounds*resyncsAtOnce-1).Member
		for _, step := range []struct {
			wait time.Duration
			want State
		}{{grace + longestTurn/2, Awaited}, {2 * link.HeartbeatInterval, Silent}} {
			time.Sleep(step.wait)
			if c.markSilent(); c.Health(last).State != step.want {
				t.Fatalf("after %s more the last member's state is %d, want %d", step.wait, c.Health(last).State, step.want)
			}
		}
	})
}
