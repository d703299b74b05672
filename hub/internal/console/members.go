package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/hub/internal/drain"
	"github.com/berth-project/berth/pkg/operator"
)

// shownMoves bounds the moves, and the failures, that a drain lists.
const shownMoves = 10

type membersView struct {
	Cards           []memberCard
	Pager           pager
	Search, Version string
}

type memberCard struct {
	*berth.MemberCluster

	Badge   badge
	Notices []notice
	Gauges  []gauge
	// Drain is nil unless the member has one. Moving and Stuck are the first of its lists.
	Drain  *drain.Progress
	Moving []*berth.Workspace
	Stuck  []drain.Stuck
}

func (c *Console) members(v *visit) ([]berth.MemberCluster, error) {
	var list berth.MemberClusterList
	err := c.listIfAllowed(v, listMembers, "", &list)
	slices.SortFunc(list.Items, func(a, b berth.MemberCluster) int { return cmp.Compare(a.Name, b.Name) })
	return list.Items, err
}

func (c *Console) showMembers(v *visit) error {
	members, err := c.members(v)
	if err != nil {
		return err
	}
	var storages berth.LocalStorageList
	if err := c.listIfAllowed(v, to("list", "localstorages"), "", &storages); err != nil {
		return err
	}
	view := membersView{Search: v.field(fieldSearch), Version: operator.BuildVersion()}
	words := searchFor(view.Search)
	members = slices.DeleteFunc(members, func(m berth.MemberCluster) bool {
		return !words.finds(m.Name, health(&m).Label, m.Status.AgentVersion)
	})
	members, view.Pager = paged(members, v.r.URL)
	for i := range members {
		card := cardOf(&members[i], storages.Items)
		if err := c.addDrain(v, &card); err != nil {
			return err
		}
		view.Cards = append(view.Cards, card)
	}
	f := frame{template: "fleet-members", Title: "Fleet", Section: "fleet", Tab: "members", Refresh: listRefresh}
	if v.refusal != nil {
		f.Self = root + "fleet"
	}
	return render(v, f, view)
}

func (c *Console) addDrain(v *visit, card *memberCard) error {
	allowed, err := c.mayAll(v, "", listOperations)
	if card.Spec.Drain == nil || !allowed {
		return err
	}
	progress, err := drain.Observe(v.ctx, c.cache, card.MemberCluster, cached.PlacedOn(card.Name), client.UnsafeDisableDeepCopy)
	card.Drain = &progress
	card.Moving, card.Stuck = progress.Moving[:min(len(progress.Moving), shownMoves)], progress.Stuck[:min(len(progress.Stuck), shownMoves)]
	return err
}

func health(m *berth.MemberCluster) badge {
	switch ready := cmp.Or(meta.FindStatusCondition(m.Status.Conditions, berth.ConditionReady), &metav1.Condition{}); {
	case ready.Reason == berth.ReasonLeaving:
		return badge{"Leaving", toneBusy}
	case ready.Reason == berth.ReasonMemberSilent:
		return badge{"Silent", toneBad}
	case ready.Status != metav1.ConditionTrue:
		return badge{"Not joined", toneQuiet}
	case m.Spec.Unschedulable:
		return badge{"Cordoned", toneWarn}
	default:
		return badge{"Ready", toneGood}
	}
}

func cardOf(m *berth.MemberCluster, storages []berth.LocalStorage) memberCard {
	card := memberCard{MemberCluster: m, Badge: health(m)}
	for _, condition := range m.Status.Conditions {
		if condition.Status != metav1.ConditionTrue {
			card.Notices = append(card.Notices, notice{Tone: toneWarn, Text: condition.Message})
		}
	}
	// CPU and memory come first, and then extended resources such as GPUs.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Status.Allocatable)), func(name corev1.ResourceName) bool { return !strings.Contains(string(name), "/") })
	for _, name := range append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, names...) {
		if total := m.Status.Allocatable[name]; !total.IsZero() {
			used := total.DeepCopy()
			used.Sub(m.Status.Free[name])
			card.Gauges = append(card.Gauges, gaugeOf(name, used, total))
		}
	}
	for i := range storages {
		for _, entry := range storages[i].Status.Members {
			if disk := diskOf(entry.LocalStorageSummary); entry.Cluster == m.Name && disk != nil {
				disk.Label += " (" + storages[i].Name + ")"
				card.Gauges = append(card.Gauges, *disk)
			}
		}
	}
	return card
}

// diskOf is nil until the member has reported its room.
func diskOf(s berth.LocalStorageSummary) *gauge {
	if s.Free == nil {
		return nil
	}
	reserved, total := *cmp.Or(s.Reserved, &resource.Quantity{}), s.Free.DeepCopy()
	total.Add(reserved)
	return new(gaugeOf(corev1.ResourceStorage, reserved, total))
}

func (c *Console) actOnMember(v *visit) (err error) {
	m, action := &berth.MemberCluster{}, v.r.PathValue("action")
	m.Name = v.r.PathValue("name")
	switch {
	case len(validation.IsDNS1123Label(m.Name)) > 0:
		return errNoPage
	case action == "cordon", action == "uncordon":
		err = c.asUser.Patch(v.ctx, m, drain.Patch(action == "cordon", nil))
	case action == "drain":
		err = c.beginDrain(v, m)
	default:
		return errNoPage
	}
	if err != nil {
		return c.orAgain(v, err, c.showMembers)
	}
	c.Log.Info("Acted", "user", v.user().Name, "member", m.Name, "what", action)
	return v.redirect(v.back(root + "fleet"))
}

// beginDrain keeps the settings of a drain that it tries again.
func (c *Console) beginDrain(v *visit, m *berth.MemberCluster) error {
	if err := c.asUser.Get(v.ctx, client.ObjectKeyFromObject(m), m); err != nil {
		return err
	}
	return drain.Begin(v.ctx, c.asUser, m, *cmp.Or(m.Spec.Drain, &berth.MemberDrain{}))
}
