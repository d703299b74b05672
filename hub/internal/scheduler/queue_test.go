package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func oneNode(t *testing.T, pairs ...string) *hub {
	h := newHub(t)
	h.addNode("east", "node", ready(pairs...))
	return h
}

// fill starts workspaces of one CPU, named after their namespace.
func (h *hub) fill(namespace string, count int) {
	for i := range count {
		h.create(namespace, fmt.Sprint(namespace, i), "cpu", "1")
	}
	h.started = nil
}

func TestPriorityComesFirstAndThenTheNamespaceThatHasLeast(t *testing.T) {
	h := oneNode(t, "cpu", "4")
	h.fill("a", 8)
	h.fill("b", 3)
	h.add("a", "urgent", "cpu", "1").priority = 1
	h.expectStarts()
	var positions []int
	for _, name := range []string{"urgent", "b0", "b1", "b2", "a4"} {
		positions = append(positions, h.Explain(h.all[name].asker(), h.all[name].demand()).Position)
	}
	if diff := cmp.Diff([]int{1, 2, 3, 4, 5}, positions); diff != "" {
		t.Errorf("places in line (-want +got):\n%s", diff)
	}
	for _, turn := range [][2]string{{"a0", "urgent"}, {"a1", "b0"}, {"a2", "b1"}, {"a3", "a4"}, {"b0", "b2"}} {
		h.remove(turn[0])
		h.expectStarts(turn[1])
	}
}

func TestANewcomerDoesNotTakeWhatHasJustComeFree(t *testing.T) {
	h := oneNode(t, "cpu", "1")
	h.fill("a", 2)
	h.remove("a0")
	h.add("a", "newcomer", "cpu", "1")
	if h.passOne(0); !h.all["newcomer"].decision.Queued {
		t.Errorf("it got %+v", h.all["newcomer"].decision)
	}
	h.expectStarts("a1")
}

func TestTheOrderSurvivesARestart(t *testing.T) {
	h := oneNode(t, "cpu", "1")
	h.fill("a", 4)
	h.remove("a0")
	h.restart()
	slices.Reverse(h.woken)
	h.expectStarts("a1")
}

func TestRoomIsKeptForALargeRequestOnceItHasBeenPassed(t *testing.T) {
	for _, scarce := range []string{"room", "quota"} {
		t.Run(scarce, func(t *testing.T) {
			h := oneNode(t, "cpu", "4", "memory", "1Gi")
			if scarce == "quota" {
				h.addNode("east", "node", ready("cpu", "64", "memory", "1Gi"))
				h.limit("a", list("cpu", "4"), nil)
			}
			h.fill("a", 3)
			large := h.create("a", "large", "cpu", "4")
			for i := range maxPasses {
				h.create("a", fmt.Sprint("small", i), "cpu", "1")
				h.expectStarts(fmt.Sprint("small", i))
				h.remove(fmt.Sprint("small", i))
			}
			h.restart()
			late := h.create("a", "late", "cpu", "1")
			if h.expectStarts(); !large.Status.Overtaken || (scarce == "room") != (late.decision.Rejections["east"].Cause == RoomKept) {
				t.Errorf("overtaken is %t, and the late one got %+v", large.Status.Overtaken, late.decision)
			}
			h.create("a", "no-cpu", "memory", "1Gi")
			h.expectStarts("no-cpu")
			for _, name := range []string{"a0", "a1", "a2"} {
				h.settle()
				h.remove(name)
			}
			h.expectStarts("large")
		})
	}
}

func TestRoomIsKeptFromALowerPriorityAtOnce(t *testing.T) {
	h := oneNode(t, "cpu", "2")
	h.fill("a", 1)
	h.add("a", "large", "cpu", "2").priority = 1
	h.settle()
	h.create("b", "small", "cpu", "1")
	h.expectStarts()
	h.remove("large")
	h.expectStarts("small")
}

func TestOneTeamsQuotaCostsOthersNoProtection(t *testing.T) {
	h := oneNode(t, "cpu", "2", "memory", "1Gi")
	h.limit("crowd", nil, list("workspaces", "1"))
	for i := range 2 * (maxEarmarks + 1) {
		ws := h.add("crowd", fmt.Sprint("crowd", i), "memory", "1Mi")
		ws.Spec.Owner, ws.priority = fmt.Sprint("owner", i/2), 2
	}
	h.settle()
	h.fill("a", 1)
	h.add("a", "large", "cpu", "2").priority = 1
	h.settle()
	h.create("b", "small", "cpu", "1")
	h.expectStarts()
}

