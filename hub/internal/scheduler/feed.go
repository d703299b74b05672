package scheduler

import (
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/pkg/link"
)

// Follow keeps the accounts up to date with members' reports. Call it before anything else subscribes
// to the exchange, so that whatever a report wakes finds it booked.
func (l *Ledger) Follow(exchange *delivery.Exchange) {
	// A member's reports are read and booked in turn, so that an older one is never booked last.
	var turns [64]sync.Mutex
	seed := maphash.MakeSeed()
	await := func(member string) *sync.Mutex {
		turn := &turns[maphash.String(seed, member)%uint64(len(turns))]
		turn.Lock()
		return turn
	}
	for _, kind := range []link.Kind{link.KindNode, link.KindNodeStorage} {
		exchange.Subscribe(kind, func(member string, key link.Key) {
			defer await(member).Unlock()
			if report, news := exchange.Take(member, key); news {
				l.observe(member, key, report)
			}
		})
	}
	for _, kind := range []link.Kind{link.KindLocalStorage, link.KindStorageClass, link.KindClosedNamespace, link.KindWorkspace} {
		exchange.Subscribe(kind, func(member string, key link.Key) {
			defer await(member).Unlock()
			l.observe(member, key, exchange.View(member, key).Report)
		})
	}
}

// observe books a report, or with nil its absence. One that cannot be read counts as absent. It is
// decoded before the lock is taken, so that no decision waits for that.
func (l *Ledger) observe(member string, key link.Key, report *link.Report) {
	switch key.Kind {
	case link.KindClosedNamespace:
		l.editAccount(member, func(a *account) {
			*a.version++
			l.closers.set(key.Name, member, report != nil)
			if a.closed.Delete(key.Name); report != nil {
				a.closed.Insert(key.Name)
			}
		})
	case link.KindStorageClass:
		l.editAccount(member, func(*account) { l.classes.set(key.Name, member, report != nil) })
	case link.KindNode:
		l.observeNode(member, key, report)
	case link.KindNodeStorage:
		facts, _ := factsIn[link.NodeStorageFacts](report)
		l.editAccount(member, func(a *account) { a.editNode(key.Name, func(n *node) { n.disks = disksOf(facts) }) })
	case link.KindLocalStorage:
		facts, ok := factsIn[link.LocalStorageFacts](report)
		l.editAccount(member, func(a *account) {
			if delete(a.classes, key.Name); ok {
				a.classes[key.Name] = facts.Class
			}
		})
	default:
		var running share
		if facts, ok := factsIn[link.WorkspaceFacts](report); ok && facts.Status.Pod.NodeName != "" && facts.Status.Requests != nil {
			running = share{node: facts.Status.Pod.NodeName, amounts: amountsOf(facts.Status.Requests).atLeast(single(corev1.ResourcePods, 1))}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.editTenant(member, key.ID, func(t *tenant) { t.running = running })
	}
}

// spareFacts lend their maps, which would be an eighth of all that a restarted hub allocates.
var spareFacts = sync.Pool{New: func() any { return new(link.NodeFacts) }}

func (l *Ledger) observeNode(member string, key link.Key, report *link.Report) {
	facts, _ := spareFacts.Get().(*link.NodeFacts)
	defer spareFacts.Put(facts)
	clear(facts.Labels)
	clear(facts.Allocatable)
	clear(facts.Others)
	*facts = link.NodeFacts{Labels: facts.Labels, Allocatable: facts.Allocatable, Others: facts.Others}
	if report == nil || link.DecodeInto(key, report.Body, facts) != nil {
		facts = nil
	}
	l.editAccount(member, func(a *account) { a.setNode(key.Name, facts) })
}

func (l *Ledger) editAccount(member string, change func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(l.account(member))
	l.announce(member, RoomMayBeFree)
}

func factsIn[Facts link.ReportBody](report *link.Report) (facts Facts, ok bool) {
	if report == nil {
		return facts, false
	}
	if decoded, err := link.Decode[Facts](report.Key, report.Body); err == nil {
		return decoded, true
	}
	return facts, false
}

// Restore books, once, what workspaces' status records. A leader calls it before
// it decides anything, which is how reservations survive a restart.
func (l *Ledger) Restore(ctx context.Context, reader client.Reader) error {
	l.restoring.Lock()
	defer l.restoring.Unlock()
	if l.restored {
		return nil
	}
	var workspaces berth.WorkspaceList
	if err := reader.List(ctx, &workspaces, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing workspaces: %w", err)
	}
	l.restore(workspaces.Items)
	l.restored = true
	return nil
}

func (l *Ledger) restore(workspaces []berth.Workspace) {
	for i := range workspaces {
		ws := &workspaces[i]
		if ws.Status.ID != "" {
			l.Enrol(Recorded(ws))
		}
		for _, placement := range ws.Status.Placements {
			l.Hold(ws.Status.ID, placement)
		}
		if waitingSince(ws) != nil {
			l.mu.Lock()
			l.expected.Insert(client.ObjectKeyFromObject(ws))
			l.mu.Unlock()
		}
	}
}

// UnknownPriority is that of a workspace whose kind has not been read. Nothing is paused that has it.
const UnknownPriority berth.Priority = math.MaxInt32

// Recorded returns what a workspace's own object says of it. Since is zero for one that is placed and not waiting.
func Recorded(ws *berth.Workspace) Workspace {
	w := Workspace{Key: client.ObjectKeyFromObject(ws), ID: ws.Status.ID, Owner: ws.Spec.Owner, Priority: UnknownPriority, Overtaken: ws.Status.Overtaken}
	if storage := ws.Status.ReservedStorage; storage != nil {
		w.Storage = valueOf(corev1.ResourceStorage, *storage)
	}
	if since := waitingSince(ws); w.ID == "" {
		w.Since = ws.CreationTimestamp.Time
	} else if since != nil {
		w.Since = since.Time
	}
	return w
}

func waitingSince(ws *berth.Workspace) *metav1.Time {
	c := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionScheduled)
	if c == nil || (c.Reason != berth.ReasonNoMemberFits && c.Reason != berth.ReasonOverQuota) {
		return nil
	}
	return &c.LastTransitionTime
}
