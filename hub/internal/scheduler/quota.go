package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// scope is what a limit sums over: a namespace, or one owner in it.
type scope struct {
	namespace, owner string
	perOwner         bool
}

func scopesOf(namespace, owner string) [2]scope {
	return [2]scope{{namespace: namespace}, {namespace, owner, true}}
}

// tally keeps the sums of all scopes, by namespace.
type tally map[string]map[scope]amounts

func (t tally) of(s scope) amounts { return t[s.namespace][s] }

func (t tally) add(w *Workspace, change amounts) {
	namespace := w.Key.Namespace
	if len(change) == 0 {
		return
	}
	if t[namespace] == nil {
		t[namespace] = map[scope]amounts{}
	}
	for _, s := range scopesOf(namespace, w.Owner) {
		if t[namespace][s] = t.of(s).plus(change); len(t.of(s)) == 0 {
			delete(t[namespace], s)
		}
	}
	if len(t[namespace]) == 0 {
		delete(t, namespace)
	}
}

func (t tally) subtract(w *Workspace, change amounts) { t.add(w, amounts(nil).minus(change)) }

// limit is one line of a quota. Its value may be zero.
type limit struct {
	amount

	quota    string
	perOwner bool
}

func (m *limit) scopeFor(w *Workspace) scope {
	if m.perOwner {
		return scope{w.Key.Namespace, w.Owner, true}
	}
	return scope{namespace: w.Key.Namespace}
}

func limitsOf(quotas []berth.WorkspaceQuota) (limits []limit) {
	for i := range quotas {
		quota := &quotas[i]
		for name, quantity := range quota.Spec.Total {
			limits = append(limits, limit{amount{name, valueOf(name, quantity)}, quota.Name, false})
		}
		for name, quantity := range quota.Spec.PerOwner {
			limits = append(limits, limit{amount{name, valueOf(name, quantity)}, quota.Name, true})
		}
	}
	slices.SortFunc(limits, func(a, b limit) int {
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.String(), b.String()))
	})
	return limits
}

func (m *limit) String() string {
	whom := "the namespace"
	if m.perOwner {
		whom = "each owner"
	}
	if m.name == berth.ResourceWorkspaces {
		return fmt.Sprintf("WorkspaceQuota %q allows %s %d running workspaces", m.quota, whom, m.value)
	}
	return fmt.Sprintf("WorkspaceQuota %q allows %s %s", m.quota, whom, m.amount)
}

// SetQuotas tells the Ledger of all of a namespace's quotas.
func (l *Ledger) SetQuotas(namespace string, quotas []berth.WorkspaceQuota) {
	limits := limitsOf(quotas)
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Equal(limits, l.limits[namespace]) {
		return
	}
	if l.limits[namespace] = limits; len(limits) == 0 {
		delete(l.limits, namespace)
	}
	l.loosen()
}

// counted is what a pod's room counts for in quotas.
func counted(room amounts) amounts {
	if len(room) == 0 {
		return nil
	}
	return room.where(func(x amount) bool {
		_, local := classOf(x.name)
		return !local && x.name != corev1.ResourcePods && x.name != corev1.ResourceStorage && x.name != berth.ResourceWorkspaces
	}).plus(single(berth.ResourceWorkspaces, 1))
}

// increase is what meeting the need would add to the workspace's use of its quotas. A home whose size is
// its member's default is left to [Ledger.try].
func (l *Ledger) increase(w *Workspace, n *need) amounts {
	if n.Paused {
		return nil
	}
	wanted := counted(n.requests)
	if n.NewHome != nil && n.NewHome.Size != nil {
		wanted = wanted.plus(single(corev1.ResourceStorage, HomeSize(n.NewHome, berth.MemberDefaults{})))
	}
	if known := l.workspaces[w.ID]; known != nil {
		return wanted.beyond(known.usage)
	}
	return wanted
}

// exceeded returns a limit that leaves no room for the increase, or nil. One that never could comes first.
func (l *Ledger) exceeded(w *Workspace, increase amounts, kept earmarks) (found *limit) {
	limits := l.limits[w.Key.Namespace]
	for i := range limits {
		m := &limits[i]
		switch more, s := increase.of(m.name), m.scopeFor(w); {
		case more > m.value:
			return m
		case more > 0 && found == nil && l.used.of(s).of(m.name)+l.promised.of(s).of(m.name)+kept.ofQuota(s, m.name)+more > m.value:
			found = m
		}
	}
	return found
}

// refusal leaves out how much is used, so that a waiting workspace's status does not change with that.
func (m *limit) refusal(increase amounts) string {
	more := amount{m.name, increase.of(m.name)}
	switch {
	case more.value > m.value && m.name == berth.ResourceWorkspaces:
		return fmt.Sprintf("%s; ask an admin to raise that", m)
	case more.value > m.value:
		return fmt.Sprintf("%s, and it needs %s; pick a smaller size, or ask an admin to raise that", m, new(more.quantity()))
	case m.name == berth.ResourceWorkspaces:
		return fmt.Sprintf("%s; it starts in its turn when another is paused or deleted", m)
	case m.name == corev1.ResourceStorage:
		return fmt.Sprintf("%s, which leaves no room for %s more; delete a workspace, or ask an admin to raise that", m, new(more.quantity()))
	default:
		return fmt.Sprintf("%s, which leaves no room for %s more; it starts in its turn when others are paused or deleted", m, new(more.quantity()))
	}
}

// Grow raises what a workspace's home counts for to this many bytes, or says which quota is in the way.
func (l *Ledger) Grow(w Workspace, storage int64) (overQuota string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	increase := single(corev1.ResourceStorage, max(0, storage-w.Storage))
	if over := l.exceeded(&w, increase, l.keptFrom(l.ticketFor(w))); over != nil {
		return over.refusal(increase)
	}
	w.Storage = storage
	l.enrol(w)
	return ""
}

// Usage is what a namespace's workspaces take.
type Usage struct {
	Total corev1.ResourceList
	// Owners are in the order of their names.
	Owners  []berth.OwnerUsage
	Waiting int32
}

// Usage sums up a namespace.
func (l *Ledger) Usage(namespace string) (usage Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s, used := range l.used[namespace] {
		if s.perOwner {
			usage.Owners = append(usage.Owners, berth.OwnerUsage{Owner: s.owner, Used: used.list()})
		} else {
			usage.Total = used.list()
		}
	}
	slices.SortFunc(usage.Owners, func(a, b berth.OwnerUsage) int { return cmp.Compare(a.Owner, b.Owner) })
	for key := range l.line {
		if key.Namespace == namespace {
			usage.Waiting++
		}
	}
	return usage
}

// UsageByNamespace returns the total of each namespace that has any.
func (l *Ledger) UsageByNamespace() map[string]corev1.ResourceList {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := make(map[string]corev1.ResourceList, len(l.used))
	for namespace := range l.used {
		totals[namespace] = l.used.of(scope{namespace: namespace}).list()
	}
	return totals
}
