package workspace

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/homecopy"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// dismissKeeper removes the keeper unless it is on the errand, which may be nil.
func (p *pass) dismissKeeper(ctx context.Context, errand *render.Errand) error {
	if p.keeper == nil || errand != nil && p.keeper.Annotations[render.AnnotationErrand] == errand.Name {
		return nil
	}
	return p.remove(ctx, kindPod, p.keeper)
}

// runKeeper keeps a keeper on the errand, and reports whether it has settled the files. It may do so
// only if they are at rest.
func (p *pass) runKeeper(ctx context.Context, storage *render.Storage, errand *render.Errand, atRest bool) (bool, error) {
	keeper := p.keeper
	switch {
	case keeper == nil:
		var err error
		p.keeper, err = ensure(ctx, p, kindPod, render.Keeper(p.Workspace, storage, errand), func(*corev1.Pod) {})
		return false, err
	case keeper.DeletionTimestamp != nil, keeper.Annotations[render.AnnotationErrand] != errand.Name:
		return false, p.dismissKeeper(ctx, errand)
	}
	report := p.hear(keeper, atRest)
	if atRest && report.Settled && report.Epoch == p.Copy.Epoch {
		return true, nil
	}
	if trouble := home.Trouble(keeper); trouble != "" {
		homecopy.Complain(&p.Copy, fmt.Sprintf("pod %q cannot work: %s; on the member, see: kubectl describe pod -n %s %[1]s", keeper.Name, trouble, keeper.Namespace))
	}
	if !homecopy.Ended(keeper) {
		return false, nil
	}
	// It was evicted or turned away. A node that does so at once gets the next one only after a pause.
	if age := time.Since(keeper.CreationTimestamp.Time); age >= 0 && age < retryRefusal {
		p.again = retryRefusal - age
		return false, nil
	}
	return false, p.remove(ctx, kindPod, keeper)
}

// tendPuller has an Incoming copy's node pull the images. Until it has, the copy does not say what it
// holds, so that the source keeps running.
func (p *pass) tendPuller(ctx context.Context) error {
	spec := &p.Workspace.Spec
	if spec.Copy == nil || spec.Copy.Role != berth.PlacementIncoming || spec.Paused {
		return removeOwn[corev1.Pod](ctx, p, kindPod, render.PullerName(p.Workspace))
	}
	node := spec.PreferredNode
	if p.carriesFiles() {
		if p.Pod == nil {
			return nil
		}
		node = p.Pod.Spec.NodeName
	}
	if node == "" {
		return nil
	}
	puller, err := ensure(ctx, p, kindPod, render.Puller(p.Workspace, node), func(*corev1.Pod) {})
	if isRefusal(err) {
		return nil // as by a quota; the images are then pulled at the start
	}
	if err != nil {
		return err
	}
	image, failure := homecopy.Pulling(puller)
	if image != "" {
		p.Copy.Holds = ""
		if p.Copy.Progress == "" {
			p.Copy.Progress = "pulling the workspace's images"
		}
	}
	if failure != "" {
		homecopy.Complain(&p.Copy, fmt.Sprintf("cannot pull image %q (%s); check its name and the pull Secrets", image, failure))
		p.Copy.Stuck = true
	}
	return nil
}

// removeHelpers returns nil once the keeper is gone, as it must be before the home is erased.
func (p *pass) removeHelpers(ctx context.Context) error {
	if err := removeOwn[corev1.Pod](ctx, p, kindPod, render.PullerName(p.Workspace)); err != nil || p.keeper == nil {
		return err
	}
	if err := p.remove(ctx, kindPod, p.keeper); err != nil {
		return err
	}
	return obstacle(berth.WorkspaceTerminating, berth.ReasonStopping, fmt.Sprintf("waiting for pod %q to stop", p.keeper.Name))
}
