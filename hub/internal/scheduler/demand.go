// Package scheduler decides which workspace starts next, and on which member and node. It reads no
// clock and calls no API: the Ledger holds the members' accounts, the quotas and the line of those who
// wait, and each decision is a function of that and a Demand.
package scheduler

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Workspace is who asks for room.
type Workspace struct {
	Key       types.NamespacedName
	ID, Owner string
	Priority  berth.Priority
	// Storage is what its home counts for in quotas, in bytes.
	Storage int64
	// Since is when it began to wait, and Overtaken is what its status recorded of the line.
	Since     time.Time
	Overtaken bool
}

func (w *Workspace) home() amounts { return single(corev1.ResourceStorage, w.Storage) }

// Demand is what a workspace needs of a member. It must not change once the Ledger has it.
type Demand struct {
	Namespace *corev1.Namespace
	// Policy has the kind's defaults filled in.
	Policy berth.PlacementPolicy
	// KindClusters and SizeClusters are the admin's limits.
	KindClusters, SizeClusters *metav1.LabelSelector
	// Requests is what its pod takes on a node.
	Requests corev1.ResourceList
	// Size has the pod's node selector, affinity and tolerations.
	Size  berth.PodSpec
	Image string
	// Ties are the claims that can be mounted only on some members.
	Ties []Tie
	// Volumes, if set, says what the managed home and the claim templates need on a member.
	Volumes func(*berth.MemberCluster) []Volume
	// NewHome is the storage of a workspace that has yet to be given any, or that takes each member's default size.
	NewHome *berth.WorkspaceStorage
	// FilesOn lists the members that hold a copy of its home, and NameTakenOn those that hold another
	// workspace of the same name.
	FilesOn, NameTakenOn []string
	Bucket               Bucket

	// Stay, if set, asks for room on the member that the workspace is on, whatever rules that has for new ones.
	Stay *berth.MemberCluster
	// Only, if set, and Except limit the members of a move.
	Only   string
	Except []string
	// Paused asks only where the workspace would fit. It reserves nothing, and takes no turn.
	Paused bool

	// Class is the same for demands that are alike in all of the above, so that one answer serves them all.
	Class string
	// Shape, if set, is the same for demands that differ in nothing but their namespace.
	Shape string
}

// Bucket is the one that a workspace names, and where it is.
type Bucket struct {
	Name string
	On   []string
	// OnlyThere is true if other members cannot reach it.
	OnlyThere bool
}

// HomeSize returns the bytes that a home counts for on a member.
func HomeSize(storage *berth.WorkspaceStorage, defaults berth.MemberDefaults) int64 {
	if !storage.Persistent() {
		return 0
	}
	return valueOf(corev1.ResourceStorage, member.HomeClaimFor("", storage, defaults, "").Size)
}

// Tie is a claim, and where it is.
type Tie struct {
	Claim string
	// Members maps each member that has the claim to the nodes that can mount it, or to nil for all.
	Members map[string]*corev1.NodeSelector
}

// Requests returns what a workspace's pod takes on a node, by the rules of Kubernetes' scheduler.
func Requests(template *member.Template, storage *berth.WorkspaceStorage) corev1.ResourceList {
	pod := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: defaulted(template.Size.Resources)}}}}
	for i := range template.InitContainers {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Resources: defaulted(template.InitContainers[i].Resources)})
	}
	for i := range template.Sidecars {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Resources: defaulted(template.Sidecars[i].Resources)})
	}
	// One sidecar measures a claim, and another takes snapshots.
	sidecar := corev1.Container{Resources: corev1.ResourceRequirements{Requests: member.HomeSidecarRequests()}}
	if storage.OnClaim() {
		pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
	}
	if storage.Async() {
		pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
	}
	requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// defaulted does what the API server does to a pod: a limit without a request is also the request.
func defaulted(resources corev1.ResourceRequirements) corev1.ResourceRequirements {
	requests := corev1.ResourceList{}
	maps.Copy(requests, resources.Limits)
	maps.Copy(requests, resources.Requests)
	return corev1.ResourceRequirements{Requests: requests}
}
