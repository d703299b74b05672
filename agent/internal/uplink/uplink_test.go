package uplink

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-project/berth/pkg/link"
)

// things is a Store in memory.
type things struct {
	bodies  map[string]string
	applied []string
}

func (*things) Watch(context.Context, func(link.Key)) error { return nil }

func (t *things) Report(_ context.Context, key link.Key) (report *link.Report, _ error) {
	if body, exists := t.bodies[key.Name]; exists {
		report = &link.Report{Key: key, Body: fmt.Appendf(nil, "%q", body)}
	}
	return report, nil
}

func (t *things) Apply(_ context.Context, item link.Item) error {
	t.applied = append(t.applied, item.Revision)
	return nil
}

func (*things) Remove(context.Context, link.Item) (bool, error) { return true, nil }

func thing(name string) link.Key { return link.Key{Kind: "Thing", Name: name} }

func TestOutboxPagesCoalescesAndSumsUp(t *testing.T) {
	store := &things{bodies: map[string]string{"huge": strings.Repeat("x", link.MaxReportBytes)}}
	for i := range 100 {
		store.bodies[fmt.Sprint(i)] = strings.Repeat("x", 10<<10)
	}
	o := newOutbox(map[link.Kind]Source{"Thing": store}, logr.Discard())
	hub := map[link.Key]link.Report{}
	drain := func() (pages, changes int) {
		for {
			page, _, err := o.next(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			pages, changes = pages+1, changes+len(page.Reports)+len(page.Gone)
			for _, report := range page.Reports {
				hub[report.Key] = report
			}
			for _, key := range page.Gone {
				delete(hub, key)
			}
			if page.Digest == nil {
				continue
			}
			for _, report := range hub {
				*page.Digest ^= report.Digest()
			}
			if *page.Digest != 0 || len(hub) != len(store.bodies) || hub[thing("huge")].Body != nil {
				t.Fatalf("the hub has %d of %d reports, and the digests differ by %x", len(hub), len(store.bodies), *page.Digest)
			}
			return pages, changes
		}
	}
	for name := range store.bodies {
		o.markChanged(thing(name))
	}
	if pages, _ := drain(); pages != 8 {
		t.Errorf("1000 KiB took %d pages, want 8", pages)
	}

	store.bodies["1"] = "changed"
	delete(store.bodies, "2")
	for _, name := range []string{"1", "1", "2", "3", "never there"} {
		o.markChanged(thing(name))
	}
	if _, changes := drain(); changes != 2 {
		t.Errorf("sent %d changes, want 2", changes)
	}
	clear(hub)
	o.rewind()
	drain()
}

type discard struct{}

func (discard) PublishMsg(*nats.Msg) error { return nil }

func TestDeliveriesOutOfOrderOrSessionAreIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &things{}
		c := newConnection(Config{Kinds: map[link.Kind]Source{"Thing": store}}, link.Hello{}, nil, nil, newMetrics(prometheus.NewRegistry()))
		c.writer = link.NewWriter(discard{}, "")
		go c.receiveDeliveries(t.Context())
		deliver := func(session string, seq uint64) {
			item := link.Item{Key: thing("a"), Revision: fmt.Sprint(session, seq)}
			c.deliveries <- link.Message{Session: session, Seq: seq, Delivery: &link.Delivery{Items: []link.Item{item}}}
			synctest.Wait()
		}
		deliver("old", 1)
		c.session.Store(new("old"))
		deliver("old", 3)
		deliver("old", 3)
		deliver("old", 2)
		c.session.Store(new("new"))
		deliver("old", 4)
		deliver("new", 1)
		if diff := cmp.Diff([]string{"old3", "new1"}, store.applied); diff != "" {
			t.Errorf("applied (-want +got):\n%s", diff)
		}
	})
}

func TestUnknownKindFailsAlone(t *testing.T) {
	c := newConnection(Config{Kinds: map[link.Kind]Source{"Thing": &things{}}}, link.Hello{AgentVersion: "v1"}, nil, nil, newMetrics(prometheus.NewRegistry()))
	got := c.carryOut(t.Context(), []link.Item{{Key: link.Key{Kind: "Novelty"}}, {Key: thing("a"), Deleted: true}})
	if diff := cmp.Diff([]link.Outcome{{Failure: "the agent (v1) cannot store a Novelty; upgrade it"}, {Absent: true}}, got.Outcomes); diff != "" {
		t.Errorf("outcomes (-want +got):\n%s", diff)
	}
}
