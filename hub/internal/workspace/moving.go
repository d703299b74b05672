package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
)

// judgeMove describes the step that a move is on.
func judgeMove(p *plan) verdict {
	m := p.move
	doing := map[berth.MoveStep]string{
		berth.MoveCopying:  "copying its files",
		berth.MoveStopping: "stopping, and storing its last changes",
		berth.MoveStarting: "starting there",
	}[m.Step]
	parts := []string{fmt.Sprintf("Moving from %s to %s: %s", m.From, m.To, doing)}
	for _, name := range []string{m.From, m.To} {
		switch c := p.facts.Copies[name]; {
		case c.Reach == move.Awaited:
			return verdict{}
		case c.Seen == nil:
		case c.Seen.Copy.Problem != "" || c.Seen.Copy.Progress != "":
			parts = append(parts, fmt.Sprintf("On %s: %s", name, cmp.Or(c.Seen.Copy.Problem, c.Seen.Copy.Progress)))
		case name == m.To && c.Seen.State == berth.WorkspacePending:
			parts = append(parts, fmt.Sprintf("On %s: %s", name, c.Seen.StateMessage))
		}
	}
	return verdict{berth.WorkspaceMoving, berth.ReasonMoving, sentences(parts...)}
}

// leftBehind says what keeps an earlier copy from being put away.
func leftBehind(p *plan) string {
	for _, other := range p.others {
		if seen := p.facts.Copies[other.Cluster].Seen; seen != nil && seen.Copy.Problem != "" {
			return fmt.Sprintf("Its earlier copy on %s is kept, as its changes cannot be rescued: %s", other.Cluster, seen.Copy.Problem)
		}
	}
	return ""
}

// serves is true while a workspace that is moving can still be used where it is.
func (p *plan) serves() bool {
	return p.state().At(berth.MoveCopying) && p.reported != nil && p.reported.Status.State == berth.WorkspaceRunning
}

// moveOutcome is what the owner should know of the last move, until they next change the workspace.
func moveOutcome(m *berth.Move, generation int64) string {
	switch {
	case m == nil || m.Generation != generation:
		return ""
	case m.Step == berth.MoveFailed:
		return sentences("Its last move failed", m.Message)
	default:
		return m.Message
	}
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), ". ")
}
