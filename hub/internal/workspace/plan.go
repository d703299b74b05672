package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/pkg/link"
)

// deliveryPatience is how long an order may be on its way before status says so.
const deliveryPatience = 5 * time.Second

// plan is all that one pass has found and decided. Status is a pure function of it.
type plan struct {
	origins   origin.Layout
	workspace *berth.Workspace
	id        string
	// placement is nil while the workspace has no member. It is replaced, never changed in place.
	placement *berth.Placement
	adopted   bool
	// cluster is the placement's member, or nil if there is no such MemberCluster, and link its state.
	cluster *berth.MemberCluster
	link    delivery.State

	// kindStorage is the kind's default home.
	kindStorage *berth.WorkspaceStorage
	// resolution is nil if the kind or the options are broken.
	resolution *kind.Resolution
	// blocked says why the spec cannot be carried out now.
	blocked *blockedError
	// order is what the member is to be sent, if anything.
	order *link.Item

	// reported is what the member says of its copy, or nil if it has none. It is current if it
	// describes the order, and overdue if it should by now.
	reported         *link.WorkspaceFacts
	reportedRevision string
	current, overdue bool
	// sameIntent is true if the member's copy has the owner's present choices.
	sameIntent bool
	// failure is why the member has not taken the order, and dependencyFailure likewise for an object
	// that the workspace uses.
	failure, dependencyFailure string
	unboundClaims              []string
	// homeClaim is the claim that has held the managed home, if one has.
	homeClaim string

	// finished is true for a deleted workspace of which no copy is left.
	finished bool
}

// blockedError is an expected stop: the workspace waits, or needs a person.
type blockedError struct {
	state           berth.WorkspaceState
	reason, message string
}

func (e *blockedError) Error() string { return e.message }

func waitFor(reason, message string) *blockedError {
	return &blockedError{berth.WorkspacePending, reason, message}
}

func (p *plan) site() site {
	if p.placement == nil {
		return site{}
	}
	return site{p.placement.Cluster, link.Key{Kind: link.KindWorkspace, Namespace: p.workspace.Namespace, Name: p.workspace.Name, ID: p.id}}
}

// waits is true if a change elsewhere in the fleet may let the workspace go on.
func (p *plan) waits() bool { return p.blocked != nil && p.blocked.state == berth.WorkspacePending }

func (p *plan) inFlight() bool { return p.order != nil && !p.order.Deleted && !p.current }

func (p *plan) connected() bool { return p.cluster != nil && p.link == delivery.Connected }

// absorb keeps the first expected stop in the plan, and returns any other error.
func (p *plan) absorb(err error) error {
	blocked, expected := errors.AsType[*blockedError](err)
	if !expected {
		return err
	}
	if p.blocked == nil {
		p.blocked = blocked
	}
	return nil
}

func (r *reconciler) plan(ctx context.Context, p *plan) error {
	deleting := !p.workspace.DeletionTimestamp.IsZero()
	if !deleting {
		if err := p.absorb(r.resolve(ctx, p)); err != nil {
			return err
		}
	}
	if err := p.absorb(r.locate(ctx, p)); err != nil {
		return err
	}
	r.readReport(p)
	if deleting {
		return r.planDeletion(p)
	}
	// Nothing is decided for a member that cannot be heard: its facts may be old.
	if p.placement != nil && !p.connected() {
		return nil
	}
	if err := p.absorb(r.reserve(ctx, p)); err != nil || p.placement == nil {
		return err
	}
	if err := r.planOrder(ctx, p); err != nil {
		return err
	}
	r.observe(p)
	return nil
}

func (r *reconciler) resolve(ctx context.Context, p *plan) error {
	name := string(p.workspace.Spec.Kind)
	var workspaceKind berth.WorkspaceKind
	err := r.client.Get(ctx, client.ObjectKey{Name: name}, &workspaceKind, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		return &blockedError{berth.WorkspaceError, berth.ReasonKindNotFound,
			fmt.Sprintf("WorkspaceKind %q does not exist; create it, or see `kubectl get workspacekinds` for those that do", name)}
	} else if err != nil {
		return fmt.Errorf("reading the kind: %w", err)
	}
	resolution, err := kind.Resolve(&workspaceKind, p.workspace)
	if err != nil {
		return &blockedError{berth.WorkspaceError, berth.ReasonInvalidOptions, err.Error()}
	}
	p.resolution, p.kindStorage = &resolution, workspaceKind.Spec.Storage
	return nil
}

// lookUpMember fills in the placement's member and the state of its link.
func (r *reconciler) lookUpMember(ctx context.Context, p *plan) error {
	var cluster berth.MemberCluster
	if err := r.client.Get(ctx, client.ObjectKey{Name: p.placement.Cluster}, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		p.cluster = nil
		return client.IgnoreNotFound(err)
	}
	p.cluster, p.link = &cluster, member.State(&cluster, r.exchange.Health(cluster.Name))
	return nil
}

func (r *reconciler) planDeletion(p *plan) error {
	if p.placement == nil || p.cluster == nil {
		p.finished = p.blocked == nil
		return nil
	}
	at, storage := p.site(), p.workspace.Spec.Storage
	order, err := link.NewItem(at.key, p.placement.Epoch, nil, link.WorkspaceOrder{Retain: storage != nil && storage.Retain != nil && *storage.Retain})
	order.Deleted = true
	p.order = &order
	view := r.exchange.View(at.member, at.key)
	p.failure, p.finished = view.Failure, view.Removed && view.Report == nil
	return err
}

// readReport reads what the member says of its copy.
func (r *reconciler) readReport(p *plan) {
	p.homeClaim = p.workspace.Status.Storage.ClaimName
	at := p.site()
	report := r.exchange.View(at.member, at.key).Report
	if report == nil {
		return
	}
	facts, err := link.Decode[link.WorkspaceFacts](at.key, report.Body)
	if err != nil {
		p.failure = "its report cannot be read: " + err.Error()
		return
	}
	p.reported, p.reportedRevision = &facts, report.Revision
	p.homeClaim = cmp.Or(p.homeClaim, facts.Status.Storage.ClaimName)
}

// observe compares the member's report with the order.
func (r *reconciler) observe(p *plan) {
	at := p.site()
	view := r.exchange.View(at.member, at.key)
	if p.order == nil {
		return
	}
	// The revision covers the epoch, so a copy of another epoch never writes status.
	p.current = p.reported != nil && p.reportedRevision == p.order.Revision && p.reported.Status.ObservedGeneration == p.reported.Generation
	if view.Revision == p.order.Revision {
		p.failure, p.overdue = cmp.Or(p.failure, view.Failure), time.Since(view.Since) >= deliveryPatience
	}
	for _, used := range p.order.Uses {
		dependency := r.exchange.View(at.member, used)
		if p.dependencyFailure == "" {
			p.dependencyFailure = dependency.Failure
		}
		if used.Kind == link.KindClaim && !claimFacts(dependency.Report).Bound {
			p.unboundClaims = append(p.unboundClaims, used.Name)
		}
	}
}
