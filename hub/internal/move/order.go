package move

import (
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// CopyFor says what the member of a placement is to do with its files. It is nil if there is nothing
// to do but run: the home is not Async, and is going nowhere.
func (s State) CopyFor(p *berth.Placement, async bool) *member.HomeCopy {
	home := &member.HomeCopy{Role: p.Role, Epoch: p.Epoch}
	switch {
	case p.Role != berth.PlacementActive:
	case s.At(berth.MoveCopying), s.At(berth.MoveStopping):
		// Naming the target's epoch also tells this stop from any earlier one, whose report may be the latest.
		home.LeavingFor, home.Stop = s.Move.Epoch, s.At(berth.MoveStopping)
	case !async && !p.Arriving:
		return nil
	}
	return home
}
