// Package delivery is the hub's end of the link. Reconcilers say what each member should hold; the
// Exchange mirrors what each reports, sends the difference, and wakes them when something changes.
//
// It knows no kind, and keeps nothing that the hub's API and the members cannot rebuild. It deletes
// nothing by itself: an object that no reconciler mentions is left alone.
package delivery

import (
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-project/berth/pkg/link"
)

// Exchange holds the state of every member's link. It is safe for concurrent use.
type Exchange struct {
	grace   time.Duration
	log     logr.Logger
	metrics metrics
	turns   *turns

	mu      sync.Mutex
	members map[string]*peer
	// holders finds who reports an object by its key without the id.
	holders        map[link.Key][]holding
	onChange       map[link.Kind][]func(member string, key link.Key)
	onHealthChange []func(member string)
}

type holding struct{ member, id string }

// New returns an Exchange for which a member is silent once it has not been heard for the grace period.
func New(grace time.Duration, registry prometheus.Registerer, log logr.Logger) *Exchange {
	return &Exchange{
		grace:    grace,
		log:      log,
		metrics:  newMetrics(registry),
		turns:    newTurns(),
		members:  map[string]*peer{},
		holders:  map[link.Key][]holding{},
		onChange: map[link.Kind][]func(string, link.Key){},
	}
}

// View is what is known of one object on one member.
type View struct {
	// Report is the member's latest, or nil if it holds no such object. It must not be changed.
	Report *link.Report
	// Failure says why the item that was Put has not been stored or removed.
	Failure string
	// Removed is true once the member has confirmed an order to delete.
	Removed bool
	// Revision is that of the item that was Put, and Since is when the member last came to lack it.
	Revision string
	Since    time.Time
	// Wanted is true if an item that was Put uses the object.
	Wanted bool
	// Needed is true if an object that the member holds uses it.
	Needed bool
}

// Copy is an object as one member reports it.
type Copy struct {
	Member string
	Report *link.Report
}

// Put makes the item what the member should hold, or should delete. It is sent until that is so.
func (x *Exchange) Put(member string, item link.Item) {
	x.change(member, func(p *peer) []link.Key { return p.put(item.Key, &order{item: item, since: time.Now()}) })
}

// Withhold stops sending an object, and gives the reason to whatever uses it as its Failure.
func (x *Exchange) Withhold(member string, key link.Key, reason string) {
	x.change(member, func(p *peer) []link.Key {
		return p.put(key, &order{item: link.Item{Key: key}, withheld: true, failure: reason})
	})
}

// Forget stops sending an object. The member keeps what it has.
func (x *Exchange) Forget(member string, key link.Key) {
	x.change(member, func(p *peer) []link.Key { return p.put(key, nil) })
}

// ForgetDeletion is Forget, unless an item to hold has since taken the place of the order to delete.
func (x *Exchange) ForgetDeletion(member string, key link.Key) {
	x.change(member, func(p *peer) []link.Key {
		if o := p.orders[key]; o == nil || !o.item.Deleted {
			return nil
		}
		return p.put(key, nil)
	})
}

// View returns what is known of the object.
func (x *Exchange) View(member string, key link.Key) View {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.members[member]
	if p == nil {
		return View{}
	}
	view := View{Report: p.held.entries[key].report, Wanted: len(p.wantedBy[key]) > 0, Needed: p.held.users[key] > 0}
	if o := p.orders[key]; o != nil {
		view.Failure, view.Removed, view.Revision, view.Since = o.failure, o.removed, o.item.Revision, o.since
	}
	return view
}

// Take is View for the only reader of a kind that is never Put, which keeps what it needs in a form of
// its own. The Exchange then remembers only the report's digest, and its other methods pass it over.
// Take returns nil if the member has no such object, and false if its report has been taken already.
func (x *Exchange) Take(member string, key link.Key) (report *link.Report, news bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.peer(member)
	e := p.held.entries[key]
	if e.report != nil {
		p.held.set(key, entry{digest: e.digest, size: e.size})
		x.dropHolder(member, key)
	}
	return e.report, e.report != nil || !e.exists()
}

// Copies returns every member's copies of the object with the key's kind, namespace and name, whatever
// their ids. A silent member's last reports count.
func (x *Exchange) Copies(key link.Key) []Copy {
	x.mu.Lock()
	defer x.mu.Unlock()
	key.ID = ""
	copies := make([]Copy, 0, len(x.holders[key]))
	for _, h := range x.holders[key] {
		key.ID = h.id
		copies = append(copies, Copy{h.member, x.members[h.member].held.entries[key].report})
	}
	return copies
}

// Reports returns the member's reports of one kind, in no order.
func (x *Exchange) Reports(member string, kind link.Kind) []*link.Report {
	x.mu.Lock()
	defer x.mu.Unlock()
	var reports []*link.Report
	if p := x.members[member]; p != nil {
		for key, e := range p.held.entries {
			if key.Kind == kind && e.report != nil {
				reports = append(reports, e.report)
			}
		}
	}
	return reports
}

// Subscribe calls wake for each object of the kind that is held or wanted now, and later whenever the
// View of one may have changed, or that of an object that it uses. Wake must not block; it may call
// the Exchange. Subscribers are called in the order in which they subscribed.
func (x *Exchange) Subscribe(kind link.Kind, wake func(member string, key link.Key)) {
	x.mu.Lock()
	x.onChange[kind] = append(x.onChange[kind], wake)
	known := map[string][]link.Key{}
	for name, p := range x.members {
		known[name] = p.keys()
	}
	x.mu.Unlock()
	for member, keys := range known {
		for _, key := range keys {
			if key.Kind == kind {
				wake(member, key)
			}
		}
	}
}

// change edits a member under the lock, and then wakes the subscribers to the keys that edit returns.
func (x *Exchange) change(member string, edit func(*peer) []link.Key) {
	x.mu.Lock()
	keys := edit(x.peer(member))
	subscribers := make([][]func(string, link.Key), len(keys))
	for i, key := range keys {
		subscribers[i] = x.onChange[key.Kind]
	}
	x.mu.Unlock()
	for i, key := range keys {
		for _, wake := range subscribers[i] {
			wake(member, key)
		}
	}
}

func (x *Exchange) peer(member string) *peer {
	p := x.members[member]
	if p == nil {
		p = newPeer(member)
		x.members[member] = p
	}
	return p
}

// record sets or, with the zero entry, removes one of a member's reports, and returns the keys to wake.
func (x *Exchange) record(p *peer, key link.Key, next entry) []link.Key {
	old := p.held.entries[key]
	if old.exists() == next.exists() && old.digest == next.digest {
		return nil
	}
	p.held.set(key, next)
	switch name := withoutID(key); {
	case next.report == nil:
		x.dropHolder(p.name, key)
	case old.report == nil:
		x.holders[name] = append(x.holders[name], holding{p.name, key.ID})
	}
	p.reconsider(key)
	keys := p.withUsers(key)
	if !slices.Equal(old.uses(), next.uses()) {
		keys = append(keys, old.uses()...)
	}
	return keys
}

func (x *Exchange) dropHolder(member string, key link.Key) {
	name := withoutID(key)
	x.holders[name] = slices.DeleteFunc(x.holders[name], func(h holding) bool { return h == holding{member, key.ID} })
	if len(x.holders[name]) == 0 {
		delete(x.holders, name)
	}
}

func withoutID(key link.Key) link.Key {
	key.ID = ""
	return key
}
