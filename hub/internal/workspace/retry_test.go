package workspace

import (
	"testing"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

func TestPatienceWithAMemberThatDoesNotStartThePod(t *testing.T) {
	const never = time.Duration(0)
	for name, tc := range map[string]struct {
		change func(*plan)
		want   time.Duration
	}{
		"a first pod has the start timeout": {func(*plan) {}, defaultStartTimeout},
		"or its kind's":                     {func(p *plan) { p.resolution.Scheduling.StartTimeoutSeconds = 45 }, 45 * time.Second},
		"a pod that may have run is kept":   {func(p *plan) { p.workspace.Status.LastRunningTime = 1 }, never},
		"but not one that has no node": {func(p *plan) {
			p.workspace.Status.LastRunningTime, p.reported.Status.Pod.NodeName = 1, ""
		}, defaultStartTimeout},
		"a crash would happen anywhere": {func(p *plan) {
			p.reported.Status.Pod.Containers = []berth.ContainerDetails{{Restarts: 1}}
		}, never},
		"a clone takes as long as it needs": {func(p *plan) { p.reported.Status.Reason = berth.ReasonCloning }, never},
		"a refusal has less time":           {func(p *plan) { p.reported.Status.Reason = berth.ReasonRefusedByMember }, refusalPatience},
		"unless an earlier pod runs on": {func(p *plan) {
			p.reported.Status.Reason, p.reported.Status.Pod.UID = berth.ReasonRefusedByMember, "earlier"
		}, never},
	} {
		t.Run(name, func(t *testing.T) {
			p := running()
			p.workspace.Status.LastRunningTime, p.resolution = 0, &kind.Resolution{Scheduling: &berth.KindScheduling{}}
			p.reported.Status.Reason, p.reported.Status.Pod.NodeName = berth.ReasonImagePullFailed, "node"
			tc.change(p)
			if _, got := p.stuck(); got != tc.want {
				t.Errorf("patience = %s, want %s", got, tc.want)
			}
		})
	}
}
