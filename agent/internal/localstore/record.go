package localstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/store"
)

const (
	// holderName stands for the member, which is the only one that such a home ever has.
	holderName = "local"
	// adminTimeout keeps a store that hangs from holding up a reconciler.
	adminTimeout = 3 * time.Second
)

func holderOf(wanted *member.HomeCopy) store.Holder {
	return store.Holder{Member: holderName, Epoch: wanted.Epoch}
}

// Join keeps the store running and the workspace's record in line with its copy, and puts what the record
// lists into the status. It may return a grant along with an error, which then says why the store cannot be used yet.
func (s *Stores) Join(ctx context.Context, m home.Member, ws *member.AssignedWorkspace, status *member.HomeCopyStatus) (*store.Grant, error) {
	var grant *store.Grant
	var admin *store.Admin
	err := s.locked(ctx, m, ws, func(v *visit) error {
		if v.ledger.closing() {
			if err := v.close(ctx); err != nil {
				return err
			}
		}
		if !v.ledger.exists() && status.Snapshots.Head != nil {
			return fmt.Errorf("its key is gone, and Berth puts no empty store in its place; restore Secret %s/%s on the member", v.ledger.Namespace, v.ledger.Name)
		}
		if err := v.ledger.edit(ctx, func(notes map[string]string) { notes[homePrefix+ws.Name] = homeKept }); err != nil {
			return err
		}
		key := v.ledger.key()
		grant = new(key.Grant(ws.Name, holderOf(ws.Spec.Copy)))
		ip, err := v.serve(ctx)
		if err != nil {
			return err
		}
		admin = store.NewAdmin(&url.URL{Scheme: "http", Host: net.JoinHostPort(ip, strconv.Itoa(render.StorePort))}, s.transport, key)
		return v.endGrants(ctx, admin)
	})
	if err != nil {
		return grant, err
	}
	record, err := keepRecord(ctx, admin, ws, status)
	if err != nil {
		return grant, err
	}
	status.Snapshots = link.Snapshots(&record)
	status.Answer = member.HomeAnswer{Request: record.Answer.Request, Snapshot: berth.SnapshotID(record.Answer.Snapshot)}
	return grant, nil
}

// endGrants tells the store of the homes that were deleted, so that no deletion has to wait for it.
func (v *visit) endGrants(ctx context.Context, admin *store.Admin) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	for _, id := range homesThatAre(homeDeleted, v.ledger.Annotations) {
		_, err := admin.Update(ctx, id, func(r *store.Record) error {
			r.DeletedAt = cmp.Or(r.DeletedAt, time.Now().UTC())
			return nil
		})
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if err := v.ledger.edit(ctx, func(notes map[string]string) { delete(notes, homePrefix+id) }); err != nil {
			return err
		}
	}
	return nil
}

func keepRecord(ctx context.Context, admin *store.Admin, ws *member.AssignedWorkspace, status *member.HomeCopyStatus) (store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	record, err := admin.Update(ctx, ws.Name, func(r *store.Record) error {
		follow(r, ws.Spec.Copy, status.Settled)
		return nil
	})
	// A new record would pass a home that has had snapshots off as an empty one.
	if !errors.Is(err, store.ErrNotFound) || status.Snapshots.Head != nil {
		return record, err
	}
	record = store.Record{ID: ws.Name, Namespace: ws.Spec.Namespace, Name: ws.Spec.Name, Owner: ws.Spec.Owner}
	follow(&record, ws.Spec.Copy, false)
	return admin.Create(ctx, record)
}

// follow brings a record in line with the copy.
func follow(r *store.Record, wanted *member.HomeCopy, settled bool) {
	restore := store.Restore{Snapshot: store.SnapshotID(wanted.Restore.Snapshot), Path: wanted.Restore.Path}
	// The commit that carries a restore out clears it, so it is set only with its epoch.
	if holder := holderOf(wanted); r.Active != holder && wanted.Role == berth.PlacementActive {
		r.Retired = nil // only the pod that is being replaced can still have anything to rescue
		r.Activate(holder)
		r.Restore = restore
	} else if restore == (store.Restore{}) {
		r.Restore = restore
	}
	switch {
	case wanted.Request == "" || wanted.Request == r.Answer.Request:
		r.Request = ""
	case settled && r.Head != "":
		r.Request, r.Answer = "", store.Answer{Request: wanted.Request, Snapshot: r.Head}
	default:
		r.Request = wanted.Request
	}
}
