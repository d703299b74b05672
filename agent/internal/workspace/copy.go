package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/homecopy"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// carriesFiles reports whether movers work on the workspace's home.
func (p *pass) carriesFiles() bool {
	return p.Workspace.Spec.Copy != nil && p.Workspace.Spec.Storage.Persistent()
}

// recallCopy starts the copy's status from the last one.
func (p *pass) recallCopy() {
	p.Copy = homecopy.Carry(&p.Facts)
	switch storage := p.Workspace.Spec.Storage; {
	case storage.OnClaim() && !p.home.Bound():
		if p.Copy.InPlace = false; !p.Copy.Settled {
			p.Copy.Holds = ""
		}
	case storage.Async() && !storage.OnClaim() && (p.Pod == nil || state.NeverRan(p.Pod) || homecopy.Ended(p.Pod)):
		p.Copy.InPlace = false // the files went with their pod
	}
}

// tendRunningCopy does what the files need while the workspace is to have a pod.
func (p *pass) tendRunningCopy(ctx context.Context, storage *render.Storage) error {
	ws := p.Workspace
	errand := homecopy.Beside(&p.Facts)
	if err := cmp.Or(p.tendAccess(ctx), p.dismissKeeper(ctx, errand)); err != nil {
		return err
	}
	switch {
	case !p.carriesFiles():
		p.Copy.InPlace = ws.Spec.Copy != nil
	case errand != nil:
		homecopy.CheckPod(&p.Copy, ws, p.Pod)
		if p.Copy.Stuck {
			return nil
		}
		if _, err := p.runKeeper(ctx, storage, errand, false); err != nil {
			return p.complain(err)
		}
	case p.Pod != nil:
		p.hear(p.Pod, false)
		homecopy.CheckPod(&p.Copy, ws, p.Pod)
	}
	return cmp.Or(p.tendPuller(ctx), p.awaitKeeper(), p.replaceStrandedClaim(ctx))
}

// complain makes a keeper's failure the copy's problem, and none of the workspace's, which runs on.
func (p *pass) complain(err error) error {
	known, ok := errors.AsType[*state.ObstacleError](err)
	if !ok && !isRefusal(err) {
		return err
	}
	if !ok {
		known = obstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, refusalMessage(err))
	}
	homecopy.Complain(&p.Copy, known.Message)
	p.Copy.Stuck = true
	return nil
}

// awaitKeeper keeps a new pod from changing files that a keeper takes to be at rest.
func (p *pass) awaitKeeper() error {
	if p.Pod != nil || p.keeper == nil || homecopy.Ended(p.keeper) {
		return nil
	}
	return obstacle(berth.WorkspacePending, berth.ReasonStarting, fmt.Sprintf("waiting for pod %q to let go of the home", p.keeper.Name))
}

func (p *pass) replaceStrandedClaim(ctx context.Context) error {
	if !p.carriesFiles() || !p.Workspace.Spec.Storage.Async() || p.Pod != nil && !state.NeverRan(p.Pod) {
		return nil
	}
	stranded, err := p.home.Stranded(ctx, homecopy.Saved(&p.Facts))
	if !stranded {
		return err
	}
	p.Copy.Holds, p.Copy.InPlace = "", false
	return cmp.Or(p.dismissKeeper(ctx, nil), p.home.Replace(ctx))
}

// tendStoppedCopy settles the files of a workspace that is to have no pod. Nothing is made in a
// namespace that could not be prepared.
func (p *pass) tendStoppedCopy(ctx context.Context, unprepared error) error {
	spec := &p.Workspace.Spec
	if unprepared == nil {
		if err := p.tendAccess(ctx); err != nil {
			return err
		}
	}
	var err error
	switch {
	case spec.Copy == nil:
		err = cmp.Or(p.dismissKeeper(ctx, nil), p.tendPausedHome(ctx))
	case p.Copy.Settled:
		err = cmp.Or(p.dismissKeeper(ctx, nil), p.tendSettledHome(ctx))
	default:
		err = p.settle(ctx, unprepared)
	}
	if unprepared != nil {
		return err
	}
	return cmp.Or(err, p.tendPuller(ctx))
}

// tendSettledHome keeps a paused home's claim as specified, but makes none.
func (p *pass) tendSettledHome(ctx context.Context) error {
	if homecopy.Retired(p.Workspace.Spec.Copy.Role) || !p.home.Recorded() {
		return nil
	}
	stranded, err := p.home.Stranded(ctx, true)
	if err != nil {
		return err
	}
	p.Copy.InPlace = p.Copy.InPlace && !stranded
	return p.tendPausedHome(ctx)
}