func TestAMoveCountsTheNextMembersDefaultSize(t *testing.T) {
	h := oneNode(t, "cpu", "8")
	h.addNode("west", "node", ready("cpu", "8"))
	h.cluster("east").Spec.Defaults.StorageSize = new(resource.MustParse("3Gi"))
	h.limit("a", list("storage", "5Gi"), nil)
	ws := h.add("a", "first", "cpu", "1")
	ws.Spec.Storage, ws.Spec.Placement.Cluster = &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace}, "east"
	h.settle()
	moveTo := func(size string) Decision {
		h.cluster("west").Spec.Defaults.StorageSize = new(resource.MustParse(size))
		d := demand("cpu", "1")
		d.Only, d.NewHome = "west", ws.Spec.Storage
		return h.Place(ws.asker(), d)
	}
	if got := moveTo("6Gi"); got.Rejections["west"].Cause != HomeOverQuota {
		t.Errorf("beyond the quota, got %+v", got)
	}
	if got := moveTo("5Gi"); got.Cluster != "west" || got.Storage != 5<<30 {
		t.Errorf("up to the quota, got %+v", got)
	}
}

func TestWhatCanNeverStartHoldsUpNobody(t *testing.T) {
	h := oneNode(t, "cpu", "4")
	h.limit("a", list("cpu", "5"), nil)
	h.limit("b", list("cpu", "2"), nil)
	h.add("a", "too-large-for-the-node", "cpu", "5").priority = 1
	h.add("b", "too-large-for-the-quota", "cpu", "3").priority = 1
	h.settle()
	h.create("a", "a0", "cpu", "2")
	h.create("b", "b0", "cpu", "2")
	h.expectStarts("a0", "b0")
}

func TestQuotaRefusals(t *testing.T) {
	home := func(size string) *berth.WorkspaceStorage {
		return &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace, Size: new(resource.MustParse(size))}
	}
	const allows = `WorkspaceQuota "limits" allows `
	for name, tc := range map[string]struct {
		total, perOwner []string
		owner           string
		want            string
	}{
		"an exact fit passes":      {total: []string{"cpu", "2", "workspaces", "2", "x.io/gpu", "2", "storage", "2Gi"}},
		"another owner has theirs": {perOwner: []string{"workspaces", "1"}, owner: "other"},
		"one thousandth short": {
			total: []string{"cpu", "1999m"},
			want:  allows + "the namespace 1999m cpu, which leaves no room for 1 more; it starts in its turn when others are paused or deleted",
		},
		"per owner": {perOwner: []string{"workspaces", "1"}, want: allows + "each owner 1 running workspaces; it starts in its turn when another is paused or deleted"},
		"storage": {
			total: []string{"storage", "1536Mi"},
			want:  allows + "the namespace 1536Mi storage, which leaves no room for 1Gi more; delete a workspace, or ask an admin to raise that",
		},
		"a limit of zero": {
			total: []string{"cpu", "1", "x.io/gpu", "0"},
			want:  allows + "the namespace 0 x.io/gpu, and it needs 1; pick a smaller size, or ask an admin to raise that",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := oneNode(t, "cpu", "8", "x.io/gpu", "8")
			h.add("a", "first", "cpu", "1", "x.io/gpu", "1").Spec.Storage = home("1Gi")
			h.settle()
			h.limit("a", list(tc.total...), list(tc.perOwner...))
			second := h.add("a", "second", "cpu", "1", "x.io/gpu", "1")
			second.Spec.Owner, second.Spec.Storage = tc.owner, home("1Gi")
			if h.settle(); second.decision.OverQuota != tc.want || second.holdsRoom() != (tc.want == "") || !h.all["first"].holdsRoom() {
				t.Errorf("got %+v, want %q", second.decision, tc.want)
			}
		})
	}
}

