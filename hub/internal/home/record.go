package home

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/store"
)

// Asked is what an operation wants of the store.
type Asked struct {
	// Snapshot is the UID of an operation that waits for a snapshot.
	Snapshot types.UID
	// Restore is what the operation that gave the active copy its epoch asks for, until that has ended.
	Restore store.Restore
}

// Needed reports whether the workspace's status calls for a record: a home that is not Async has one
// only while it has more than one copy.
func Needed(ws *berth.Workspace) bool {
	storage, state := ws.Spec.Storage, move.Of(&ws.Status)
	active := state.With(berth.PlacementActive)
	if active == nil || !storage.Persistent() || storage.Async() {
		return active != nil && storage.InHubStore()
	}
	return active.Arriving || state.With(berth.PlacementIncoming) != nil || state.With(berth.PlacementRetired) != nil
}

func holderOf(placement *berth.Placement) store.Holder {
	if placement == nil {
		return store.Holder{}
	}
	return store.Holder{Member: placement.Cluster, Epoch: placement.Epoch}
}

func follow(record *store.Record, ws *berth.Workspace, asked Asked) {
	state := move.Of(&ws.Status)
	if Ahead(record, state) {
		return
	}
	// A restore is set together with its epoch, so it is neither missed nor done twice.
	active := holderOf(state.With(berth.PlacementActive))
	if record.Active != active || asked.Restore == (store.Restore{}) {
		record.Restore = asked.Restore
	}
	record.Owner, record.Spec = ws.Spec.Owner, noteOf(ws)
	// A pod that a restore replaces may still have changes to rescue.
	restoring := state.With(berth.PlacementActive).Arriving && state.With(berth.PlacementActive).Restore != ""
	replaced := slices.DeleteFunc(append(slices.Clone(record.Retired), record.Active), func(h store.Holder) bool {
		return !restoring || h.Member != active.Member || h == active
	})
	record.Active, record.Incoming, record.Retired = active, holderOf(state.With(berth.PlacementIncoming)), replaced
	for _, placement := range state.Placements {
		if placement.Role == berth.PlacementRetired {
			record.Retired = append(record.Retired, holderOf(&placement))
		}
	}
	record.Request = cmp.Or(moveRequest(state), string(asked.Snapshot))
	if record.Request == record.Answer.Request {
		record.Request = ""
	}
}

// moveRequest is the token by which a move asks for its first snapshot.
func moveRequest(state move.State) string {
	if !state.At(berth.MoveCopying) {
		return ""
	}
	return fmt.Sprint("move-", state.Move.Epoch)
}

// Fresh returns the snapshots that are no older than the move that is copying.
func Fresh(record *store.Record, state move.State) []berth.SnapshotID {
	if record == nil || record.Answer.Request == "" || record.Answer.Request != moveRequest(state) {
		return nil
	}
	var fresh []berth.SnapshotID
	for _, s := range record.Snapshots {
		if s.ID == record.Answer.Snapshot || (len(fresh) > 0 && s.Reason != store.ReasonRescue) {
			fresh = append(fresh, berth.SnapshotID(s.ID))
		}
	}
	return fresh
}

// Ahead reports whether the record knows of a decision that the state does not.
func Ahead(record *store.Record, state move.State) bool {
	if record == nil || record.Active == (store.Holder{}) {
		return false
	}
	active, incoming := holderOf(state.With(berth.PlacementActive)), holderOf(state.With(berth.PlacementIncoming))
	unknown := func(h store.Holder) bool { return h.Epoch > state.LastEpoch() }
	spent := func(h store.Holder) bool {
		return h.Epoch != 0 && h.Epoch <= record.LastEpoch && h != record.Active && h != record.Incoming
	}
	return record.Active.Epoch > active.Epoch || spent(active) || spent(incoming) ||
		unknown(record.Incoming) || slices.ContainsFunc(record.Retired, unknown)
}

// Recover returns the state that a record implies. A move that was under way is given up.
func Recover(record *store.Record, now metav1.Time) move.State {
	// Whether the newest copy has all of its files, only its member can say.
	state := move.State{}.Put(berth.Placement{
		Cluster: record.Active.Member, Epoch: record.Active.Epoch, Role: berth.PlacementActive, Arriving: record.Active.Epoch == record.LastEpoch,
	})
	for _, holder := range append([]store.Holder{record.Incoming}, record.Retired...) {
		if holder != (store.Holder{}) && state.On(holder.Member) == nil {
			state = state.Put(berth.Placement{Cluster: holder.Member, Epoch: holder.Epoch, Role: berth.PlacementRetired})
		}
	}
	if record.LastEpoch > record.Active.Epoch { // this keeps the epoch in use once its copy has gone
		state.Move = &berth.Move{
			Cause: berth.MoveRequested, From: record.Active.Member, To: record.Incoming.Member, Epoch: record.LastEpoch,
			Step: berth.MoveFailed, StepTime: now.Rfc3339Copy(), Message: "The hub was restored from before it ended",
		}
	}
	return state
}