func (p *pass) settle(ctx context.Context, unprepared error) (err error) {
	spec, held := &p.Workspace.Spec, p.Held()
	// Read after the StatefulSet is known to be held, and past the cache, this is the last pod there can be.
	if p.Pod, err = findOwn[corev1.Pod](ctx, p, p.live, kindPod, render.PodName(p.Workspace)); err != nil {
		return err
	}
	quiet := held && (p.Pod == nil || homecopy.Ended(p.Pod))
	if !p.carriesFiles() {
		p.Copy.InPlace = spec.Copy.Role == berth.PlacementActive
		p.markSettled(quiet)
		return nil
	}
	if p.Pod != nil && spec.Storage.Async() {
		report := p.hear(p.Pod, false)
		if p.markSettled(held && homecopy.Finished(&p.Facts, &report, time.Now())); p.Copy.Settled {
			return nil
		}
	}
	if quiet {
		return p.settleAtRest(ctx, unprepared)
	}
	if errand := homecopy.Beside(&p.Facts); errand != nil && unprepared == nil && !homecopy.Retired(spec.Copy.Role) {
		storage, err := p.plan(ctx)
		if err == nil {
			_, err = p.runKeeper(ctx, &storage, errand, false)
		}
		return err
	}
	return nil
}

func (p *pass) settleAtRest(ctx context.Context, unprepared error) error {
	spec := &p.Workspace.Spec
	blank, err := p.home.Blank(ctx)
	if err != nil {
		return err
	}
	if nothing, err := p.nothingToSave(ctx, blank); nothing || err != nil {
		p.markSettled(nothing)
		return cmp.Or(err, p.dismissKeeper(ctx, nil))
	}
	if unprepared != nil {
		return unprepared
	}
	if user := p.home.LastUser(); user != nil && spec.Copy.LeavingFor != 0 && !homecopy.CheckUser(&p.Copy, p.Workspace, *user) {
		return p.dismissKeeper(ctx, nil)
	}
	// A source whose claim never got a volume may be leaving for that very reason.
	onClaim := spec.Storage.OnClaim() && (!blank || spec.Copy.LeavingFor == 0)
	if onClaim && !homecopy.Retired(spec.Copy.Role) {
		if err := p.replaceStrandedClaim(ctx); err != nil {
			return err
		}
		if err := p.tendPausedHome(ctx); err != nil {
			return cmp.Or(p.dismissKeeper(ctx, nil), err)
		}
	}
	storage, err := p.plan(ctx)
	if err != nil {
		return err
	}
	if !onClaim {
		storage.Claim, storage.Peers, storage.Unbound = "", nil, false
	}
	errand := homecopy.After(&p.Facts, onClaim)
	// The volume still has the marker that the pod started on, so the keeper need not check for it.
	errand.Restore = errand.Restore && (blank || !p.Copy.InPlace)
	done, err := p.runKeeper(ctx, &storage, errand, true)
	p.markSettled(done)
	return err
}

// nothingToSave reports whether a stopped copy is settled as it is.
func (p *pass) nothingToSave(ctx context.Context, blank bool) (bool, error) {
	spec := &p.Workspace.Spec
	if homecopy.Retired(spec.Copy.Role) {
		if blank {
			return true, nil
		}
		return p.home.Stranded(ctx, false)
	}
	// One that was made paused has neither files of its own nor any to receive.
	return blank && spec.Storage.Async() && spec.Storage.CopyFrom == "" && spec.Copy.Epoch == 1 && spec.Copy.LeavingFor == 0 &&
		spec.Copy.Role == berth.PlacementActive && p.Copy.Holds == "" && !p.Copy.InPlace, nil
}

func (p *pass) markSettled(settled bool) {
	if !settled || p.Workspace.Spec.Copy.Role == berth.PlacementIncoming {
		return
	}
	files := &p.Copy
	files.Settled, files.Witness = true, homecopy.Witness(&p.Facts)
	files.Progress, files.Problem, files.Stuck, files.Stale = "", "", false, false
	if p.keeper != nil {
		p.again = retryRace // it goes only once its result is in the status
	}
}

// hear follows the pod's mover, and adds what it has told to the status.
func (p *pass) hear(pod *corev1.Pod, finish bool) homecopy.Report {
	var heard homecopy.Report
	if !homecopy.Ended(pod) {
		heard = p.follow(pod, finish)
	}
	report := homecopy.Latest(pod, &heard)
	homecopy.Absorb(&p.Copy, &report, p.Stopped() || p.Workspace.Spec.Copy.LeavingFor != 0)
	return report
}
