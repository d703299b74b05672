package move

import (
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Begin starts a move to the target, where room has been reserved. The caller fills in why.
func (s State) Begin(why berth.Move, target berth.Placement, f *Facts) State {
	target.Role, target.Epoch = berth.PlacementIncoming, s.nextEpoch(f)
	return s.announce(why, target).Put(target).step(berth.MoveCopying, "", f)
}

// Replace makes the target the active copy at once, to start from the head snapshot. That loses nothing
// if the present one is saved. Otherwise its changes are rescued when its member returns.
func (s State) Replace(why berth.Move, target berth.Placement, note string, f *Facts) State {
	target.Role, target.Epoch, target.Arriving = berth.PlacementActive, s.nextEpoch(f), true
	return s.announce(why, target).Put(retired(s.With(berth.PlacementActive))).Put(target).step(berth.MoveSucceeded, note, f)
}

// Retry makes the target the active copy at once, in place of one that never started and has no files.
func (s State) Retry(why berth.Move, target berth.Placement, note string, f *Facts) State {
	left := retired(s.With(berth.PlacementActive))
	left.Role, target.Role, target.Epoch = berth.PlacementErasing, berth.PlacementActive, s.nextEpoch(f)
	return s.announce(why, target).Put(left).Put(target).step(berth.MoveSucceeded, note, f)
}

// Refuse records a move that could not begin.
func (s State) Refuse(why berth.Move, cause string, f *Facts) State {
	// The last epoch is carried on, so that a later copy does not get that of one which was erased.
	return s.announce(why, berth.Placement{Cluster: why.To, Epoch: s.LastEpoch()}).step(berth.MoveFailed, cause, f)
}

// Renew gives the active copy a new epoch where it is, which makes it ask the store before it starts
// again, and so find what the operation wants restored.
func (s State) Renew(operation types.UID, f *Facts) State {
	active := s.With(berth.PlacementActive)
	active.Epoch, active.Arriving, active.Saved, active.Restore = s.nextEpoch(f), true, "", operation
	return s.Put(*active)
}

func (s State) announce(why berth.Move, target berth.Placement) State {
	why.From, why.To, why.Epoch = s.With(berth.PlacementActive).Cluster, target.Cluster, target.Epoch
	s.Move = &why
	return s
}

func (s State) nextEpoch(f *Facts) int64 { return max(s.LastEpoch(), f.LastEpoch) + 1 }

// Occupied returns the members that cannot be a target until their present copy has settled or gone.
func (s State) Occupied(f *Facts) []string {
	var members []string
	for _, p := range s.Placements {
		if p.Role != berth.PlacementRetired || !f.Copies[p.Cluster].Spent() {
			members = append(members, p.Cluster)
		}
	}
	return members
}
