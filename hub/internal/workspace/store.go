package workspace

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/pkg/store"
)

// mayUseStore is true for a home that the hub's store keeps, always or while it moves.
func (p *plan) mayUseStore() bool {
	storage := p.workspace.Spec.Storage
	return storage.InHubStore() || (storage.Persistent() && !storage.Async())
}

func storeUnavailable(failure string) *blockedError {
	return waitFor(berth.ReasonStoreUnavailable, "Waiting for the hub's store; check its volume or bucket: "+failure)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// readRecord finds what the store knows of the home. A workspace that has a member runs on without that.
func (r *reconciler) readRecord(ctx context.Context, p *plan) error {
	ws := p.workspace
	if !p.mayUseStore() {
		return nil
	}
	record, err := r.homes.Of(ctx, ws)
	switch p.storeFailure = textOf(err); {
	case err != nil && p.placement == nil:
		return storeUnavailable(p.storeFailure)
	case record == nil:
		return nil
	case home.Lasting(record) != ws.Spec.Storage.Async() && ws.DeletionTimestamp.IsZero():
		return &blockedError{berth.WorkspaceError, berth.ReasonHomeLost,
			"The store has a home of this name and owner, but of another storage.type; create the workspace again with that type, or under another name"}
	case home.Lasting(record) != ws.Spec.Storage.Async():
		return nil
	}
	p.record, p.id = record, record.ID
	if home.Ahead(record, p.state()) {
		p.become(home.Recover(record, metav1.Now()))
		p.adopted, p.placement.Policy = true, policyOf(ws)
	}
	return nil
}

// checkRecord keeps a store that has lost a home from getting an empty record of it, which a copy without
// the files would take for an empty home. A copy that does have them may fill a new one.
func (r *reconciler) checkRecord(p *plan) error {
	ws := p.workspace
	if p.recordLost = false; p.placement == nil || p.record != nil || p.storeFailure != "" || !p.mayUseStore() {
		return nil
	}
	wentBack := p.placement.Arriving && p.state().At(berth.MoveFailed) && p.move.From == p.placement.Cluster && ws.Spec.Storage.OnClaim()
	hadSnapshots := ws.Spec.Storage.InHubStore() && ws.Status.Snapshots.Head != nil
	if p.recordLost = (p.placement.Arriving || hadSnapshots) && !wentBack && !r.hasFiles(p); !p.recordLost {
		return nil
	}
	return &blockedError{berth.WorkspaceError, berth.ReasonHomeLost, fmt.Sprintf(
		"The hub's store has no home %s, though it had snapshots of it; give the hub back its volume or bucket", p.id)}
}

// hasFiles is true if the active copy is to run, on files that are complete.
func (r *reconciler) hasFiles(p *plan) bool {
	if !p.connected() || p.reported == nil || p.workspace.Spec.Paused {
		return false
	}
	status := &p.reported.Status
	claim := r.claimOn(p.placement.Cluster, p.workspace.Namespace, p.homeClaim)
	return status.Copy.InPlace && status.Copy.Epoch == p.placement.Epoch && (status.State == berth.WorkspaceRunning || claimFacts(claim).Bound)
}

// isSaved is true if the head snapshot has all the files of the active copy, and is not known to be damaged.
func (p *plan) isSaved() bool {
	return p.record != nil && p.placement.Saved != "" && string(p.placement.Saved) == string(p.record.Head) && p.record.Upkeep.Problem == ""
}

// lists is false if the hub's store has discarded the snapshot.
func (p *plan) lists(id berth.SnapshotID) bool {
	if p.record == nil {
		return id != ""
	}
	_, listed := p.record.Snapshot(store.SnapshotID(id))
	return listed
}

// followStatus brings the record up to the status that has just been written.
func (r *reconciler) followStatus(ctx context.Context, p *plan) error {
	if !p.mayUseStore() || p.placement == nil || p.storeFailure != "" || p.recordLost || p.unconfirmed || !p.workspace.DeletionTimestamp.IsZero() {
		return nil
	}
	return r.homes.Follow(ctx, p.workspace, p.record, p.asked())
}
