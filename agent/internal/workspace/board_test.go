package workspace_test

import (
	"testing"

	"github.com/berth-project/berth/agent/internal/assignment"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// reports returns what the present agent would tell the hub of the workspace's state, once its link may start.
func (s *subject) reports() func() berth.WorkspaceState {
	source := assignment.Workspaces{Cluster: bed.agent, Namespace: agentNamespace, Board: bed.board}
	key := link.Key{Kind: link.KindWorkspace, Namespace: s.ws.Spec.Namespace, Name: s.ws.Spec.Name, ID: s.ws.Name}
	bed.agent.GetCache().WaitForCacheSync(s.t.Context())
	s.must(source.Watch(s.t.Context(), func(link.Key) {}))
	return func() berth.WorkspaceState {
		report, err := source.Report(s.t.Context(), key)
		if s.must(err); report == nil {
			return ""
		}
		facts, err := link.Decode[link.WorkspaceFacts](key, report.Body)
		s.must(err)
		return facts.Status.State
	}
}

func TestRunningIsReportedBeforeItIsStoredAndNeverGoesBack(t *testing.T) {
	s := newSubject(t)
	bed.failStatus.Store(true)
	defer bed.failStatus.Store(false)
	reported := s.assign().reports()
	s.eventually("Running reported", func() bool { return reported() == berth.WorkspaceRunning })

	s.whileAgentIsAway(func() {})
	reported = s.reports()
	if got := reported(); got != berth.WorkspaceRunning || read(s, s.ws).Status.State != "" {
		t.Errorf("a new agent first reports %q, with %q stored; want Running, with nothing stored", got, s.ws.Status.State)
	}

	bed.failStatus.Store(false)
	s.running()
	s.change(pause)
	s.eventually("Paused reported", func() bool { return reported() == berth.WorkspacePaused })
}
