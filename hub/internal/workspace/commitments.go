package workspace

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
)

// commitments keeps the ledger and the exchange in step with what each workspace's status records, and
// remembers enough to take both back when the workspace is gone.
type commitments struct {
	exchange *delivery.Exchange
	ledger   *scheduler.Ledger

	mu   sync.Mutex
	made map[client.ObjectKey]commitment
}

type commitment struct {
	site
	writtenAt      time.Time
	writtenVersion string
}

// site is a copy of a workspace on a member.
type site struct {
	member string
	key    link.Key
}

func newCommitments(exchange *delivery.Exchange, ledger *scheduler.Ledger) *commitments {
	return &commitments{exchange: exchange, ledger: ledger, made: map[client.ObjectKey]commitment{}}
}

// note remembers where the plan has the workspace, and withdraws it from anywhere else.
func (c *commitments) note(p *plan) site {
	var previous site
	current := p.site()
	c.edit(client.ObjectKeyFromObject(p.workspace), func(made *commitment) { previous, made.site = made.site, current })
	if previous != current {
		c.withdraw(previous)
	}
	return current
}

// keep acts on a plan that is now in status.
func (c *commitments) keep(p *plan) {
	current := c.note(p)
	if p.placement == nil {
		return
	}
	c.ledger.Hold(p.id, *p.placement)
	if p.order != nil {
		c.exchange.Put(current.member, *p.order)
	} else {
		c.exchange.Forget(current.member, current.key)
	}
}

// undo gives back the room of a plan that could not be recorded.
func (c *commitments) undo(p, recorded *plan) {
	if p.placement != nil && p.site() != recorded.site() {
		c.ledger.Release(p.placement.Cluster, p.id)
	}
	if recorded.placement != nil {
		c.ledger.Hold(recorded.id, *recorded.placement)
	}
}

// drop orders nothing: if the finalizer was taken off by force, the member's copy stays, as an orphan.
func (c *commitments) drop(key client.ObjectKey) {
	c.mu.Lock()
	made := c.made[key]
	delete(c.made, key)
	c.mu.Unlock()
	c.withdraw(made.site)
}

func (c *commitments) withdraw(s site) {
	if s != (site{}) {
		c.exchange.Forget(s.member, s.key)
		c.ledger.Release(s.member, s.key.ID)
	}
}

func (c *commitments) wrote(key client.ObjectKey, resourceVersion string) {
	c.edit(key, func(made *commitment) { made.writtenAt, made.writtenVersion = time.Now(), resourceVersion })
}

func (c *commitments) sinceWrite(key client.ObjectKey) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.made[key].writtenAt)
}

func (c *commitments) isOwnWrite(ws client.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made[client.ObjectKeyFromObject(ws)].writtenVersion == ws.GetResourceVersion()
}

func (c *commitments) edit(key client.ObjectKey, change func(*commitment)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	made := c.made[key]
	change(&made)
	c.made[key] = made
}
