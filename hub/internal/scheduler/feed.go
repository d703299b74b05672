package scheduler

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/pkg/link"
)

// Follow keeps the accounts up to date with members' reports. Call it before anything else subscribes
// to the exchange, so that whatever a report wakes finds it booked.
func (l *Ledger) Follow(exchange *delivery.Exchange) {
	for _, kind := range []link.Kind{link.KindNode, link.KindNodeStorage, link.KindLocalStorage, link.KindClosedNamespace, link.KindWorkspace} {
		exchange.Subscribe(kind, func(member string, key link.Key) {
			l.mu.Lock() // before reading, so that an older report is never booked last
			defer l.mu.Unlock()
			l.announce(member, l.account(member).observe(key, exchange.View(member, key).Report))
		})
	}
}

// observe books a report, or with nil its absence. One that cannot be read counts as absent.
func (a *account) observe(key link.Key, report *link.Report) Change {
	switch key.Kind {
	case link.KindClosedNamespace:
		if a.closed.Delete(key.Name); report != nil {
			a.closed.Insert(key.Name)
		}
	case link.KindNode:
		delete(a.nodes, key.Name)
		if facts, ok := factsIn[link.NodeFacts](report); ok {
			a.setNode(key.Name, facts)
		}
	case link.KindNodeStorage:
		delete(a.disks, key.Name)
		if facts, ok := factsIn[link.NodeStorageFacts](report); ok {
			a.setDisks(key.Name, facts)
		}
	case link.KindLocalStorage:
		delete(a.classes, key.Name)
		if facts, ok := factsIn[link.LocalStorageFacts](report); ok {
			a.classes[key.Name] = facts.Class
		}
	default:
		var running share
		if facts, ok := factsIn[link.WorkspaceFacts](report); ok && facts.Status.Pod.NodeName != "" && facts.Status.Requests != nil {
			running = share{facts.Status.Pod.NodeName, amountsOf(facts.Status.Requests)}
			running.amounts[corev1.ResourcePods] = 1
		}
		return a.edit(key.ID, func(t *tenant) { t.running = running })
	}
	return RoomMayBeFree
}

func factsIn[Facts link.ReportBody](report *link.Report) (facts Facts, ok bool) {
	if report == nil {
		return facts, false
	}
	facts, err := link.Decode[Facts](report.Key, report.Body)
	return facts, err == nil
}

// Restore books, once, the reservations that workspaces' placements record. A leader calls it before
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
	for i := range workspaces.Items {
		status := &workspaces.Items[i].Status
		for _, placement := range status.Placements {
			l.Hold(status.ID, placement)
		}
	}
	l.restored = true
	return nil
}
