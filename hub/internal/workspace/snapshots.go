package workspace

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/store"
)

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
	return !p.workspace.Spec.Storage.OnClaim() && p.reported != nil && p.reported.Status.Copy.InPlace && p.reported.Status.Pod.UID != ""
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
		return withRescues(before, p.record)
	}
	next.Requested = before.Requested
	switch asker := p.asked().Snapshot; {
	case asker == "" || next.Head == nil:
	case answer.Request == string(asker):
		next.Requested = berth.RequestedSnapshot{Operation: asker, ID: berth.SnapshotID(answer.Snapshot)}
	case p.isSaved(), p.current && p.reported.Status.Copy.Settled && p.reported.Status.Copy.Holds == next.Head.ID:
		next.Requested = berth.RequestedSnapshot{Operation: asker, ID: next.Head.ID}
	}
	return next
}

// withRescues keeps what the move of a home that is not Async has rescued, since its record ends with the move.
func withRescues(status berth.SnapshotsStatus, record *store.Record) berth.SnapshotsStatus {
	if record == nil {
		return status
	}
	for _, s := range link.Snapshots(record).Items {
		if s.Reason == string(store.ReasonRescue) && !slices.ContainsFunc(status.Items, func(known berth.Snapshot) bool { return known.ID == s.ID }) {
			status.Items = append([]berth.Snapshot{s}, status.Items[:min(len(status.Items), berth.MaxListedSnapshots-1)]...)
		}
	}
	return status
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
