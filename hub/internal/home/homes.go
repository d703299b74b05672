// Package home keeps the store's record of each home in step with its workspace.
//
// The workspace's status is written first and the record follows, so the record is never ahead of a
// status that is current. If it is ahead, the hub was restored, and the status is rebuilt from it.
package home

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

// Homes is the hub's view of its store.
type Homes struct{ store *server.Server }

// New returns the homes in a store.
func New(s *server.Server) *Homes { return &Homes{s} }

// Subscribe calls wake with the workspace of each record that changes. Wake must not block.
func (h *Homes) Subscribe(wake func(client.ObjectKey)) {
	h.store.Subscribe(func(r store.Record) { wake(client.ObjectKey{Namespace: r.Namespace, Name: r.Name}) })
}

// Get returns the record with the id, or nil if there is none or it was deleted.
func (h *Homes) Get(ctx context.Context, id string) (*store.Record, error) {
	record, err := h.store.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) || (err == nil && record.Deleted()) {
		return nil, nil //nolint:nilnil // Most homes have no record.
	} else if err != nil {
		return nil, fmt.Errorf("reading the home's record: %w", err)
	}
	return &record, nil
}

// Taken reports whether the id is, or may be, that of a home in the store, deleted or not.
func (h *Homes) Taken(ctx context.Context, id string) bool {
	_, err := h.store.Get(ctx, id)
	return !errors.Is(err, store.ErrNotFound)
}

// Specs returns the specs that are kept for the owner's workspaces of this name.
func (h *Homes) Specs(ctx context.Context, key client.ObjectKey, owner string) (specs []*berth.WorkspaceSpec, err error) {
	records, err := h.Named(ctx, key)
	for i := range records {
		if spec, err := SpecOf(&records[i]); err == nil && records[i].Owner == owner { // one that cannot be read makes no workspace
			specs = append(specs, spec)
		}
	}
	return specs, err
}

// Named returns the records that workspaces of this name have had, deleted ones too, newest first.
func (h *Homes) Named(ctx context.Context, key client.ObjectKey) ([]store.Record, error) {
	records, err := h.store.Named(ctx, key.Namespace, key.Name)
	if err != nil {
		return nil, fmt.Errorf("looking for the home's record: %w", err)
	}
	slices.SortFunc(records, func(a, b store.Record) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return records, nil
}

// Deleted is a deleted home that can still be brought back.
type Deleted struct {
	ID                   string
	Workspace            client.ObjectKey
	Head                 store.Snapshot
	DeletedAt, KeptUntil time.Time
	// DisplayName is empty if the workspace had none.
	DisplayName string
}

// DeletedOf returns the owner's deleted homes, the latest first.
func (h *Homes) DeletedOf(ctx context.Context, owner string) (deleted []Deleted, err error) {
	records, err := h.store.OwnedBy(ctx, owner)
	for i := range records {
		r := &records[i]
		if head, saved := r.Snapshot(r.Head); saved && r.Deleted() && !r.Upkeep.Erasing && Lasting(r) {
			home := Deleted{
				ID: r.ID, Workspace: client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, Head: head,
				DeletedAt: r.DeletedAt, KeptUntil: r.DeletedAt.Add(h.store.Retention()),
			}
			if spec, err := SpecOf(r); err == nil {
				home.DisplayName = spec.DisplayName
			}
			deleted = append(deleted, home)
		}
	}
	slices.SortFunc(deleted, func(a, b Deleted) int { return b.DeletedAt.Compare(a.DeletedAt) })
	return deleted, err
}

// Of returns a workspace's record, or nil. Without an id, that is a live one with its name and owner.
func (h *Homes) Of(ctx context.Context, ws *berth.Workspace) (*store.Record, error) {
	if ws.Status.ID != "" {
		record, err := h.Get(ctx, ws.Status.ID)
		if record != nil && (record.Namespace != ws.Namespace || record.Name != ws.Name) {
			return nil, fmt.Errorf("the store has home %s as another workspace's", ws.Status.ID)
		}
		return record, err
	}
	records, err := h.Named(ctx, client.ObjectKeyFromObject(ws))
	if i := slices.IndexFunc(records, func(r store.Record) bool { return !r.Deleted() && r.Owner == ws.Spec.Owner }); i >= 0 {
		return &records[i], nil
	}
	return nil, err
}

// Access returns the credentials of one copy.
func (h *Homes) Access(id string, placement *berth.Placement) *link.StoreAccess {
	grant := h.store.Grant(id, holderOf(placement))
	return &link.StoreAccess{Grant: grant.Token, Password: grant.Password}
}

// Follow makes the record say what the workspace's status does. present is the record, or nil.
func (h *Homes) Follow(ctx context.Context, ws *berth.Workspace, present *store.Record, asked Asked) error {
	var err error
	switch {
	case !Needed(ws) && present != nil && !Lasting(present):
		err = h.store.Discard(ctx, present.ID)
	case !Needed(ws):
	case present == nil:
		record := store.Record{ID: ws.Status.ID, Namespace: ws.Namespace, Name: ws.Name}
		follow(&record, ws, asked)
		_, err = h.store.Create(ctx, record)
	default:
		err = h.update(ctx, present.ID, func(record *store.Record) { follow(record, ws, asked) })
	}
	if err != nil {
		return fmt.Errorf("recording the home's copies: %w", err)
	}
	return nil
}

// Delete ends every credential of the home. The snapshots of an Async one stay for the retention time.
func (h *Homes) Delete(ctx context.Context, record *store.Record) error {
	if !Lasting(record) {
		return h.store.Discard(ctx, record.ID)
	}
	return h.update(ctx, record.ID, func(r *store.Record) {
		r.DeletedAt = time.Now()
		r.Active, r.Incoming, r.Retired, r.Request, r.Restore = store.Holder{}, store.Holder{}, nil, "", store.Restore{}
	})
}

// Undelete offers a deleted home to the next workspace with its name and owner.
func (h *Homes) Undelete(ctx context.Context, id string) error {
	return h.update(ctx, id, func(r *store.Record) { r.DeletedAt = time.Time{} })
}

// Seed makes a home for a workspace that is about to be created. It is safe to repeat.
func (h *Homes) Seed(ctx context.Context, id string, ws *berth.Workspace, from store.Seed) error {
	_, err := h.store.Create(ctx, store.Record{ID: id, Namespace: ws.Namespace, Name: ws.Name, Owner: ws.Spec.Owner, Spec: noteOf(ws), Seed: from})
	if errors.Is(err, store.ErrExists) {
		return nil
	}
	return err
}

func (h *Homes) update(ctx context.Context, id string, edit func(*store.Record)) error {
	_, err := h.store.Update(ctx, id, func(r *store.Record) error {
		edit(r)
		return nil
	})
	return err
}
