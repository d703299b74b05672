package workspace

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/scheduler"
)

// reserve gives a workspace that is to run a member and room there, and takes a paused one's room back.
func (r *reconciler) reserve(ctx context.Context, p *plan) error {
	if p.workspace.Spec.Paused {
		if p.placement == nil {
			return nil
		}
		p.placement = new(*p.placement)
		p.placement.Node, p.placement.NodePool, p.placement.Reserved = "", "", nil
		return r.growHome(p)
	}
	if p.blocked != nil {
		return p.blocked
	}
	if err := r.takeDefaultStorage(ctx, p); err != nil {
		return err
	}
	demand, templates, err := r.demand(ctx, p)
	if err != nil {
		return err
	}
	if p.placement == nil {
		err = r.place(ctx, p, demand)
	} else if err = r.growHome(p); err == nil {
		err = r.refit(p, demand)
	}
	if err != nil {
		return err
	}
	return r.assignTemplates(ctx, templates, p.placement.Cluster)
}

func (r *reconciler) place(ctx context.Context, p *plan, demand *scheduler.Demand) error {
	members, err := r.roster.current(ctx)
	if err != nil {
		return err
	}
	asker, epoch := p.asker(), int64(1)
	if p.record != nil { // a clone, or a home that was undeleted
		asker.ID, epoch = p.record.ID, p.record.LastEpoch+1
	} else if err := checkHomeIsNew(p.workspace, demand.Namespace, members.unheard); err != nil {
		return err
	} else {
		asker.ID = newID()
	}
	decision := r.choose(p, asker, demand)
	if decision.Cluster == "" {
		return p.waitInLine(demand, decision, decision.Explain(demand.Policy))
	}
	p.id, p.storage, p.placement = asker.ID, decision.Storage, new(placementOf(decision, p.workspace))
	p.placement.Epoch, p.placement.Role = epoch, berth.PlacementActive
	return r.lookUpMember(ctx, p)
}

// choose reserves room on the best member.
func (r *reconciler) choose(p *plan, asker scheduler.Workspace, demand *scheduler.Demand) scheduler.Decision {
	defer func(began time.Time) { r.placements.Observe(time.Since(began).Seconds()) }(time.Now())
	r.addCopies(p, demand)
	classify(p, demand)
	return r.ledger.Place(asker, demand)
}

func placementOf(decision scheduler.Decision, ws *berth.Workspace) berth.Placement {
	placement := berth.Placement{Cluster: decision.Cluster, Reserved: decision.Reserved, Policy: policyOf(ws)}
	if len(decision.Reserved) > 0 {
		placement.Node, placement.NodePool = decision.Node, decision.NodePool
	}
	return placement
}

func (r *reconciler) refit(p *plan, demand *scheduler.Demand) error {
	name := p.placement.Cluster
	if rejection := demand.Offered(p.cluster); rejection.Cause != "" && p.startsAnew() {
		return waitFor(berth.ReasonNoMemberFits, fmt.Sprintf("It may not start on its member %s: %s; pick another size, or move it", name, rejection.Detail))
	}
	demand.Stay = p.cluster
	decision := r.ledger.Refit(p.asker(), *p.placement, demand)
	if decision.Cluster == "" {
		classify(p, demand)
		return p.waitInLine(demand, decision, fmt.Sprintf(
			"Waiting for room on its member %s: %s; pause another workspace there, or pick a smaller size", name, decision.Rejections[name].Detail))
	}
	p.placement = new(*p.placement)
	p.placement.Node, p.placement.NodePool, p.placement.Reserved = decision.Node, decision.NodePool, decision.Reserved
	p.placement.Saved = "" // it is about to run
	return nil
}

// startsAnew is true if the owner has asked for a pod that the member does not have yet.
func (p *plan) startsAnew() bool {
	if p.reported == nil {
		return len(p.placement.Reserved) == 0 && !p.adopted
	}
	return p.reported.Intent != kind.Intent(p.workspace) || (len(p.placement.Reserved) == 0 && p.reported.Status.Pod.UID == "")
}

// growHome counts a larger size in the quotas before the member hears of it.
func (r *reconciler) growHome(p *plan) error {
	storage := p.workspace.Spec.Storage
	size := scheduler.HomeSize(storage, p.cluster.Spec.Defaults)
	switch {
	case size <= p.storage, p.storage > 0 && storage.Size == nil:
		return nil
	case p.storage == 0 && p.homeClaim != "": // it was adopted, and the home is there whatever the quota says
	default:
		if overQuota := r.ledger.Grow(p.asker(), size); overQuota != "" {
			p.homeOverQuota = true
			return waitFor(berth.ReasonOverQuota, "Its home cannot have its new size yet: "+overQuota)
		}
	}
	p.storage = size
	return nil
}

// newID returns 80 random bits that are valid as an object's name and as a label's value.
func newID() string { return strings.ToLower(rand.Text()[:16]) }
