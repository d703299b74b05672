package workspace

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
)

// reserve gives a workspace that is to run a member and room there, and takes a paused one's room back.
func (r *reconciler) reserve(ctx context.Context, p *plan) error {
	if p.workspace.Spec.Paused {
		if p.placement != nil {
			p.placement = new(*p.placement)
			p.placement.Node, p.placement.Reserved = "", nil
		}
		return nil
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
		err = r.place(ctx, p, demand, templates)
	} else {
		demand.Volumes = map[string][]scheduler.Volume{p.cluster.Name: r.volumesOn(p, p.cluster, templates)}
		err = r.refit(p, demand)
	}
	if err != nil {
		return err
	}
	return r.assignTemplates(ctx, templates, p.placement.Cluster)
}

// demand returns what the workspace needs of any member, and the templates of claims that have no volume yet.
func (r *reconciler) demand(ctx context.Context, p *plan) (*scheduler.Demand, []*corev1.PersistentVolumeClaim, error) {
	namespace, err := r.namespaceOf(ctx, p.workspace)
	if err != nil {
		return nil, nil, err
	}
	demand := &scheduler.Demand{
		Namespace: namespace,
		Policy:    p.workspace.Spec.Placement,
		Requests:  scheduler.Requests(&p.resolution.Template, p.workspace.Spec.Storage),
		Size:      p.resolution.Template.Size,
	}
	templates, err := r.tieClaims(ctx, p, demand)
	return demand, templates, err
}

func (r *reconciler) place(ctx context.Context, p *plan, demand *scheduler.Demand, templates []*corev1.PersistentVolumeClaim) error {
	members, err := r.fleet(ctx)
	if err != nil {
		return err
	}
	id, epoch := newID(), int64(1)
	if p.record != nil { // a clone, or a home that was undeleted
		id, epoch = p.record.ID, p.record.LastEpoch+1
	} else if err := checkHomeIsNew(p.workspace, demand.Namespace, members.unheard); err != nil {
		return err
	}
	decision := r.choose(p, id, demand, templates, members.candidates)
	if decision.Cluster == "" {
		return waitFor(berth.ReasonNoMemberFits, decision.Explain(demand.Policy))
	}
	p.id, p.placement = id, &berth.Placement{
		Cluster: decision.Cluster, Epoch: epoch, Role: berth.PlacementActive, Node: decision.Node, Reserved: decision.Reserved, Policy: policyOf(p.workspace),
	}
	return r.lookUpMember(ctx, p)
}

// choose reserves room on the best of the candidates.
func (r *reconciler) choose(p *plan, id string, demand *scheduler.Demand, templates []*corev1.PersistentVolumeClaim, candidates []scheduler.Candidate) scheduler.Decision {
	demand.Volumes = map[string][]scheduler.Volume{}
	for _, candidate := range candidates {
		if volumes := r.volumesOn(p, candidate.Cluster, templates); len(volumes) > 0 {
			demand.Volumes[candidate.Cluster.Name] = volumes
		}
	}
	for _, other := range r.exchange.Copies(link.Key{Kind: link.KindWorkspace, Namespace: p.workspace.Namespace, Name: p.workspace.Name}) {
		if other.Report.ID != id {
			demand.NameTakenOn = append(demand.NameTakenOn, other.Member)
		}
	}
	return r.ledger.Place(id, demand, candidates)
}

func (r *reconciler) refit(p *plan, demand *scheduler.Demand) error {
	placement, rejection := r.ledger.Refit(p.id, *p.placement, demand)
	if rejection != (scheduler.Rejection{}) {
		return waitFor(berth.ReasonNoMemberFits, fmt.Sprintf(
			"Waiting for room on its member %s: %s; pause another workspace there, or pick a smaller size", p.placement.Cluster, rejection.Detail))
	}
	placement.Saved = "" // it is about to run
	p.placement = &placement
	return nil
}

// newID returns 80 random bits that are valid as an object's name and as a label's value.
func newID() string { return strings.ToLower(rand.Text()[:16]) }
