package workspace

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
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
	sites          []site
	writtenAt      time.Time
	writtenVersion string
	// storeFailure is why the store's record could not follow the status, the last time.
	storeFailure string
	// redirectRefusal is why admission refused to take the redirects, the last time.
	redirectRefusal string
	// progress marks how far a move has come, and progressAt is when that last changed.
	progress   string
	progressAt time.Time
	// start names the attempt to start a pod that is under way, and startAt is when that began.
	start   [2]int64
	startAt time.Time
	// askedAt is when the workspace was created or resumed, until it runs.
	askedAt time.Time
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
func (c *commitments) note(p *plan) {
	var previous []site
	current := p.sites()
	c.edit(client.ObjectKeyFromObject(p.workspace), func(made *commitment) { previous, made.sites = made.sites, current })
	for _, s := range previous {
		if !slices.Contains(current, s) {
			c.withdraw(s)
		}
	}
	if len(previous) > 0 && previous[0].key.ID != p.site().key.ID {
		c.ledger.Forget(previous[0].key.ID)
	}
}

// keep acts on a plan that is now in status.
func (c *commitments) keep(p *plan) {
	c.note(p)
	key := p.site().key
	if p.placement != nil {
		c.ledger.Enrol(p.asker())
	}
	if !p.starting {
		c.edit(client.ObjectKeyFromObject(p.workspace), func(made *commitment) { made.start = [2]int64{} })
	}
	for _, placement := range p.state().Placements {
		c.ledger.Hold(p.id, placement)
		if order := p.orders[placement.Cluster]; order != nil {
			c.exchange.Put(placement.Cluster, *order)
		} else {
			c.exchange.Forget(placement.Cluster, key)
		}
	}
}

// undo gives back the room of a plan that could not be recorded.
func (c *commitments) undo(p, recorded *plan) {
	c.ledger.Recall(client.ObjectKeyFromObject(p.workspace))
	if p.placement != nil && p.id != recorded.id {
		c.ledger.Forget(p.id)
	}
	if recorded.placement != nil {
		c.ledger.Enrol(recorded.asker())
	}
	for _, s := range p.sites() {
		if !slices.Contains(recorded.sites(), s) {
			c.ledger.Release(s.member, p.id)
		}
	}
	for _, placement := range recorded.state().Placements {
		c.ledger.Hold(recorded.id, placement)
	}
}

// drop orders nothing: if the finalizer was taken off by force, the member's copy stays, as an orphan.
func (c *commitments) drop(key client.ObjectKey) {
	c.mu.Lock()
	made := c.made[key]
	delete(c.made, key)
	c.mu.Unlock()
	for _, s := range made.sites {
		c.withdraw(s)
		c.ledger.Forget(s.key.ID)
	}
}

func (c *commitments) withdraw(s site) {
	c.exchange.Forget(s.member, s.key)
	c.ledger.Release(s.member, s.key.ID)
}

func (c *commitments) wrote(key client.ObjectKey, resourceVersion string) {
	c.edit(key, func(made *commitment) { made.writtenAt, made.writtenVersion = time.Now(), resourceVersion })
}

func (c *commitments) sinceWrite(ws client.Object) time.Duration {
	return time.Since(c.of(ws).writtenAt)
}

func (c *commitments) isOwnWrite(ws client.Object) bool {
	return c.of(ws).writtenVersion == ws.GetResourceVersion()
}

// isBehind is true for a workspace from before the last write of its status.
func (c *commitments) isBehind(ws client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(ws.GetResourceVersion(), c.of(ws).writtenVersion)
	return err == nil && order < 0
}

func (c *commitments) followed(ws client.Object, failure error) {
	c.edit(client.ObjectKeyFromObject(ws), func(made *commitment) { made.storeFailure = textOf(failure) })
}

func (c *commitments) storeFailure(ws client.Object) string { return c.of(ws).storeFailure }

// triedRedirect remembers admission's refusal, or that there was none, and says whether that is news.
func (c *commitments) triedRedirect(ws client.Object, refusal error) (changed bool) {
	text := textOf(refusal)
	c.edit(client.ObjectKeyFromObject(ws), func(made *commitment) { changed, made.redirectRefusal = made.redirectRefusal != text, text })
	return changed
}

// stalled returns how long a move's progress has been the same.
func (c *commitments) stalled(ws client.Object, progress string) time.Duration {
	c.edit(client.ObjectKeyFromObject(ws), func(made *commitment) {
		if made.progress != progress {
			made.progress, made.progressAt = progress, time.Now()
		}
	})
	return time.Since(c.of(ws).progressAt)
}

// startingFor returns how long the copy of this epoch has been trying to start the present spec.
func (c *commitments) startingFor(ws client.Object, epoch int64) time.Duration {
	c.edit(client.ObjectKeyFromObject(ws), func(made *commitment) {
		if start := [2]int64{epoch, ws.GetGeneration()}; made.start != start {
			made.start, made.startAt = start, time.Now()
		}
	})
	return time.Since(c.of(ws).startAt)
}

func (c *commitments) of(ws client.Object) commitment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made[client.ObjectKeyFromObject(ws)]
}

func (c *commitments) edit(key client.ObjectKey, change func(*commitment)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	made := c.made[key]
	change(&made)
	c.made[key] = made
}
