package move

import (
	"fmt"
	"strings"
	"testing"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestMoveEndsOnTrouble(t *testing.T) {
	seen := func(files member.HomeCopyStatus) Copy {
		return Copy{Reach: Connected, Seen: &member.AssignedWorkspaceStatus{Copy: files}}
	}
	well, stopped := seen(member.HomeCopyStatus{Holds: "head"}), seen(member.HomeCopyStatus{Holds: "head", Settled: true})
	crashing := Copy{Reach: Connected, Seen: &member.AssignedWorkspaceStatus{State: berth.WorkspaceError, StateMessage: "crash"}}
	for name, tc := range map[string]struct {
		steps        int
		east, west   Copy
		stalled      bool
		want, saying string
	}{
		"an unreadable file":         {0, seen(member.HomeCopyStatus{Stuck: true, Problem: "cannot read x"}), well, false, "Failed east 1", "On east: cannot read x"},
		"a silent target":            {0, well, Copy{Reach: Silent}, false, "Failed east 1", "west went silent"},
		"a hub that has just begun":  {0, Copy{}, Copy{}, false, "Copying east 1", ""},
		"a source that cannot run":   {0, crashing, well, false, "Stopping east 1", ""},
		"a last snapshot that hangs": {1, well, well, true, "Failed east 1", "no progress"},
		"a stop at an older head":    {1, seen(member.HomeCopyStatus{Holds: "old", Settled: true}), well, false, "Stopping east 1", ""},
		"a target that cannot run":   {2, stopped, crashing, false, "Failed east 3", "On west: crash"},
		"and no way back":            {2, Copy{Reach: Silent}, crashing, false, "Failed west 2", "cannot go back"},
	} {
		f := &Facts{HasFiles: true, Head: "head", Fresh: []berth.SnapshotID{"head"}, Copies: map[string]Copy{"east": stopped, "west": well}}
		s := State{}.Put(berth.Placement{Cluster: "east", Epoch: 1, Role: berth.PlacementActive}).Begin(berth.Move{}, berth.Placement{Cluster: "west"}, f)
		for range tc.steps {
			s = s.Advance(f)
		}
		if f.Copies["east"], f.Copies["west"] = tc.east, tc.west; tc.stalled {
			f.Stalled = stopPatience
		}
		s = s.Advance(f)
		active := s.With(berth.PlacementActive)
		if got := fmt.Sprint(s.Move.Step, " ", active.Cluster, " ", active.Epoch); got != tc.want || !strings.Contains(s.Move.Message, tc.saying) {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got, s.Move.Message, tc.want, tc.saying)
		}
	}
}
