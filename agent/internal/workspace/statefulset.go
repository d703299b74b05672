package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// run gives the workspace the StatefulSet that it should have, and then the pod.
func (p *pass) run(ctx context.Context, want *appsv1.StatefulSet) error {
	if err := p.checkNamesFree(ctx); err != nil {
		return err
	}
	// The stored spec is never compared with the rendered one: defaults and webhooks make them differ.
	current := p.Set != nil && p.Set.Generation == p.SetGeneration &&
		p.Set.Annotations[render.AnnotationSpecHash] == want.Annotations[render.AnnotationSpecHash]
	unused := p.Pod == nil || state.NeverRan(p.Pod)
	// A template is checked before it is stored, since from then on a pod can be made from it at any time.
	if !current || unused || p.Verdict.Replaces() {
		if err := p.checkReferences(ctx); err != nil {
			if found, ok := errors.AsType[*state.ObstacleError](err); ok && found.Reason == berth.ReasonRefusedByMember && unused {
				return cmp.Or(p.stop(ctx), err)
			}
			return err
		}
	}
	if err := p.guardHome(ctx, p.home.Strategy().Provision(ctx)); err != nil {
		return err
	}
	if !current {
		if err := p.writeSet(ctx, want); err != nil {
			return err
		}
	}
	if p.Verdict.Replaces() && state.Observed(p.Set) {
		return p.replacePod(ctx)
	}
	return nil
}

// checkNamesFree finds what holds the name of the pod or the StatefulSet, and is not or no longer of use.
func (p *pass) checkNamesFree(ctx context.Context) error {
	if p.Set != nil && p.Set.DeletionTimestamp != nil {
		return obstacle(berth.WorkspacePending, berth.ReasonStarting,
			fmt.Sprintf("StatefulSet %q is being deleted on the member; Berth makes it again once it is gone", p.Set.Name))
	}
	if p.Pod != nil {
		return nil
	}
	pod, err := find[corev1.Pod](ctx, p, p.client, kindPod, render.PodName(p.Workspace))
	if pod != nil && !render.BelongsTo(pod, p.Workspace) {
		return nameTaken(kindPod, pod.Name)
	}
	return err
}

func (p *pass) writeSet(ctx context.Context, want *appsv1.StatefulSet) error {
	seen, err := p.refusalsSeen(ctx)
	if err != nil {
		return err
	}
	set, err := ensure(ctx, p, kindStatefulSet, want, func(got *appsv1.StatefulSet) {
		spec := &got.Spec
		spec.Replicas, spec.Template, spec.UpdateStrategy = want.Spec.Replicas, want.Spec.Template, want.Spec.UpdateStrategy
		spec.Ordinals, spec.MinReadySeconds = nil, 0
		metav1.SetMetaDataAnnotation(&got.ObjectMeta, render.AnnotationSpecHash, want.Annotations[render.AnnotationSpecHash])
		markRefusals(got, seen)
	})
	if isRefusal(err) {
		// A mistake in a kind must not make an Error of every workspace that runs on the template before it.
		return nextPodObstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, refusalMessage(err))
	}
	if err != nil {
		return err
	}
	p.Set, p.SetGeneration = set, set.Generation
	return nil
}

// tendSet keeps the StatefulSet's metadata right, even while its spec has to wait.
func (p *pass) tendSet(ctx context.Context) (err error) {
	if p.Set == nil || p.Set.DeletionTimestamp != nil {
		return nil
	}
	var seen string
	if p.Pod != nil { // or the refusals before this pod would show again in the gap after it
		if seen, err = p.refusalsSeen(ctx); err != nil {
			return err
		}
	}
	if seen == "" && metav1.IsControlledBy(p.Set, p.Workspace) && labels.SelectorFromValidatedSet(render.Labels(p.Workspace)).Matches(labels.Set(p.Set.Labels)) {
		return nil // which spares copying and comparing the template
	}
	p.Set, err = update(ctx, p, kindStatefulSet, p.Set, func(set *appsv1.StatefulSet) { markRefusals(set, seen) })
	return err
}

