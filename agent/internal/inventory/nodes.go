// Package inventory reports the facts about a member that the hub's scheduler decides on.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/uplink"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// indexOthersByNode finds the pods, other than workspaces, that take room on a node.
const indexOthersByNode = "inventory.othersByNode"

// reportedImages is how many of a node's images the hub hears of. The kubelet lists the largest first,
// and only a large one is worth a detour.
const reportedImages = 16

// Nodes reports each node's size, and how much of it pods other than workspaces take.
type Nodes struct{ Cache cache.Cache }

var _ uplink.Source = Nodes{}

// CacheOptions strips pods and nodes to what the agent reads, since it caches all of a cluster's.
func CacheOptions() map[client.Object]cache.ByObject {
	strip := new(stripper).strip
	return map[client.Object]cache.ByObject{
		&corev1.Pod{}:  {Transform: strip},
		&corev1.Node{}: {Transform: strip},
	}
}

type stripper struct{ operator.SharedResources }

func (s *stripper) strip(object any) (any, error) {
	switch typed := object.(type) {
	case *corev1.Node:
		typed.ManagedFields, typed.Annotations = nil, nil
		typed.Status.Images = slices.Clone(typed.Status.Images[:min(len(typed.Status.Images), reportedImages)])
	case *corev1.Pod:
		typed.ManagedFields = nil
		if !isWorkspace(typed) {
			return summarize(typed), nil
		}
		s.ShareIn(&typed.Spec)
	}
	return object, nil
}

func isWorkspace(pod *corev1.Pod) bool { return pod.Labels[berth.LabelWorkspaceID] != "" }

// summarize returns a pod with nothing but the same place, phase and total requests.
func summarize(pod *corev1.Pod) *corev1.Pod {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, Overhead: requests},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase},
	}
}

// takesRoom is true for a pod that is not a workspace, is on a node, and has not ended.
func takesRoom(pod *corev1.Pod) bool {
	return !isWorkspace(pod) && pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Watch implements [uplink.Source].
func (n Nodes) Watch(ctx context.Context, changed func(link.Key)) error {
	err := n.Cache.IndexField(ctx, &corev1.Pod{}, indexOthersByNode, func(object client.Object) []string {
		if pod, ok := object.(*corev1.Pod); ok && takesRoom(pod) {
			return []string{pod.Spec.NodeName}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("indexing pods by node: %w", err)
	}
	return errors.Join(
		uplink.Watch(ctx, n.Cache, &corev1.Node{}, func(node *corev1.Node) { changed(link.Key{Kind: link.KindNode, Name: node.Name}) }),
		uplink.Watch(ctx, n.Cache, &corev1.Pod{}, func(pod *corev1.Pod) {
			if takesRoom(pod) {
				changed(link.Key{Kind: link.KindNode, Name: pod.Spec.NodeName})
			}
		}),
	)
}

// Report implements [uplink.Source].
func (n Nodes) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	var node corev1.Node
	if err := n.Cache.Get(ctx, client.ObjectKey{Name: key.Name}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var others corev1.PodList
	if err := n.Cache.List(ctx, &others, client.MatchingFields{indexOthersByNode: key.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	return link.WithBody(&link.Report{Key: key}, describe(&node, others.Items))
}

func describe(node *corev1.Node, others []corev1.Pod) link.NodeFacts {
	taken := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(others)), resource.DecimalSI)}
	for i := range others {
		for name, amount := range resourcehelper.PodRequests(&others[i], resourcehelper.PodResourcesOptions{}) {
			sum := taken[name]
			sum.Add(amount)
			sum.Format = resource.DecimalSI // else the pods' order would choose the spelling
			taken[name] = sum
		}
	}
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	var images []link.ImageHash
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			images = append(images, link.HashImage(name))
		}
	}
	slices.Sort(images)
	return link.NodeFacts{
		Usable:      ready && !node.Spec.Unschedulable,
		Labels:      node.Labels,
		Taints:      node.Spec.Taints,
		Allocatable: node.Status.Allocatable,
		Others:      taken,
		Images:      slices.Compact(images),
	}
}
