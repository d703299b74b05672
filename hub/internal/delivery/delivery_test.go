package delivery

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-project/berth/pkg/link"
)

const grace = 15 * time.Second

type discard struct{}

func (discard) PublishMsg(*nats.Msg) error { return nil }

// rig drives one member's end of an Exchange step by step, with no goroutines in between.
type rig struct {
	*Exchange

	line *line
	seq  uint64
}

func newRig() *rig {
	r := &rig{Exchange: New(grace, prometheus.NewRegistry(), logr.Discard())}
	r.Admit("east", Identity{PublicKey: "key", ClusterID: "cluster"})
	r.line = &line{member: "east", writer: link.NewWriter(discard{}, ""), stop: func() {}, startSender: func() {}}
	r.members["east"].line = r.line
	return r
}

func (r *rig) hello() link.Message {
	message := link.Message{Hello: &link.Hello{ClusterID: "cluster"}}
	_ = r.handle(r.line, message)
	return message
}

func (r *rig) message(sync link.Sync) link.Message {
	r.seq++
	sync.SentAt = time.Now()
	return link.Message{Session: r.members["east"].session.id, Seq: r.seq, Sync: &sync}
}

// resync opens a session in which the member holds exactly these reports.
func (r *rig) resync(t *testing.T, reports ...link.Report) {
	t.Helper()
	r.hello()
	var digest link.Digest
	for _, report := range reports {
		digest ^= report.Digest()
	}
	r.mustSync(t, link.Sync{Reports: reports, Digest: &digest})
}

func (r *rig) mustSync(t *testing.T, sync link.Sync) {
	t.Helper()
	if err := r.handle(r.line, r.message(sync)); err != nil {
		t.Fatal(err)
	}
}

// deliver answers all that is due with the outcome, and returns the items.
func (r *rig) deliver(outcome link.Outcome) []link.Item {
	p := r.members["east"]
	next, _ := p.due(r.line, time.Now())
	p.settle(next.orders, slices.Repeat([]link.Outcome{outcome}, len(next.orders)))
	return next.items
}

func key(name string) link.Key { return link.Key{Kind: "Thing", Name: name} }

// Invariant 6: whatever is reordered, repeated, lost or replayed, no report is followed by an older one.
func TestReportsNeverGoBack(t *testing.T) {
	progress := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, seen, version := newRig(), 0, 0
		r.Subscribe("Thing", func(member string, k link.Key) {
			now := 0
			if report := r.View(member, k).Report; report != nil {
				now, _ = strconv.Atoi(report.Revision)
			}
			if now < seen {
				t.Fatalf("seed %d: version %d followed %d", seed, now, seen)
			}
			seen = now
		})
		network := []link.Message{r.hello()}
		for range 60 {
			switch random.IntN(6) {
			case 0: // either side restarts
				r.hello()
				r.seq = 0
			case 1, 2:
				version++
				report := link.Report{Key: key("a"), Revision: strconv.Itoa(version)}
				network = append(network, r.message(link.Sync{Reports: []link.Report{report}, Digest: new(report.Digest())}))
			case 3:
				_ = r.handle(r.line, network[len(network)-1])
			default:
				_ = r.handle(r.line, network[random.IntN(len(network))])
			}
		}
		progress += seen
	}
	if progress == 0 {
		t.Fatal("no report was ever taken in")
	}
}

func TestUnfinishedResyncHidesNothing(t *testing.T) {
	r := newRig()
	a, b := link.Report{Key: key("a")}, link.Report{Key: key("b")}
	r.resync(t, a, b)
	r.hello()
	r.mustSync(t, link.Sync{Reports: []link.Report{a}})
	if got := len(r.Reports("east", "Thing")); got != 2 {
		t.Errorf("%d reports stand during the resync, want 2", got)
	}
	r.mustSync(t, link.Sync{Digest: new(a.Digest())})
	if diff := cmp.Diff([]*link.Report{&a}, r.Reports("east", "Thing")); diff != "" || len(r.Copies(b.Key)) != 0 {
		t.Errorf("after the resync (-want +got):\n%s", diff)
	}
}

func TestDigestFindsDrift(t *testing.T) {
	r := newRig()
	r.resync(t, link.Report{Key: key("a")})
	if err := r.handle(r.line, r.message(link.Sync{Digest: new(link.Digest(1))})); !errors.Is(err, errResync) {
		t.Errorf("got %v, want a resync", err)
	}
}

// Invariant 3.
func TestOnlyWhatIsPutIsSentUntilItIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		held, missing := link.Item{Key: key("held"), Revision: "1"}, link.Item{Key: key("missing"), Revision: "1"}
		r.Put("east", held)
		r.Put("east", missing)
		expect := func(outcome link.Outcome, want ...link.Item) {
			t.Helper()
			if diff := cmp.Diff(want, r.deliver(outcome)); diff != "" {
				t.Fatalf("sent (-want +got):\n%s", diff)
			}
		}
		expect(link.Outcome{}) // not before the member has said what it holds
		r.resync(t, link.Report{Key: held.Key, Revision: "1"}, link.Report{Key: key("unknown")})
		expect(link.Outcome{Failure: "full"}, missing)
		if got := r.View("east", missing.Key).Failure; got != "full" {
			t.Errorf("the failure is %q", got)
		}
		expect(link.Outcome{})
		time.Sleep(lastRetry)
		expect(link.Outcome{}, missing)
		time.Sleep(lastRetry)
		expect(link.Outcome{}, missing)
		r.mustSync(t, link.Sync{Reports: []link.Report{{Key: missing.Key, Revision: "1"}}})
		r.Forget("east", held.Key)
		time.Sleep(lastRetry)
		expect(link.Outcome{})
	})
}

// The member may have stored an item that it has not reported yet, so a missing report confirms nothing.
func TestDeletionNeedsTheMembersWord(t *testing.T) {
	r := newRig()
	r.resync(t)
	r.Put("east", link.Item{Key: key("a"), Deleted: true})
	for _, step := range []link.Outcome{{}, {Absent: true}} {
		if r.View("east", key("a")).Removed || len(r.deliver(step)) != 1 {
			t.Fatalf("the order was not sent for the outcome %+v", step)
		}
	}
	if !r.View("east", key("a")).Removed || r.members["east"].unsettled.Len() > 0 {
		t.Error("the order is not settled")
	}
}

func TestHealth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		var states []State
		r.SubscribeHealth(func(member string) { states = append(states, r.Health(member).State) })
		for range 2 {
			time.Sleep(grace)
			r.markSilent()
			r.hello() // an agent that never finishes its resync is not heard
			time.Sleep(time.Nanosecond)
			r.markSilent()
			r.resync(t)
		}
		r.Admit("east", Identity{})
		if diff := cmp.Diff([]State{Silent, Connected, Silent, Connected, NotJoined}, states); diff != "" {
			t.Errorf("states (-want +got):\n%s", diff)
		}
	})
}

func TestOneMemberCannotFillTheHub(t *testing.T) {
	r := newRig()
	r.resync(t)
	reports := make([]link.Report, maxReports+1)
	for i := range reports {
		reports[i].Key = key(strconv.Itoa(i))
	}
	if err := r.handle(r.line, r.message(link.Sync{Reports: reports})); err == nil || len(r.Reports("east", "Thing")) > 0 {
		t.Errorf("got %v, and kept %d reports", err, len(r.Reports("east", "Thing")))
	}
}
