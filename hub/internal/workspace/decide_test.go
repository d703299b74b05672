package workspace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/pkg/link"
)

// Invariant 4.
func TestTie(t *testing.T) {
	onHub := func(annotations map[string]string) *corev1.PersistentVolumeClaim {
		return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}
	}
	heldBy := func(members ...string) map[string]*corev1.NodeSelector {
		holders := map[string]*corev1.NodeSelector{}
		for _, name := range members {
			holders[name] = nil
		}
		return holders
	}
	assigned := map[string]string{berth.AnnotationClaimCluster: "east"}
	created := map[string]string{berth.AnnotationClaimCluster: "east", berth.AnnotationClaimCreated: "true"}
	for name, tc := range map[string]struct {
		claim claim
		where whereabouts
		want  string
	}{
		"a template is made anywhere":             {claim{onHub: onHub(nil)}, whereabouts{}, "template"},
		"a member's claim beats a template":       {claim{onHub: onHub(nil), holders: heldBy("west")}, whereabouts{}, "on west"},
		"an assigned template ties":               {claim{onHub: onHub(assigned)}, whereabouts{unheard: []string{"west"}}, "on east"},
		"not while a member is unheard":           {claim{onHub: onHub(nil)}, whereabouts{unheard: []string{"west"}}, "may exist on west"},
		"never twice":                             {claim{onHub: onHub(created)}, whereabouts{}, "will not put an empty one"},
		"a namesake elsewhere is not the claim":   {claim{onHub: onHub(created), holders: heldBy("west")}, whereabouts{}, "belongs on east"},
		"never one that was bound on the hub":     {claim{onHub: onHub(map[string]string{"pv.kubernetes.io/bind-completed": "yes"})}, whereabouts{}, "has been in use"},
		"data may be on several members":          {claim{holders: heldBy("east", "west")}, whereabouts{}, "on east, west"},
		"a home may not":                          {claim{isHome: true, holders: heldBy("east", "west")}, whereabouts{}, "the one with your files"},
		"unless a pin says which":                 {claim{isHome: true, holders: heldBy("east", "west")}, whereabouts{pin: "west"}, "on east, west"},
		"a home may also be on an unheard member": {claim{isHome: true, holders: heldBy("west")}, whereabouts{unheard: []string{"east"}}, "may also be on east"},
		"a placed workspace stays":                {claim{holders: heldBy("west")}, whereabouts{placedOn: "east"}, "but the workspace is on east"},
	} {
		t.Run(name, func(t *testing.T) {
			ties, templates, err := tie([]claim{tc.claim}, tc.where)
			switch {
			case err != nil && !strings.HasPrefix(tc.want, "on ") && strings.Contains(err.Error(), tc.want):
			case len(templates) == 1 && len(ties) == 0 && tc.want == "template":
			case len(ties) == 1 && tc.want == "on "+namesIn(ties[0].Members):
			default:
				t.Errorf("got ties %v, %d templates and error %v; want %q", ties, len(templates), err, tc.want)
			}
		})
	}
}

