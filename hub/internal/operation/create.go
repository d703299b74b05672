package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/store"
)

// A Clone and an Undelete both put a home in the store and then create a workspace, which adopts it as
// it would after the hub was restored. Each step is safe to repeat.

func (r *reconciler) clone(ctx context.Context, op *berth.WorkspaceOperation, source *berth.Workspace) (progress, error) {
	key := client.ObjectKey{Namespace: op.Namespace, Name: string(op.Spec.Clone.Name)}
	if made, err := r.made(ctx, op, key); err != nil || made != (progress{}) {
		return made, err
	}
	if missing := absence(op.Spec.Workspace, source); missing != (progress{}) {
		return missing, nil
	}
	if !source.Spec.Storage.InHubStore() {
		return report(berth.OperationFailed, "Workspace %q cannot be cloned, as it has no Async home in the hub's store.", source.Name), nil
	}
	if op.Status.Snapshot == "" {
		return r.chooseSeed(ctx, op, source)
	}
	id := operator.Fingerprint([]byte(op.UID))
	namesakes, err := r.homes.Named(ctx, key)
	if err != nil {
		return progress{}, err
	}
	if slices.ContainsFunc(namesakes, func(other store.Record) bool { return !other.Deleted() && other.ID != id }) {
		return report(berth.OperationFailed, "The store has the home of another workspace %q; pick another name.", key.Name), nil
	}
	spec := source.Spec.DeepCopy()
	spec.Sharing = berth.Sharing{}
	return r.create(ctx, op, key, spec, id, func(ws *berth.Workspace) error {
		return r.homes.Seed(ctx, id, ws, store.Seed{Home: source.Status.ID, Snapshot: store.SnapshotID(op.Status.Snapshot)})
	})
}

// chooseSeed ends the pass, so that the choice is in status before anything is made from it.
func (r *reconciler) chooseSeed(ctx context.Context, op *berth.WorkspaceOperation, source *berth.Workspace) (next progress, err error) {
	if start := op.Spec.Clone.Snapshot; start != "" {
		next, err = r.choose(ctx, op, source, start)
	} else {
		next = snapshotProgress(op, source)
	}
	if op.Status.Snapshot != "" {
		next = report(berth.OperationRunning, "Copying snapshot %s.", op.Status.Snapshot.Short())
	}
	return next, err
}

func (r *reconciler) undelete(ctx context.Context, op *berth.WorkspaceOperation) (progress, error) {
	key := client.ObjectKey{Namespace: op.Namespace, Name: string(op.Spec.Workspace)}
	if made, err := r.made(ctx, op, key); err != nil || made != (progress{}) {
		return made, err
	}
	records, err := r.homes.Named(ctx, key)
	if err != nil {
		return progress{}, err
	}
	record, refusal := chooseDeleted(op, records)
	if record == nil {
		return refusal, nil
	}
	spec, err := home.SpecOf(record)
	if err != nil {
		return report(berth.OperationFailed, "%v", err), nil
	}
	op.Status.Snapshot = berth.SnapshotID(record.Head)
	return r.create(ctx, op, key, spec, record.ID, func(*berth.Workspace) error { return r.homes.Undelete(ctx, record.ID) })
}

// chooseDeleted never guesses between homes. One that is not deleted is what an earlier pass left, or has
// lost its workspace in another way, and is the one that a new workspace would adopt.
func chooseDeleted(op *berth.WorkspaceOperation, records []store.Record) (*store.Record, progress) {
	records = slices.DeleteFunc(records, func(r store.Record) bool {
		return r.Owner != op.Spec.Owner || r.Head == "" || r.Upkeep.Erasing || !home.Lasting(&r)
	})
	asked := op.Spec.Undelete.ID
	if i := slices.IndexFunc(records, func(r store.Record) bool { return !r.Deleted() }); i >= 0 {
		if asked != "" && asked != records[i].ID {
			return nil, report(berth.OperationFailed, "Home %s has this name now; undelete and delete that first.", records[i].ID)
		}
		return &records[i], progress{}
	}
	records = slices.DeleteFunc(records, func(r store.Record) bool { return asked != "" && r.ID != asked })
	switch len(records) {
	case 0:
		return nil, report(berth.OperationFailed, "The store has no snapshot of a deleted workspace %q that %s owned.",
			cmp.Or(asked, string(op.Spec.Workspace)), op.Spec.Owner)
	case 1:
		return &records[0], progress{}
	}
	choices := make([]string, len(records))
	for i := range records {
		head, _ := records[i].Snapshot(records[i].Head)
		choices[i] = fmt.Sprintf("%s (%d files, deleted %s)", records[i].ID, head.Files, records[i].DeletedAt.UTC().Format(time.RFC3339))
	}
	return nil, report(berth.OperationFailed, "%d deleted workspaces had this name; choose one with --id: %s.", len(records), strings.Join(choices, ", "))
}

// made follows the workspace that the operation has created. It decides nothing if there is none.
func (r *reconciler) made(ctx context.Context, op *berth.WorkspaceOperation, key client.ObjectKey) (progress, error) {
	ws, err := getWorkspace(ctx, r.live, key)
	switch {
	case ws == nil:
		return progress{}, err
	case ws.Annotations[berth.AnnotationOperation] != string(op.UID):
		return report(berth.OperationFailed, "Workspace %q exists already.", key.Name), nil
	case !ws.DeletionTimestamp.IsZero():
		return absence(berth.ObjectName(key.Name), ws), nil
	case ws.Status.Snapshots.Head != nil:
		return report(berth.OperationSucceeded, "Workspace %q starts from snapshot %s.", key.Name, op.Status.Snapshot.Short()), nil
	}
	record, err := r.homes.Of(ctx, ws)
	if record != nil && record.Upkeep.Problem != "" {
		return report(berth.OperationRunning, "The store cannot copy snapshot %s yet: %s", op.Status.Snapshot.Short(), record.Upkeep.Problem), nil
	}
	return report(berth.OperationRunning, "Copying snapshot %s.", op.Status.Snapshot.Short()), err
}

// create asks admission before it calls prepare, and takes the home back if the workspace is refused after all.
func (r *reconciler) create(ctx context.Context, op *berth.WorkspaceOperation, key client.ObjectKey, spec *berth.WorkspaceSpec,
	id string, prepare func(*berth.Workspace) error,
) (progress, error) {
	ws := &berth.Workspace{Spec: *spec}
	ws.Namespace, ws.Name, ws.Annotations = key.Namespace, key.Name, map[string]string{berth.AnnotationOperation: string(op.UID)}
	ws.Spec.Owner, ws.Spec.Paused, ws.Spec.Storage.CopyFrom = op.Spec.Owner, false, ""
	err := r.client.Create(ctx, ws.DeepCopy(), client.DryRunAll)
	if err == nil {
		if err = prepare(ws); err == nil {
			err = r.client.Create(ctx, ws)
		}
		if refused(err) {
			err = cmp.Or(r.takeBack(ctx, id), err)
		}
	}
	if refused(err) {
		return report(berth.OperationFailed, "Workspace %q cannot be created: %v", key.Name, err), nil
	}
	return report(berth.OperationRunning, "Copying snapshot %s.", op.Status.Snapshot.Short()), client.IgnoreAlreadyExists(err)
}

func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrFull)
}

func (r *reconciler) takeBack(ctx context.Context, id string) error {
	record, err := r.homes.Get(ctx, id)
	if record == nil || record.Active != (store.Holder{}) {
		return err
	}
	return r.homes.Delete(ctx, record)
}