func TestAPausedWorkspaceKeepsItsStorageAndItsPodCountsUntilItIsGone(t *testing.T) {
	h := oneNode(t, "cpu", "8")
	h.cluster("east").Spec.Defaults.StorageSize = new(resource.MustParse("3Gi"))
	h.limit("a", list("workspaces", "1", "storage", "5Gi"), nil)
	first := h.add("a", "first", "cpu", "1")
	first.Spec.Storage = &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace}
	h.create("a", "second", "cpu", "1")
	h.runPods(first)
	h.setPaused("first", true)
	h.expectStarts("first")
	h.runPods(first)
	h.expectStarts("second")
	h.remove("second")

	third := h.add("a", "third", "cpu", "1")
	third.Spec.Storage = first.Spec.Storage
	if h.expectStarts(); third.decision.Rejections["east"].Cause != HomeOverQuota {
		t.Errorf("a home of the member's size got %+v", third.decision)
	}
	if over, within := h.Grow(first.asker(), 5<<30+1), h.Grow(first.asker(), 5<<30); over == "" || within != "" {
		t.Errorf("growing past the limit got %q, and up to it %q", over, within)
	}
	h.remove("first")
	h.expectStarts("third")
}

func (h *hub) wantedNames() []string {
	h.settle()
	return slices.DeleteFunc(h.names(), func(name string) bool { return !h.Wanted("id-" + name) })
}

func TestPreemption(t *testing.T) {
	type running struct {
		name, namespace, cpu string
		priority             berth.Priority
		idleFor              time.Duration
	}
	for name, tc := range map[string]struct {
		running []running
		quota   string
		want    []string
	}{
		"a busy one is never taken":  {running: []running{{"busy", "b", "4", 0, 0}}},
		"nor an equal priority":      {running: []running{{"equal", "b", "4", 5, time.Hour}}},
		"none if that is not enough": {running: []running{{"idle", "b", "1", 0, time.Hour}, {"busy", "b", "3", 0, 0}}},
		"the lowest priority":        {running: []running{{"lowest", "b", "2", -1, time.Minute}, {"low", "b", "2", 0, time.Hour}}, want: []string{"lowest"}},
		"the longest idle":           {running: []running{{"brief", "b", "2", 0, time.Minute}, {"long", "b", "2", 0, time.Hour}}, want: []string{"long"}},
		"no more than are needed":    {running: []running{{"tiny", "b", "1", -1, time.Hour}, {"big", "b", "3", 0, time.Hour}}, want: []string{"big"}},
		"as many as are needed":      {running: []running{{"x", "b", "1", 0, time.Hour}, {"y", "b", "1", 0, time.Hour}, {"busy", "b", "2", 0, 0}}, want: []string{"x", "y"}},
		"for quota, only the team's": {running: []running{{"own", "a", "1", 0, time.Minute}, {"others", "b", "1", 0, time.Hour}}, quota: "2", want: []string{"own"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := oneNode(t, "cpu", "4")
			if tc.quota != "" {
				h.limit("a", list("cpu", tc.quota), nil)
			}
			for _, r := range tc.running {
				ws := h.add(r.namespace, r.name, "cpu", r.cpu)
				ws.priority = r.priority
				h.settle()
				if h.runPods(ws); r.idleFor > 0 {
					h.SetIdle(ws.Status.ID, h.clock.Add(-r.idleFor))
				}
			}
			h.add("a", "urgent", "cpu", "2").priority = 5
			h.create("b", "bystander", "cpu", "3")
			h.started = nil
			if got := h.wantedNames(); !slices.Equal(got, tc.want) {
				t.Fatalf("wanted %q, want %q", got, tc.want)
			}
			for i, victim := range tc.want {
				if h.setPaused(victim, true); !slices.Equal(h.wantedNames(), tc.want[i+1:]) {
					t.Fatalf("while %s stops, %q are wanted", victim, h.wantedNames())
				}
			}
			for _, victim := range tc.want {
				h.runPods(h.all[victim])
			}
			if len(tc.want) > 0 {
				h.expectStarts("urgent")
			}
		})
	}
}

func TestOneThatIsUsedAgainIsNoLongerWanted(t *testing.T) {
	h := oneNode(t, "cpu", "1")
	h.fill("a", 1)
	h.SetIdle("id-a0", h.clock)
	h.add("a", "urgent", "cpu", "1").priority = 1
	before := h.wantedNames()
	if h.SetIdle("id-a0", time.Time{}); len(before) != 1 || len(h.wantedNames()) != 0 {
		t.Errorf("wanted %q, and then %q", before, h.wantedNames())
	}
}