func TestChooseCopy(t *testing.T) {
	on := func(memberName string, epoch int64, facts link.WorkspaceFacts) delivery.Copy {
		report, err := link.WithBody(&link.Report{Key: link.Key{ID: "id"}, Epoch: epoch}, facts)
		if err != nil {
			t.Fatal(err)
		}
		return delivery.Copy{Member: memberName, Report: report}
	}
	own := link.WorkspaceFacts{Owner: "owner"}
	for name, tc := range map[string]struct {
		copies []delivery.Copy
		want   string
	}{
		"the only copy keeps its epoch": {[]delivery.Copy{on("east", 3, own)}, "east 3"},
		"the highest epoch wins":        {[]delivery.Copy{on("east", 3, own), on("west", 4, own)}, "west 4"},
		"a tie takes a new epoch":       {[]delivery.Copy{on("west", 3, own), on("east", 3, own)}, "east 4"},
		"another owner's":               {[]delivery.Copy{on("east", 1, link.WorkspaceFacts{Owner: "other"})}, ""},
		"one being deleted":             {[]delivery.Copy{on("east", 1, link.WorkspaceFacts{Owner: "owner", Deleting: true})}, ""},
		"a member that may not have it": {[]delivery.Copy{on("barred", 9, own)}, ""},
	} {
		var got string
		if chosen, epoch := chooseCopy(slices.Clone(tc.copies), "owner", func(name string) bool { return name != "barred" }); chosen != nil {
			got = fmt.Sprint(chosen.Member, " ", epoch)
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

// running returns the plan of a workspace whose status already says that it runs.
func running() *plan {
	p := &plan{
		workspace: &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Generation: 1}},
		id:        "id",
		placement: &berth.Placement{Cluster: "east", Epoch: 1, Role: berth.PlacementActive},
		cluster:   &berth.MemberCluster{},
		link:      delivery.Connected,
		orders:    map[string]*link.Item{"east": {}},
		reported:  &link.WorkspaceFacts{Status: member.AssignedWorkspaceStatus{State: berth.WorkspaceRunning, Reason: berth.ReasonRunning, StateMessage: "Running"}},
		current:   true,
	}
	p.workspace.Status = nextStatus(p, metav1.Unix(1, 0))
	return p
}

// Invariant 6.
func TestACopyThatWasLeftIsNeverAdopted(t *testing.T) {
	p := newPlan(&berth.Workspace{})
	p.id, p.placement, p.resolution = "id", &berth.Placement{Cluster: "west", Epoch: 2}, &kind.Resolution{}
	for epoch, want := range map[int64]bool{1: true, 3: false} {
		report := &link.Report{Key: link.Key{ID: "id"}, Epoch: epoch}
		if got := p.mayBeOlder(delivery.Copy{Member: "east", Report: report}); got != want {
			t.Errorf("at epoch %d: mayBeOlder = %t, want %t", epoch, got, want)
		}
	}
}

func TestAGrownKindShowsAPendingRestartWhileAnOrderIsOnItsWay(t *testing.T) {
	p := running()
	p.blocked, p.sameIntent, p.current = waitFor(berth.ReasonNoMemberFits, "No room"), true, false
	if status := nextStatus(p, metav1.Now()); status.State != berth.WorkspaceRunning || !status.PendingRestart {
		t.Errorf("it is %s, and pendingRestart is %t", status.State, status.PendingRestart)
	}
}

func TestStatusStandsUntilSomethingNewIsKnown(t *testing.T) {
	for name, change := range map[string]func(*plan){
		"the same report later":     func(*plan) {},
		"a hub that just started":   func(p *plan) { p.link, p.reported, p.current, p.orders = delivery.Awaited, nil, false, nil },
		"a report of another order": func(p *plan) { p.reported.Status.State, p.current = berth.WorkspacePaused, false },
		"a spec not yet taken up":   func(p *plan) { p.workspace.Generation, p.current = 2, false },
	} {
		p := running()
		change(p)
		if diff := cmp.Diff(p.workspace.Status, nextStatus(p, metav1.Unix(2, 0))); diff != "" {
			t.Errorf("%s changed status:\n%s", name, diff)
		}
	}
}

// Invariant 10.
func TestEveryWaitSaysWhy(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*plan)
		want   verdict
	}{
		"an order is overdue": {func(p *plan) { p.current, p.overdue = false, true },
			verdict{berth.WorkspacePending, berth.ReasonDelivering, "Waiting for the agent on east to take it up"}},
		"an order is refused": {func(p *plan) { p.current, p.failure = false, "no" },
			verdict{berth.WorkspaceError, berth.ReasonDeliveryFailed, "Its member east could not take it: no"}},
		"a removal is refused": {func(p *plan) { p.workspace.DeletionTimestamp, p.remaining, p.failure = new(metav1.Now()), "east", "no" },
			verdict{berth.WorkspaceTerminating, berth.ReasonDeleting, "Its member east could not remove it: no"}},
		"a removal is stuck on the member": {func(p *plan) {
			p.workspace.DeletionTimestamp, p.reported.Deleting = new(metav1.Now()), true
			p.reported.Status = member.AssignedWorkspaceStatus{State: berth.WorkspaceUnknown, Reason: berth.ReasonNodeLost, StateMessage: "the node is lost"}
		}, verdict{berth.WorkspaceTerminating, berth.ReasonNodeLost, "the node is lost"}},
		"a reason that no condition could hold": {func(p *plan) { p.reported.Status.Reason = "not one word" },
			verdict{berth.WorkspaceUnknown, berth.ReasonNotReady, "Running"}},
		"a kind that has outgrown the member": {func(p *plan) { p.blocked, p.sameIntent = waitFor(berth.ReasonNoMemberFits, "No room"), true },
			verdict{berth.WorkspaceRunning, berth.ReasonRunning, "Running, but its kind has grown. No room"}},
	} {
		p := running()
		tc.change(p)
		if got := judge(p); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

// Invariant 4.
func TestNewHomeWaitsForMembersThatMayHaveTheOld(t *testing.T) {
	ws := &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "thesis"},
		Spec:       berth.WorkspaceSpec{Storage: &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace}},
	}
	for name, tc := range map[string]struct {
		status berth.MemberClusterStatus
		waits  bool
	}{
		"never heard by this hub":   {berth.MemberClusterStatus{}, true},
		"known to hold no namesake": {berth.MemberClusterStatus{AgentVersion: "v1", OrphanCount: 1, Orphans: []berth.Orphan{{Namespace: "team", Name: "other"}}}, false},
		"known to hold one":         {berth.MemberClusterStatus{AgentVersion: "v1", OrphanCount: 1, Orphans: []berth.Orphan{{Namespace: "team", Name: "thesis"}}}, true},
		"with unlisted orphans":     {berth.MemberClusterStatus{AgentVersion: "v1", OrphanCount: 1}, true},
	} {
		if err := checkHomeIsNew(ws, &corev1.Namespace{}, []*berth.MemberCluster{{Status: tc.status}}); (err != nil) != tc.waits {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTroubleWithSnapshotsShowsInTheMessage(t *testing.T) {
	for want, files := range map[string]member.HomeCopyStatus{
		"Running": {},
		"Running. Its changes have gone unsaved for more than two intervals. no route": {Stale: true, Problem: "no route"},
		"Running. the store is full": {Stuck: true, Problem: "the store is full"},
	} {
		p := running()
		p.workspace.Spec.Storage, p.reported.Status.Copy = &berth.WorkspaceStorage{Type: berth.StorageAsync}, files
		if got := nextStatus(p, metav1.Unix(2, 0)).StateMessage; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
