package workspace

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

// restoreWindow tells a member that has yet to rejoin a rebuilt hub, which was declared together with
// the others, from a new one that is being added to a running fleet and can hold nothing.
const restoreWindow = 10 * time.Minute

// fleet is the members at one moment. It is read-only, and their counts and capacities may be old.
type fleet struct {
	candidates []scheduler.Candidate
	// awaited may still report in. Unheard may hold files, but have not reported since this hub started.
	awaited, unheard []*berth.MemberCluster
}

// roster keeps the fleet between changes, for the passes and for the ledger: listing a thousand members
// would cost more than all the rest of a placement.
type roster struct {
	client   client.Reader
	exchange *delivery.Exchange
	ledger   *scheduler.Ledger

	upToDate atomic.Bool
	mu       sync.Mutex
	fleet    fleet
}

// outdate must come before whatever wakes the workspaces that a change concerns.
func (r *roster) outdate() { r.upToDate.Store(false) }

func (r *roster) current(ctx context.Context) (fleet, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.upToDate.Swap(true) {
		return r.fleet, nil
	}
	var clusters berth.MemberClusterList
	if err := r.client.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		r.outdate()
		return fleet{}, fmt.Errorf("listing members: %w", err)
	}
	r.fleet = r.call(clusters.Items)
	r.ledger.SetFleet(r.fleet.candidates)
	return r.fleet, nil
}

func (r *roster) call(clusters []berth.MemberCluster) fleet {
	f := fleet{candidates: make([]scheduler.Candidate, len(clusters))}
	founded := time.Now()
	for i := range clusters {
		if created := clusters[i].CreationTimestamp.Time; created.Before(founded) {
			founded = created
		}
	}
	for i := range clusters {
		cluster := &clusters[i]
		health := r.exchange.Health(cluster.Name)
		state := member.State(cluster, health)
		f.candidates[i] = scheduler.NewCandidate(cluster, state == delivery.Connected)
		switch {
		case state == delivery.Awaited:
			f.awaited = append(f.awaited, cluster)
		case state == delivery.Silent && !health.Known,
			state == delivery.NotJoined && cluster.CreationTimestamp.Sub(founded) < restoreWindow:
			f.unheard = append(f.unheard, cluster)
		}
	}
	return f
}

// changesRoster is false for an update of nothing but a connected member's figures.
func changesRoster(e event.UpdateEvent) bool {
	before, wasMember := e.ObjectOld.(*berth.MemberCluster)
	after, isMember := e.ObjectNew.(*berth.MemberCluster)
	connected := func(c *berth.MemberCluster) bool {
		return meta.IsStatusConditionTrue(c.Status.Conditions, berth.ConditionReady)
	}
	return !wasMember || !isMember || before.UID != after.UID || before.Generation != after.Generation ||
		!maps.Equal(before.Labels, after.Labels) || !connected(before) || !connected(after)
}