// refusalsSeen returns the mark that makes history of the StatefulSet's refusals, if any needs it.
func (p *pass) refusalsSeen(ctx context.Context) (string, error) {
	if p.Set == nil {
		return "", nil
	}
	warnings, err := p.warningsAbout(ctx, p.Set.UID)
	if refusal := state.Refusal(p.Set, warnings); refusal != nil {
		return refusal.ResourceVersion, nil
	}
	return "", err
}

func markRefusals(set *appsv1.StatefulSet, seen string) {
	if seen != "" {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, state.AnnotationRefusalsSeen, seen)
	}
}

// stop leaves the workspace without a pod.
func (p *pass) stop(ctx context.Context) (err error) {
	if p.Set != nil && *p.Set.Spec.Replicas > 0 {
		p.Set, err = update(ctx, p, kindStatefulSet, p.Set, func(set *appsv1.StatefulSet) {
			set.Spec.Replicas = new(int32(0))
			delete(set.Annotations, render.AnnotationSpecHash)
		})
		if err != nil {
			return err
		}
		p.SetGeneration = p.Set.Generation
	}
	if p.Pod != nil && (p.Set == nil || !metav1.IsControlledBy(p.Pod, p.Set)) {
		return p.remove(ctx, kindPod, p.Pod) // no controller would
	}
	return nil
}

func (p *pass) restamp(ctx context.Context) error {
	if p.Verdict != state.Restamp {
		return nil
	}
	pod := p.Pod.DeepCopy()
	pod.Annotations[render.AnnotationIntent] = p.Workspace.Spec.Intent
	if err := p.client.Patch(ctx, pod, client.MergeFromWithOptions(p.Pod, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("annotating Pod %q: %w", pod.Name, err)
	}
	return nil
}

func (p *pass) replacePod(ctx context.Context) error {
	only := client.Preconditions{UID: &p.Pod.UID}
	if p.Verdict == state.ReplaceStuck {
		only.ResourceVersion = &p.Pod.ResourceVersion // it may have started since the cache saw it
	}
	if err := p.client.Delete(ctx, p.Pod, only); err != nil {
		return fmt.Errorf("deleting Pod %q: %w", p.Pod.Name, err)
	}
	log.FromContext(ctx).Info("Replacing the pod", "pod", client.ObjectKeyFromObject(p.Pod), "uid", p.Pod.UID, "stuck", p.Verdict == state.ReplaceStuck)
	return nil
}

// finalize removes the workspace's objects and then its home, and reports whether it has let the workspace go. The pod
// keeps its account and rights until it has stopped.
func (p *pass) finalize(ctx context.Context) (done bool, err error) {
	ws := p.Workspace
	if !controllerutil.ContainsFinalizer(ws, Finalizer) {
		return true, nil
	}
	if p.Set != nil {
		if err := p.remove(ctx, kindStatefulSet, p.Set); err != nil {
			return false, err
		}
	}
	if p.Pod != nil {
		return false, p.remove(ctx, kindPod, p.Pod)
	}
	if err := p.removeHelpers(ctx); err != nil {
		return false, err
	}
	err = cmp.Or(
		p.pruneBindings(ctx, nil),
		p.grants().Remove(ctx, ws.Name),
		removeOwn[corev1.Service](ctx, p, kindService, render.Name(ws)),
		removeOwn[corev1.Secret](ctx, p, kindSecret, render.MoverSecretPrefix+ws.Name),
		removeOwn[corev1.ServiceAccount](ctx, p, kindAccount, render.OwnAccountName(ws)))
	if strategy := p.home.Strategy(); err == nil && strategy.NeedsCleanUp() {
		err = strategy.CleanUp(ctx)
	}
	if err == nil {
		err = p.leaveStore(ctx)
	}
	if err == nil {
		err = client.IgnoreNotFound(p.editFinalizers(ctx, controllerutil.RemoveFinalizer))
	}
	return err == nil, err
}
