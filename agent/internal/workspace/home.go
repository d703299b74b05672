package workspace

import (
	"cmp"
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// guardHome takes away a StatefulSet's means to make a pod if err says that the home is not fit for one.
// It never stops a pod that has run: that may be the last way to the files.
func (p *pass) guardHome(ctx context.Context, err error) error {
	if homeObstacle(err) != nil && (p.Pod == nil || state.NeverRan(p.Pod)) {
		return cmp.Or(p.stop(ctx), err)
	}
	return err
}

func (p *pass) tendPausedHome(ctx context.Context) error {
	if err := p.home.Check(); err != nil {
		return err
	}
	return p.home.Strategy().Provision(ctx)
}

// misplaced reports whether the pod is yet to be scheduled, and was made for other peers than it has now.
func (p *pass) misplaced(want *appsv1.StatefulSet) bool {
	return p.Pod != nil && p.Pod.DeletionTimestamp == nil && p.Pod.Spec.NodeName == "" &&
		p.Pod.Annotations[render.AnnotationPeers] != want.Spec.Template.Annotations[render.AnnotationPeers]
}

// homeObstacle returns nil unless err is one of the home's expected stops.
func homeObstacle(err error) *state.ObstacleError {
	blocked, ok := errors.AsType[*home.BlockedError](err)
	switch {
	case !ok:
		return nil
	case blocked.Reason == berth.ReasonHomeLost:
		return obstacle(berth.WorkspaceError, blocked.Reason, blocked.Message)
	case blocked.Failed:
		return nextPodObstacle(berth.WorkspaceError, blocked.Reason, blocked.Message)
	default:
		return nextPodObstacle(berth.WorkspacePending, blocked.Reason, blocked.Message)
	}
}
