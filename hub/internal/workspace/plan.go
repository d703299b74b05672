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
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/hub/internal/operation"
	"github.com/berth-project/berth/hub/internal/quota"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/store"
)

// plan is all that one pass has found and decided. Status is a pure function of it.
type plan struct {
	origins   origin.Layout
	workspace *berth.Workspace
	id        string
	// placement is the active copy, or nil while the workspace has no member, and others are the copies
	// that come or go. They are replaced, never changed in place.
	placement *berth.Placement
	others    []berth.Placement
	move      *berth.Move
	adopted   bool
	// cluster is the placement's member, or nil if there is no such MemberCluster, and link its state.
	cluster *berth.MemberCluster
	link    delivery.State

	// kindStorage is the kind's default home.
	kindStorage *berth.WorkspaceStorage
	// resolution is nil if the kind or the options are broken.
	resolution *kind.Resolution
	// kindVersion and priority come with it. storage is what the home counts for in quotas, in bytes.
	kindVersion kindVersion
	priority    berth.Priority
	storage     int64
	// wants are the demands that were refused. queued is true if one has only to wait for the next round.
	wants    []*scheduler.Demand
	queued   bool
	standing scheduler.Standing
	// homeOverQuota is true if what blocks it is the growth of its home, which needs no new pod.
	homeOverQuota bool
	// starting is true while the member is given time to start the pod.
	starting bool
	// blocked says why the spec cannot be carried out now.
	blocked *blockedError
	// orders holds what each member is to be sent, if anything.
	orders map[string]*link.Item
	// requests are the unfinished operations, and operation is the one whose turn it is.
	requests  operation.Requests
	operation *berth.WorkspaceOperation

	// record is the store's, if it has one and there is no storeFailure. recordLost is true if it should have.
	record       *store.Record
	storeFailure string
	recordLost   bool
	// unconfirmed is true while neither a record nor the active copy bears out a status that has other copies.
	unconfirmed bool

	// facts describe every copy. note says why the workspace stays although it should move, and
	// wantsRoom and lookAgain when to think about that again.
	facts     *move.Facts
	note      string
	wantsRoom bool
	lookAgain time.Duration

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

	// finished is true for a deleted workspace of which no copy is left. Until then, remaining names a
	// member that has one.
	finished      bool
	remaining     string
	remainingLink delivery.State
}

func newPlan(ws *berth.Workspace) *plan {
	p := &plan{workspace: ws, id: ws.Status.ID, orders: map[string]*link.Item{}}
	recorded := scheduler.Recorded(ws)
	p.priority, p.storage = recorded.Priority, recorded.Storage
	p.become(move.Of(&ws.Status))
	return p
}

func (p *plan) state() move.State {
	if p.placement == nil {
		return move.State{}
	}
	return move.State{Placements: append([]berth.Placement{*p.placement}, p.others...), Move: p.move}
}

func (p *plan) become(state move.State) {
	if p.placement = state.With(berth.PlacementActive); p.placement != nil {
		p.others, p.move = state.Without(p.placement.Cluster).Placements, state.Move
	}
}

// order is what the active copy's member is to be sent, if anything.
func (p *plan) order() *link.Item { return p.orders[p.site().member] }

func (p *plan) sites() []site {
	var sites []site
	for _, placement := range p.state().Placements {
		sites = append(sites, site{placement.Cluster, p.site().key})
	}
	return sites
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
func (p *plan) waits() bool {
	return p.wantsRoom || (p.blocked != nil && p.blocked.state == berth.WorkspacePending)
}

func (p *plan) inFlight() bool { return p.order() != nil && !p.order().Deleted && !p.current }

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

func (r *reconciler) plan(ctx context.Context, p *plan) (err error) {
	if p.requests, err = operation.RequestsOn(ctx, r.client, p.workspace); err != nil {
		return err
	}
	p.operation = p.requests.Next(&p.workspace.Status)
	deleting := !p.workspace.DeletionTimestamp.IsZero()
	if !deleting {
		if err := p.absorb(r.resolve(ctx, p)); err != nil {
			return err
		}
	}
	if err := cmp.Or(p.absorb(r.readRecord(ctx, p)), p.absorb(r.locate(ctx, p))); err != nil {
		return err
	}
	if deleting {
		r.readReport(p)
		return r.planDeletion(ctx, p)
	}
	blockedAnywhere := p.blocked
	if err := r.planCopies(ctx, p); err != nil || p.placement == nil {
		return err
	}
	next, err := r.steer(ctx, p)
	if err != nil || operator.Same(next, p.state()) {
		return err
	}
	p.become(next)
	p.blocked, p.lookAgain = blockedAnywhere, time.Millisecond // the next step may need no news
	if err := r.lookUpMember(ctx, p); err != nil {
		return err
	}
	return r.planCopies(ctx, p)
}

// planCopies gives each copy its order, and finds out how far it has come with that.
func (r *reconciler) planCopies(ctx context.Context, p *plan) (err error) {
	clear(p.orders)
	p.wants, p.queued = nil, false
	r.readReport(p)
	if err := p.absorb(r.checkRecord(p)); err != nil {
		return err
	}
	// Nothing is decided for a member that cannot be heard: its facts may be old.
	if p.placement == nil || p.connected() {
		if err := p.absorb(r.reserve(ctx, p)); err != nil || p.placement == nil {
			return err
		}
		if err := r.planOrder(p); err != nil {
			return err
		}
		r.observe(p)
	}
	if err := r.planOtherOrders(ctx, p); err != nil {
		return err
	}
	p.facts, err = r.gather(ctx, p)
	return err
}

func (r *reconciler) resolve(ctx context.Context, p *plan) error {
	quotas, err := quota.In(ctx, r.client, p.workspace.Namespace)
	if err != nil {
		return err
	}
	r.ledger.SetQuotas(p.workspace.Namespace, quotas)
	name := string(p.workspace.Spec.Kind)
	var workspaceKind berth.WorkspaceKind
	err = r.client.Get(ctx, client.ObjectKey{Name: name}, &workspaceKind, client.UnsafeDisableDeepCopy)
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
	p.kindVersion, p.priority = kindVersion{workspaceKind.UID, workspaceKind.Generation}, quota.Priority(p.workspace, &workspaceKind, quotas)
	return nil
}

// member returns a read-only MemberCluster, or nil if there is none, and the state of its link.
func (r *reconciler) member(ctx context.Context, name string) (*berth.MemberCluster, delivery.State, error) {
	var cluster berth.MemberCluster
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return nil, delivery.NotJoined, client.IgnoreNotFound(err)
	}
	return &cluster, member.State(&cluster, r.exchange.Health(name)), nil
}

// lookUpMember fills in the placement's member and the state of its link.
func (r *reconciler) lookUpMember(ctx context.Context, p *plan) (err error) {
	p.cluster, p.link, err = r.member(ctx, p.placement.Cluster)
	return err
}
