package scheduler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// tenancy is all that one workspace holds, on however many members.
type tenancy struct {
	// Workspace has no Key while only a member's report speaks of the id. Such a pod counts in no quota.
	Workspace

	members []string
	// usage is what the tally has of it.
	usage amounts
	// idleSince is set while its kind lets a higher priority take its room.
	idleSince time.Time
}

// Enrol tells the Ledger whose quotas a workspace counts in.
func (l *Ledger) Enrol(w Workspace) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enrol(w)
}

// Forget takes a workspace that is gone out of its quotas.
func (l *Ledger) Forget(id string) { l.Enrol(Workspace{ID: id}) }

func (l *Ledger) enrol(w Workspace) {
	w = Workspace{Key: w.Key, ID: w.ID, Owner: w.Owner, Priority: w.Priority, Storage: w.Storage}
	if known := l.workspaces[w.ID]; known == nil || known.Workspace != w {
		l.editTenancy(w.ID, func(t *tenancy) { t.Workspace = w })
	}
}

// editTenant changes a workspace's room on a member.
func (l *Ledger) editTenant(member, id string, change func(*tenant)) {
	a := l.account(member)
	before := a.tenants[id]
	next := before
	if change(&next); next.reserved.equal(before.reserved) && next.running.equal(before.running) {
		return
	}
	l.announce(member, a.set(id, next))
	l.editTenancy(id, func(t *tenancy) {
		if t.members = slices.DeleteFunc(t.members, func(name string) bool { return name == member }); next.charge().exists() {
			t.members = append(t.members, member)
		}
	})
}

// editTenancy keeps the tally in step. A workspace that is moving counts once, and one that is paused
// counts until its pod is gone.
func (l *Ledger) editTenancy(id string, change func(*tenancy)) {
	t := l.workspaces[id]
	if t == nil {
		t = &tenancy{Workspace: Workspace{ID: id}}
		l.workspaces[id] = t
	}
	before := *t
	change(t)
	var room amounts
	var reserves bool
	for _, member := range t.members {
		here := l.account(member).tenants[id]
		room, reserves = room.atLeast(here.charge().amounts), reserves || here.reserved.exists()
	}
	if t.usage = nil; t.Key.Name != "" {
		t.usage = counted(room).plus(single(corev1.ResourceStorage, t.Storage))
	}
	if before.Key != t.Key || before.Owner != t.Owner || !slices.Equal(before.usage, t.usage) {
		l.used.subtract(&before.Workspace, before.usage)
		l.used.add(&t.Workspace, t.usage)
	}
	l.trackYielding(t, reserves)
	if t.Key.Name == "" && len(t.members) == 0 {
		delete(l.workspaces, id)
	}
	if len(before.usage) > 0 && (before.Owner != t.Owner || !t.usage.covers(before.usage)) {
		l.loosen()
		l.noteUsage(before.Key.Namespace, RoomMayBeFree)
	} else if !slices.Equal(before.usage, t.usage) {
		l.noteUsage(t.Key.Namespace, RoomTaken)
	}
}

func (l *Ledger) noteUsage(namespace string, change Change) {
	for _, wake := range l.usageSubscribers {
		wake(namespace, change)
	}
}
