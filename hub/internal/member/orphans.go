package member

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	listedOrphans = 100
	maxOrphanSpec = 4 << 10
)

// unknownCopies returns, in order, the reports that no workspace on the member accounts for.
func unknownCopies(placed []*berth.Workspace, held []*link.Report) (unknown []*link.Report) {
	known := make(sets.Set[string], len(placed))
	for i := range placed {
		known.Insert(placed[i].Status.ID)
	}
	for _, report := range held {
		if !known.Has(report.ID) {
			known.Insert(report.ID)
			unknown = append(unknown, report)
		}
	}
	slices.SortFunc(unknown, func(a, b *link.Report) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return unknown
}

func describeOrphans(unknown []*link.Report) (orphans []berth.Orphan) {
	for _, report := range unknown[:min(len(unknown), listedOrphans)] {
		facts, _ := link.Decode[link.WorkspaceFacts](report.Key, report.Body) // it is listed even if its owner is unknown
		orphans = append(orphans, berth.Orphan{
			ID: report.ID, Namespace: report.Namespace, Name: report.Name, Owner: operator.Truncate(facts.Owner, 512),
			Intent: operator.Truncate(facts.Intent, 63), Spec: specOf(facts.Origin),
		})
	}
	return orphans
}

// specOf takes nothing from a member's word that names a Secret or another's claim.
func specOf(origin link.Origin) *runtime.RawExtension {
	spec := berth.WorkspaceSpec{Kind: origin.Kind, PodTemplate: berth.WorkspacePodTemplate{Options: origin.Options}, Storage: origin.Storage, Paused: origin.Paused}
	if spec.Storage != nil {
		spec.Storage.CopyFrom = ""
	}
	// The API server sorts the keys, and a status that differed from its own would be written again and again.
	var sorted map[string]any
	data, err := json.Marshal(spec)
	if err != nil || origin.Kind == "" || len(data) > maxOrphanSpec || json.Unmarshal(data, &sorted) != nil {
		return nil
	}
	data, _ = json.Marshal(sorted) // it has just been decoded
	return &runtime.RawExtension{Raw: data}
}

// removals remembers the orders to remove orphans, by member, so that they can be finished or taken back.
type removals struct{ sync.Map }

type removal struct {
	copied *link.Report
	erase  bool
}

// removeOrphans orders the removal of those that the member's spec names.
func (r *reconciler) removeOrphans(ctx context.Context, cluster *berth.MemberCluster, unknown []*link.Report) error {
	var ordered []removal
	for _, asked := range cluster.Spec.RemoveOrphans {
		i := slices.IndexFunc(unknown, func(report *link.Report) bool { return report.ID == asked.ID })
		if i < 0 {
			continue
		}
		order, err := r.orderRemoval(ctx, cluster.Name, unknown[i], asked.Erase)
		if err != nil {
			return fmt.Errorf("removing the orphan %s: %w", asked.ID, err)
		}
		if order != nil {
			r.exchange.Put(cluster.Name, *order)
			ordered = append(ordered, removal{unknown[i], asked.Erase})
		}
	}
	stored, _ := r.removals.Load(cluster.Name)
	earlier, _ := stored.([]removal)
	for _, old := range earlier {
		key := old.copied.Key
		if slices.ContainsFunc(ordered, func(o removal) bool { return o.copied.Key == key }) {
			continue
		}
		// Only once the copy is gone: an order that is taken back must leave it its snapshots.
		if old.erase && r.exchange.View(cluster.Name, key).Report == nil {
			if err := r.deleteRecord(ctx, cluster.Name, old.copied); err != nil {
				return fmt.Errorf("removing the orphan %s: %w", old.copied.ID, err)
			}
		}
		r.exchange.ForgetDeletion(cluster.Name, key)
	}
	r.removals.Store(cluster.Name, ordered)
	return nil
}

// claimant returns the workspace that has the copy's id or may be about to take it, or nil.
func (r *reconciler) claimant(ctx context.Context, copied *link.Report) (*berth.Workspace, error) {
	var namesake berth.Workspace
	err := r.live.Get(ctx, client.ObjectKey{Namespace: copied.Namespace, Name: copied.Name}, &namesake)
	if err != nil || (namesake.Status.ID != "" && namesake.Status.ID != copied.ID) {
		return nil, client.IgnoreNotFound(err)
	}
	return &namesake, nil
}

// orderRemoval returns nil while a workspace has the copy, or may be about to adopt it.
func (r *reconciler) orderRemoval(ctx context.Context, member string, copied *link.Report, erase bool) (*link.Item, error) {
	ws, err := r.claimant(ctx, copied)
	if err != nil || (ws != nil && (ws.Status.ID == "" || slices.Contains(cached.MembersOf(ws), member))) {
		return nil, err
	}
	order, err := link.NewItem(copied.Key, copied.Epoch, nil, link.WorkspaceOrder{Retain: !erase})
	order.Deleted = true
	return &order, err
}

func (r *reconciler) deleteRecord(ctx context.Context, member string, copied *link.Report) error {
	if ws, err := r.claimant(ctx, copied); err != nil || ws != nil {
		return err
	}
	record, err := r.homes.Get(ctx, copied.ID)
	if record == nil || record.Active.Member != member || record.Namespace != copied.Namespace || record.Name != copied.Name {
		return err
	}
	return r.homes.Delete(ctx, record)
}
