package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// A step that shows no progress for this long fails. Starting covers the kind's own init containers and probes.
	copyPatience  = 20 * time.Minute
	stopPatience  = 5 * time.Minute
	startPatience = 20 * time.Minute

	maxMessageBytes = 4096
)

// Advance takes at most one step. The facts then describe older orders, and must be gathered again.
func (s State) Advance(f *Facts) State {
	switch {
	case s.At(berth.MoveCopying):
		return s.copying(f)
	case s.At(berth.MoveStopping):
		return s.stopping(f)
	case s.At(berth.MoveStarting):
		return s.starting(f)
	default:
		return s.tidy(f)
	}
}

func (s State) copying(f *Facts) State {
	source, target := f.Copies[s.Move.From], f.Copies[s.Move.To]
	if cause := s.trouble(f, copyPatience, s.Move.From, s.Move.To); cause != "" {
		return s.abandon(cause, f)
	}
	copied := !f.HasFiles || slices.Contains(f.Fresh, target.files().Holds) || (f.saved(source) && f.holdsHead(target))
	if copied && source.Seen != nil && target.Reach == Connected {
		return s.step(berth.MoveStopping, "", f)
	}
	return s
}

func (s State) stopping(f *Facts) State {
	if cause := s.trouble(f, stopPatience, s.Move.From, s.Move.To); cause != "" {
		return s.abandon(cause, f)
	}
	if !f.saved(f.Copies[s.Move.From]) || f.Copies[s.Move.To].Reach != Connected {
		return s
	}
	// The source keeps its room until the target runs, in case the workspace has to go back.
	source, target := s.On(s.Move.From), s.On(s.Move.To)
	source.Role, source.Saved = berth.PlacementRetired, ""
	target.Role, target.Arriving = berth.PlacementActive, f.HasFiles
	return s.Put(*source).Put(*target).step(berth.MoveStarting, "", f)
}

func (s State) starting(f *Facts) State {
	source, target := s.On(s.Move.From), s.On(s.Move.To)
	if arrived := f.Copies[target.Cluster]; f.established(arrived) && f.complete(arrived) {
		target.Arriving = false
		return s.Put(*target).Put(retired(source)).step(berth.MoveSucceeded, "", f)
	}
	cause := s.trouble(f, startPatience, target.Cluster)
	switch reach := f.Copies[source.Cluster].Reach; {
	case cause == "" || reach == Awaited:
		return s
	case reach != Connected:
		// There is no way back. The store has every file, so the target is as good a place as any.
		return s.Put(retired(source)).step(berth.MoveFailed, fmt.Sprintf("%s, and it cannot go back, as %s is silent", cause, source.Cluster), f)
	}
	source.Role, source.Epoch, source.Arriving = berth.PlacementActive, s.nextEpoch(f), f.HasFiles
	return s.Put(*source).Put(retired(target)).step(berth.MoveFailed, cause, f)
}

// abandon ends a move before the active copy has changed.
func (s State) abandon(cause string, f *Facts) State {
	return s.Put(retired(s.On(s.Move.To))).step(berth.MoveFailed, cause, f)
}

// trouble returns why the move cannot go on with the copies on these members, if there is a reason.
func (s State) trouble(f *Facts, patience time.Duration, members ...string) string {
	if f.Objection != "" {
		return f.Objection
	}
	var waitingFor strings.Builder
	for _, name := range members {
		c := f.Copies[name]
		switch {
		case c.lost():
			return fmt.Sprintf("Member %s went silent", name)
		case c.Refusal != "":
			return fmt.Sprintf("Member %s could not take it: %s", name, c.Refusal)
		case c.Seen == nil:
		case c.Seen.Copy.Stuck:
			return fmt.Sprintf("On %s: %s", name, c.Seen.Copy.Problem)
		// A source that cannot run may be the very reason for the move.
		case c.Seen.State == berth.WorkspaceError && (name == s.Move.To || c.Seen.Reason == berth.ReasonHomeLost):
			return fmt.Sprintf("On %s: %s", name, c.Seen.StateMessage)
		default:
			fmt.Fprintf(&waitingFor, ". On %s: %s", name, cmp.Or(c.Seen.Copy.Problem, c.Seen.StateMessage))
		}
	}
	if f.Stalled >= patience {
		return fmt.Sprintf("%s made no progress for %.0f minutes%s", s.Move.Step, patience.Minutes(), waitingFor.String())
	}
	return ""
}

// tidy keeps the active copy's marks up to date, and removes the others once that is safe.
func (s State) tidy(f *Facts) State {
	active := s.With(berth.PlacementActive)
	if active == nil {
		return s
	}
	present := f.Copies[active.Cluster]
	if present.Seen != nil {
		active.Arriving = active.Arriving && !f.complete(present)
		if active.Saved = ""; f.InHubStore && len(active.Reserved) == 0 && !active.Arriving && f.saved(present) {
			active.Saved = f.Head
		}
		s = s.Put(*active)
	}
	for _, p := range s.Placements {
		switch c := f.Copies[p.Cluster]; {
		case p.Role == berth.PlacementActive:
		case c.Reach == Gone, p.Role == berth.PlacementErasing && c.Erased:
			s = s.Without(p.Cluster)
		case p.Role == berth.PlacementIncoming: // no move accounts for it
			s = s.Put(retired(&p))
		case p.Role == berth.PlacementRetired && c.Spent() && f.established(present) && !active.Arriving:
			p.Role = berth.PlacementErasing
			s = s.Put(p)
		}
	}
	return s
}

func (s State) step(step berth.MoveStep, message string, f *Facts) State {
	s.Move = s.Move.DeepCopy()
	s.Move.Step, s.Move.StepTime = step, metav1.NewTime(f.Now.Truncate(time.Second))
	s.Move.Message = operator.Truncate(message, maxMessageBytes)
	return s
}
