package storage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// gatherDelay merges the reports of many members, or of a burst of claims, into one write.
const gatherDelay = 500 * time.Millisecond

// site is one member, as it stands with one LocalStorage.
type site struct {
	cluster *berth.MemberCluster
	link    delivery.State
	view    delivery.View
}

func keyOf(name string) link.Key { return link.Key{Kind: link.KindLocalStorage, Name: name} }

func entryFor(status *berth.LocalStorageStatus, cluster string) (berth.LocalStorageSummary, bool) {
	i := slices.IndexFunc(status.Members, func(m berth.LocalStorageMember) bool { return m.Cluster == cluster })
	if i < 0 {
		return berth.LocalStorageSummary{}, false
	}
	return status.Members[i].LocalStorageSummary, true
}

// decide returns the next status, and the order for each member.
func decide(storage *berth.LocalStorage, sites []site, now metav1.Time) (berth.LocalStorageStatus, map[string]link.Item, error) {
	status, orders := *storage.Status.DeepCopy(), map[string]link.Item{}
	deleting := !storage.DeletionTimestamp.IsZero()
	selector, malformed := metav1.LabelSelectorAsSelector(cmp.Or(storage.Spec.ClusterSelector, &metav1.LabelSelector{}))
	if malformed != nil && !deleting {
		// Read as matching nothing, it would remove the class from every member.
		conclude(&status, storage.Generation, berth.LocalStorageFailed, "spec.clusterSelector is malformed, so nothing is changed: "+malformed.Error(), now)
		return status, orders, nil
	}
	status.Members = nil
	for _, s := range sites {
		before, listed := entryFor(&storage.Status, s.cluster.Name)
		selected := !deleting && selector.Matches(labels.Set(s.cluster.Labels))
		// A name that no cluster has joined under holds nothing to wait for.
		gone := (s.view.Removed && s.view.Report == nil) || s.link == delivery.NotJoined
		if (!selected && (!listed || gone)) || (s.link == delivery.NotJoined && !listed) {
			continue
		}
		order, summary, err := s.decide(storage, selected, before)
		if err != nil {
			return status, nil, err
		}
		if s.link == delivery.Connected {
			orders[s.cluster.Name] = order
		}
		summary.Message = operator.Truncate(summary.Message, 1024)
		status.Members = append(status.Members, berth.LocalStorageMember{Cluster: s.cluster.Name, LocalStorageSummary: summary})
	}
	slices.SortFunc(status.Members, func(a, b berth.LocalStorageMember) int { return cmp.Compare(a.Cluster, b.Cluster) })
	state, message := worst(status.Members)
	conclude(&status, storage.Generation, state, message, now)
	return status, orders, nil
}

func (s site) decide(storage *berth.LocalStorage, selected bool, before berth.LocalStorageSummary) (link.Item, berth.LocalStorageSummary, error) {
	var facts link.LocalStorageFacts
	if s.view.Report != nil {
		facts, _ = link.Decode[link.LocalStorageFacts](s.view.Report.Key, s.view.Report.Body) // unreadable is as good as not yet reported
	}
	spec := member.AssignedLocalStorageSpec{LocalStorageSettings: storage.Spec.LocalStorageSettings, Closed: !selected, Defaults: s.cluster.Spec.Defaults}
	order, err := link.NewItem(keyOf(storage.Name), 0, dependency.PullSecrets(member.StorageNamespace, spec.Defaults), spec)
	current := s.view.Report != nil && s.view.Report.Revision == order.Revision && facts.Status.ObservedGeneration == facts.Generation && facts.Status.State != ""
	// A deselected member is only closed while volumes are bound, so that a slip in a label can be undone.
	order.Deleted = !selected && (!storage.DeletionTimestamp.IsZero() || s.view.Report == nil || facts.Deleting || (current && facts.Status.BoundVolumes == 0))

	with := func(state berth.LocalStorageState, reason, message string) berth.LocalStorageSummary {
		before.State, before.Reason, before.Message = state, reason, message
		return before
	}
	switch {
	case s.link == delivery.Awaited && before.State != "":
		return order, before, err
	case s.link != delivery.Connected:
		return order, with(berth.LocalStorageUnknown, berth.ReasonMemberSilent, "The member is silent; its volumes are not affected"), err
	case s.view.Failure != "":
		return order, with(berth.LocalStorageFailed, berth.ReasonDeliveryFailed, s.view.Failure), err
	case facts.Status.State == berth.LocalStorageDeleting && (facts.Deleting || current), selected && current:
		return order, facts.Status.LocalStorageSummary, err
	case !selected:
		return order, with(berth.LocalStorageDeleting, berth.ReasonDeleting, "Waiting for the agent to remove it"), err
	case s.view.Report != nil && before.State != "" && before.State != berth.LocalStorageUnknown:
		return order, before, err // a change is on its way
	default:
		return order, with(berth.LocalStorageCreating, berth.ReasonDelivering, "Waiting for the agent to take it up"), err
	}
}

func worst(members []berth.LocalStorageMember) (berth.LocalStorageState, string) {
	if len(members) == 0 {
		return berth.LocalStorageCreating, "No member that has joined matches spec.clusterSelector"
	}
	for _, state := range []berth.LocalStorageState{berth.LocalStorageFailed, berth.LocalStorageUnknown, berth.LocalStorageDeleting, berth.LocalStorageCreating} {
		var messages []string
		for _, m := range members {
			if m.State == state {
				messages = append(messages, m.Cluster+": "+m.Message)
			}
		}
		if len(messages) > 0 {
			return state, strings.Join(messages, "; ")
		}
	}
	return berth.LocalStorageRunning, fmt.Sprintf("Running on %d of %[1]d members", len(members))
}

func conclude(status *berth.LocalStorageStatus, generation int64, state berth.LocalStorageState, message string, now metav1.Time) {
	status.ObservedGeneration, status.State, status.StateMessage = generation, state, operator.Truncate(message, 4096)
	ready := metav1.Condition{
		Type: berth.ConditionReady, Status: metav1.ConditionFalse, Reason: string(state), Message: status.StateMessage,
		ObservedGeneration: generation, LastTransitionTime: now,
	}
	if state == berth.LocalStorageRunning {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&status.Conditions, ready)
}
