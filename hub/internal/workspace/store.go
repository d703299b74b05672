package workspace

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/store"
)

// mayUseStore is true for a home that the hub's store keeps, always or while it moves.
func (p *plan) mayUseStore() bool {
	storage := p.workspace.Spec.Storage
	return storage.InHubStore() || (storage.Persistent() && !storage.Async())
}

func storeUnavailable(err error) *blockedError {
	return waitFor(berth.ReasonStoreUnavailable, "Waiting for the hub's store; check its volume or bucket: "+err.Error())
}

// readRecord finds what the store knows of the home. A workspace that has a member runs on without that.
func (r *reconciler) readRecord(ctx context.Context, p *plan) error {
	ws := p.workspace
	if !p.mayUseStore() {
		return nil
	}
	record, err := r.homes.Of(ctx, ws)
	switch p.storeFailure = err; {
	case err != nil && p.placement == nil:
		return storeUnavailable(err)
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
		p.become(home.Recover(record))
		p.adopted = true
	}
	return nil
}

// checkRecord stops a home from starting empty because the store has lost it. If the member has the
// files, they fill a new record.
func (p *plan) checkRecord() error {
	ws := p.workspace
	if p.record != nil || p.storeFailure != nil || !ws.Spec.Storage.InHubStore() || ws.Status.Snapshots.Head == nil ||
		(p.reported != nil && p.reported.Status.Copy.InPlace) {
		return nil
	}
	p.recordLost = true
	return &blockedError{berth.WorkspaceError, berth.ReasonHomeLost, fmt.Sprintf(
		"The hub's store has no home %s, though it had snapshots of it; give the hub back its volume or bucket", p.id)}
}

// followStatus brings the record up to the status that has just been written.
func (r *reconciler) followStatus(ctx context.Context, p *plan) error {
	if !p.mayUseStore() || p.placement == nil || p.storeFailure != nil || p.recordLost || !p.workspace.DeletionTimestamp.IsZero() {
		return nil
	}
	return r.homes.Follow(ctx, p.workspace, p.record, p.asked())
}

// asked is what the operation whose turn it is wants of the store.
func (p *plan) asked() home.Asked {
	switch op := p.operation; {
	case op == nil || p.placement == nil:
	case op.UID == p.placement.Restore:
		return home.Asked{Restore: store.Restore{Snapshot: store.SnapshotID(op.Status.Snapshot), Path: op.Spec.Restore.Path}}
	case p.workspace.Status.Snapshots.Requested.Operation == op.UID:
	case op.Spec.Type == berth.OperationSnapshot,
		op.Spec.Type == berth.OperationClone && op.Spec.Clone.Snapshot == "",
		op.Spec.Type == berth.OperationRestore && p.losesFilesWithPod():
		return home.Asked{Snapshot: op.UID}
	}
	return home.Asked{}
}

func (p *plan) losesFilesWithPod() bool {
	return !p.workspace.Spec.Storage.OnClaim() && p.reported != nil && p.reported.Status.State == berth.WorkspaceRunning
}

// snapshots describes the home's snapshots, from whichever store has them.
func (p *plan) snapshots() berth.SnapshotsStatus {
	storage, before := p.workspace.Spec.Storage, p.workspace.Status.Snapshots
	var next berth.SnapshotsStatus
	var answer store.Answer
	switch {
	case storage.InHubStore() && p.record != nil:
		next, answer = link.Snapshots(p.record), p.record.Answer
	case storage.Async() && !storage.InHubStore() && p.current && p.reported.Status.Copy.Snapshots.Head != nil:
		files := &p.reported.Status.Copy
		next, answer = files.Snapshots, store.Answer{Request: files.Answer.Request, Snapshot: store.SnapshotID(files.Answer.Snapshot)}
	default:
		return before
	}
	next.Requested = before.Requested
	switch asker := p.asked().Snapshot; {
	case asker == "" || next.Head == nil:
	case answer.Request == string(asker):
		next.Requested = berth.RequestedSnapshot{Operation: asker, ID: berth.SnapshotID(answer.Snapshot)}
	case p.placement.Saved, p.current && p.reported.Status.Copy.Settled && p.reported.Status.Copy.Holds == next.Head.ID:
		next.Requested = berth.RequestedSnapshot{Operation: asker, ID: next.Head.ID}
	}
	return next
}

// saved is the Saved condition of an Async home whose report is current.
func saved(p *plan, head *berth.Snapshot) metav1.Condition {
	files := p.reported.Status.Copy
	condition := metav1.Condition{Type: berth.ConditionSaved, Status: metav1.ConditionFalse}
	switch {
	case files.Stuck:
		condition.Reason, condition.Message = berth.ReasonTransferFailed, files.Problem
	case p.record != nil && p.record.Upkeep.Problem != "":
		condition.Reason, condition.Message = berth.ReasonStoreDamaged, "The store's check of its snapshots failed: "+p.record.Upkeep.Problem
	case files.Stale:
		condition.Reason, condition.Message = berth.ReasonSnapshotStale, sentences("Its changes have gone unsaved for more than two intervals", files.Problem)
	case head == nil:
		condition.Reason, condition.Message = berth.ReasonNoSnapshot, "It has no snapshot yet"
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, berth.ReasonSaved, "Snapshots are being stored"
	}
	return condition
}
