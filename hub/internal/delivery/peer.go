package delivery

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-project/berth/pkg/link"
)

// peer is all that the Exchange knows of one member. The Exchange's lock guards it.
type peer struct {
	name string

	orders map[link.Key]*order
	// unsettled holds the keys of the orders that the member's reports do not yet bear out.
	unsettled sets.Set[link.Key]
	// wantedBy maps a key to those of the orders that use it.
	wantedBy map[link.Key]sets.Set[link.Key]
	held     *mirror

	identity  Identity
	health    Health
	lastHeard time.Time
	// silence is the latest that has ended.
	silence Silence
	session *session
	line    *line
}

// order is an item, and how far its delivery has come.
type order struct {
	item     link.Item
	since    time.Time
	withheld bool

	attempts  int
	notBefore time.Time
	accepted  bool
	failure   string
	removed   bool
}

func newPeer(name string) *peer {
	return &peer{
		name:      name,
		orders:    map[link.Key]*order{},
		unsettled: sets.New[link.Key](),
		wantedBy:  map[link.Key]sets.Set[link.Key]{},
		held:      newMirror(),
		lastHeard: time.Now(),
	}
}

// put sets or, with nil, removes an order, and returns the keys to wake.
func (p *peer) put(key link.Key, next *order) []link.Key {
	previous := p.orders[key]
	if previous.sameAs(next) {
		return nil
	}
	var wake, before, after []link.Key
	if previous != nil {
		before = previous.item.Uses
		delete(p.orders, key)
	}
	if next != nil {
		after = next.item.Uses
		p.orders[key] = next
	}
	if !slices.Equal(before, after) {
		wake = p.rewire(key, before, after)
	}
	p.reconsider(key)
	return append(wake, p.wantedBy[key].UnsortedList()...)
}

func (o *order) sameAs(other *order) bool {
	if o == nil || other == nil {
		return o == other
	}
	if o.withheld || other.withheld {
		return o.withheld == other.withheld && o.failure == other.failure
	}
	return o.item.Revision == other.item.Revision && o.item.Deleted == other.item.Deleted && o.item.Epoch == other.item.Epoch
}

// rewire changes what the user uses, and returns the keys that may have become wanted or unwanted.
func (p *peer) rewire(user link.Key, before, after []link.Key) []link.Key {
	var changed []link.Key
	for _, used := range before {
		if p.wantedBy[used].Delete(user).Len() == 0 {
			delete(p.wantedBy, used)
			changed = append(changed, used)
		}
	}
	for _, used := range after {
		if p.wantedBy[used] == nil {
			p.wantedBy[used] = sets.New[link.Key]()
			changed = append(changed, used)
		}
		p.wantedBy[used].Insert(user)
	}
	return changed
}

// reconsider decides, after a change to an order or a report, whether the order is still to be sent.
func (p *peer) reconsider(key link.Key) {
	o, report := p.orders[key], p.held.entries[key].report
	switch {
	case o == nil || o.withheld || (o.removed && report == nil):
		p.unsettled.Delete(key)
		return
	case !o.item.Deleted && report != nil && report.Revision == o.item.Revision:
		p.unsettled.Delete(key)
		o.failure = ""
		if time.Now().After(o.notBefore) { // else something keeps undoing it, and backing off goes on
			o.attempts = 0
		}
		return
	case o.item.Deleted && o.accepted && report == nil:
		o.notBefore = time.Time{} // it seems gone: ask for confirmation now
	}
	if !p.unsettled.Has(key) {
		o.since = time.Now()
	}
	p.unsettled.Insert(key)
	p.poke()
}

// poke starts the member's sender, unless it is running.
func (p *peer) poke() {
	if l := p.line; l != nil && !l.sending && len(p.unsettled) > 0 {
		l.sending = true
		l.startSender()
	}
}

func (p *peer) withUsers(key link.Key) []link.Key {
	return append(p.wantedBy[key].UnsortedList(), key)
}

func (p *peer) keys() []link.Key {
	return slices.AppendSeq(slices.Collect(maps.Keys(p.held.entries)), maps.Keys(p.wantedBy))
}
