// Package move decides how a workspace changes member. It is a pure state machine: the state is what a
// workspace's status records, so any process may die between any two steps.
//
// Three rules keep files safe. The active copy changes only when the store holds all that the old one
// has, or in a failover. A copy that is replaced is retired, and stores what it alone has before it is
// erased. Nothing is erased until the active copy has its files.
package move

import (
	"slices"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// State is a workspace's copies, and its present or latest move. Its methods return changed copies.
type State struct {
	Placements []berth.Placement
	Move       *berth.Move
}

// Of returns the state that a status records.
func Of(status *berth.WorkspaceStatus) State {
	if status.ID == "" {
		return State{}
	}
	return State{status.Placements, status.Move}
}

// With returns a copy of the first placement that has the role, or nil.
func (s State) With(role berth.PlacementRole) *berth.Placement {
	return s.find(func(p berth.Placement) bool { return p.Role == role })
}

// On returns a copy of the placement on the member, or nil.
func (s State) On(member string) *berth.Placement {
	return s.find(func(p berth.Placement) bool { return p.Cluster == member })
}

func (s State) find(matches func(berth.Placement) bool) *berth.Placement {
	if i := slices.IndexFunc(s.Placements, matches); i >= 0 {
		return new(s.Placements[i])
	}
	return nil
}

// Put adds the placement, or replaces the one on its member.
func (s State) Put(placement berth.Placement) State {
	s.Placements = slices.Clone(s.Placements)
	if i := slices.IndexFunc(s.Placements, func(p berth.Placement) bool { return p.Cluster == placement.Cluster }); i >= 0 {
		s.Placements[i] = placement
	} else {
		s.Placements = append(s.Placements, placement)
	}
	return s
}

// Without drops the placement on the member.
func (s State) Without(member string) State {
	s.Placements = slices.DeleteFunc(slices.Clone(s.Placements), func(p berth.Placement) bool { return p.Cluster == member })
	return s
}

// LastEpoch is the highest epoch that the state knows to have been used.
func (s State) LastEpoch() (last int64) {
	if s.Move != nil {
		last = s.Move.Epoch
	}
	for _, p := range s.Placements {
		last = max(last, p.Epoch)
	}
	return last
}

// At reports whether a move is at the step.
func (s State) At(step berth.MoveStep) bool { return s.Move != nil && s.Move.Step == step }

// retired gives up a copy's room, and keeps its epoch for the rescue.
func retired(p *berth.Placement) berth.Placement {
	return berth.Placement{Cluster: p.Cluster, Epoch: p.Epoch, Role: berth.PlacementRetired}
}
