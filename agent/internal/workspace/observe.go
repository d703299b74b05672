package workspace

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// pointer is the pointer type of a Kubernetes object T.
type pointer[T any] interface {
	*T
	client.Object
}

// find reads an object of the workspace's namespace. It returns nil if there is none.
func find[T any, P pointer[T]](ctx context.Context, p *pass, from client.Reader, kind, name string) (P, error) {
	var none P
	object := P(new(T))
	if err := from.Get(ctx, client.ObjectKey{Namespace: p.Workspace.Spec.Namespace, Name: name}, object); err != nil {
		if apierrors.IsNotFound(err) {
			return none, nil
		}
		return none, fmt.Errorf("reading %s %q: %w", kind, name, err)
	}
	return object, nil
}

// findOwn is like [find], but also returns nil for an object that is not the workspace's.
func findOwn[T any, P pointer[T]](ctx context.Context, p *pass, from client.Reader, kind, name string) (P, error) {
	object, err := find[T, P](ctx, p, from, kind, name)
	if object != nil && !render.BelongsTo(object, p.Workspace) {
		object = nil
	}
	return object, err
}

// observe finds the workspace's StatefulSet and pods.
func (p *pass) observe(ctx context.Context) (err error) {
	ws := p.Workspace
	if p.Set, err = findOwn[appsv1.StatefulSet](ctx, p, p.client, kindStatefulSet, render.Name(ws)); err != nil {
		return err
	}
	// Until there is a status, the agent has done no more than create the StatefulSet.
	if p.SetGeneration == 0 && p.Set != nil && metav1.IsControlledBy(p.Set, ws) {
		p.SetGeneration = 1
	}
	if p.Pod, err = findOwn[corev1.Pod](ctx, p, p.client, kindPod, render.PodName(ws)); err != nil {
		return err
	}
	if p.keeper, err = findOwn[corev1.Pod](ctx, p, p.client, kindPod, render.KeeperName(ws)); err != nil {
		return err
	}
	// Others act on the news that a pod is gone, so it does not rest on a cache that may be behind.
	if p.Pod == nil && (ws.DeletionTimestamp != nil || p.Stopped() && ws.Status.State != berth.WorkspacePaused) {
		if p.Pod, err = findOwn[corev1.Pod](ctx, p, p.live, kindPod, render.PodName(ws)); err != nil {
			return err
		}
	}
	// A StatefulSet that has lost its label is not in the cache.
	if p.Set == nil && p.Pod != nil {
		p.Set, err = findOwn[appsv1.StatefulSet](ctx, p, p.live, kindStatefulSet, render.Name(ws))
	}
	return err
}

// observeSurroundings adds the facts that only the status needs.
func (p *pass) observeSurroundings(ctx context.Context) (err error) {
	switch {
	case p.Pod != nil && p.Pod.Spec.NodeName != "":
		var node corev1.Node
		err = p.client.Get(ctx, client.ObjectKey{Name: p.Pod.Spec.NodeName}, &node, client.UnsafeDisableDeepCopy)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading Node %q: %w", p.Pod.Spec.NodeName, err)
		}
		p.NodeLost = err != nil || isDown(&node)
		p.Warnings, err = p.warningsAbout(ctx, p.Pod.UID)
	case p.Pod == nil && p.Set != nil:
		p.Warnings, err = p.warningsAbout(ctx, p.Set.UID)
	}
	return err
}

func (p *pass) warningsAbout(ctx context.Context, uid types.UID) ([]corev1.Event, error) {
	var events corev1.EventList
	if err := p.client.List(ctx, &events, client.InNamespace(p.Workspace.Spec.Namespace), client.MatchingFields{indexInvolved: string(uid)}); err != nil {
		return nil, fmt.Errorf("listing Events: %w", err)
	}
	return events.Items, nil
}
