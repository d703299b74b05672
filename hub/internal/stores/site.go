package stores

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	members "github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const maxMessage = 2048

// site is a store or a gateway as it stands with its member.
type site struct {
	member   string
	key      link.Key
	defaults berth.MemberDefaults
	// link is NotJoined also if there is no such member.
	link delivery.State
	view delivery.View
	// withheld is why its Secret cannot be sent.
	withheld string
}

func secretKey(name string) link.Key {
	return link.Key{Kind: link.KindSecret, Namespace: member.StorageNamespace, Name: name}
}

func (r *reconciler) siteOf(ctx context.Context, name string, key link.Key, secret string) (site, error) {
	s := site{member: name, key: key, link: delivery.NotJoined, view: r.Exchange.View(name, key), withheld: r.Exchange.View(name, secretKey(secret)).Failure}
	var cluster berth.MemberCluster
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return s, client.IgnoreNotFound(err)
	}
	s.defaults, s.link = cluster.Spec.Defaults, members.State(&cluster, r.Exchange.Health(name))
	return s, nil
}

// gone is true once nothing is left to wait for. A name that no cluster has joined under holds nothing.
func (s *site) gone() bool {
	return s.link == delivery.NotJoined || s.view.Removed && s.view.Report == nil
}

// factsAt returns what the member says, or zero facts if that is nothing, or cannot be read.
func factsAt[Facts link.StorageClusterFacts | link.StorageGatewayFacts](s *site) (facts Facts) {
	if report := s.view.Report; report != nil {
		if decoded, err := link.Decode[Facts](report.Key, report.Body); err == nil {
			return decoded
		}
	}
	return facts
}

// describes is true if the member's status is of the order.
func (s *site) describes(order *link.Item, generation int64, progress member.StorageProgress) bool {
	return s.view.Report != nil && s.view.Report.Revision == order.Revision && generation > 0 && progress.ObservedGeneration == generation
}

func in(state berth.StorageState, reason, format string, args ...any) berth.StorageCondition {
	return berth.StorageCondition{State: state, Reason: reason, StateMessage: fmt.Sprintf(format, args...)}
}

// condition is the member's own, which is zero unless it describes the order, or why there is none.
func (s *site) condition(order *link.Item, before, reported berth.StorageCondition) berth.StorageCondition {
	switch failure := cmp.Or(s.view.Failure, s.withheld); {
	case s.link == delivery.NotJoined:
		return in(berth.StorageCreating, berth.ReasonNotJoined, "No cluster has joined as member %q; run `berth join %[1]s`", s.member)
	case s.link == delivery.Awaited && before.State != "":
		return before
	case s.link != delivery.Connected:
		return in(berth.StorageUnknown, berth.ReasonMemberSilent, "Member %s is silent; what runs there is not affected", s.member)
	case failure != "" && !order.Deleted:
		return in(berth.StorageError, berth.ReasonDeliveryFailed, "%s", failure)
	case reported.State != "" && (!order.Deleted || reported.State == berth.StorageDeleting):
		return reported
	case order.Deleted:
		return in(berth.StorageDeleting, berth.ReasonDeleting, "%s", cmp.Or(s.view.Failure, "Waiting for the agent to remove it"))
	case s.view.Report != nil && before.State != berth.StorageCreating && before.State != "":
		return in(berth.StorageUpdating, berth.ReasonDelivering, "Waiting for the agent to take up the change")
	default:
		return in(berth.StorageCreating, berth.ReasonDelivering, "Waiting for the agent to take it up")
	}
}

// setReady completes a condition, and derives Ready from it.
func setReady(conditions *[]metav1.Condition, condition *berth.StorageCondition, generation int64) {
	condition.StateMessage = operator.Truncate(condition.StateMessage, maxMessage)
	ready := metav1.Condition{
		Type: berth.ConditionReady, Status: metav1.ConditionFalse, Reason: cmp.Or(condition.Reason, berth.ReasonStarting),
		Message: condition.StateMessage, ObservedGeneration: generation,
	}
	switch condition.State {
	case berth.StorageCreated:
		ready.Status = metav1.ConditionTrue
	case berth.StorageUnknown:
		ready.Status = metav1.ConditionUnknown
	default:
	}
	meta.SetStatusCondition(conditions, ready)
}

// writeStatus writes an object whose status has changed, and tells of a new state.
func (r *reconciler) writeStatus(ctx context.Context, object client.Object, before, after berth.StorageCondition) error {
	if err := r.client.Status().Update(ctx, object); err != nil {
		return fmt.Errorf("writing status: %w", err)
	}
	if before.State != after.State || after.State == berth.StorageError && before.Reason != after.Reason {
		severity := corev1.EventTypeNormal
		if after.State == berth.StorageError || after.State == berth.StorageUnknown {
			severity = corev1.EventTypeWarning
		}
		r.Events.Record(object, severity, string(after.State), "Observe", after.StateMessage)
	}
	return nil
}

// ledger remembers the member that each order is out for, to withdraw it when its object is gone.
type ledger struct {
	mu      sync.Mutex
	members map[link.Key]string
}

// send makes the order what the member is to hold. Without an order it keeps what it has.
func (r *reconciler) send(key link.Key, to string, order *link.Item) {
	l := &r.sent
	l.mu.Lock()
	previous := l.members[key]
	if delete(l.members, key); order != nil {
		if l.members == nil {
			l.members = map[link.Key]string{}
		}
		l.members[key] = to
	}
	l.mu.Unlock()
	if previous != "" && (previous != to || order == nil) {
		r.Exchange.Forget(previous, key)
	}
	if order != nil {
		r.Exchange.Put(to, *order)
	}
}
