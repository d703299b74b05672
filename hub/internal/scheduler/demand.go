// Package scheduler chooses a member, and a node on it, for a workspace. Decisions are pure functions
// of a demand and the members' accounts; the Ledger keeps those accounts.
package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Demand is what a workspace needs of a member.
type Demand struct {
	Namespace *corev1.Namespace
	Policy    berth.PlacementPolicy
	// Requests is what its pod takes on a node.
	Requests corev1.ResourceList
	// Size has the pod's node selector, affinity and tolerations.
	Size berth.PodSpec
	// Ties are the claims that can be mounted only on some members.
	Ties []Tie
	// Volumes says, for each member, what the workspace's managed home and claim templates need there.
	Volumes map[string][]Volume
	// NameTakenOn lists the members that hold another workspace of the same name.
	NameTakenOn []string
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

// amounts are resources in whole units, and CPU in thousandths.
type amounts map[corev1.ResourceName]int64

// maxAmount is 8 PiB. Larger quantities are cut to it, so that sums do not overflow.
const maxAmount = 1 << 53

func amountsOf(list corev1.ResourceList) amounts {
	result := make(amounts, len(list))
	for name, quantity := range list {
		switch {
		case quantity.Sign() <= 0:
		case quantity.CmpInt64(maxAmount) > 0:
			result[name] = maxAmount
		case name == corev1.ResourceCPU:
			result[name] = min(maxAmount, quantity.MilliValue())
		default:
			result[name] = quantity.Value()
		}
	}
	return result
}

func (a amounts) add(other amounts, sign int64) {
	for name, amount := range other {
		if a[name] += sign * amount; a[name] == 0 {
			delete(a, name)
		}
	}
}

// covers reports whether there is at least as much of everything as in the other.
func (a amounts) covers(other amounts) bool {
	for name, amount := range other {
		if a[name] < amount {
			return false
		}
	}
	return true
}

func quantityOf(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case inBytes(name):
		return *resource.NewQuantity(amount, resource.BinarySI)
	default:
		return *resource.NewQuantity(amount, resource.DecimalSI)
	}
}

func inBytes(name corev1.ResourceName) bool {
	_, local := classOf(name)
	return local || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// String lists the amounts for a message, as in "2 cpu and 4Gi memory".
func (a amounts) String() string {
	parts := make([]string, 0, len(a))
	for _, name := range slices.Sorted(maps.Keys(a)) {
		switch class, local := classOf(name); {
		case local:
			parts = append(parts, fmt.Sprintf("%s of storage class %q", new(quantityOf(name, a[name])), class))
		case name == corev1.ResourcePods:
			parts = append(parts, "a place for a pod")
		default:
			parts = append(parts, fmt.Sprintf("%s %s", new(quantityOf(name, a[name])), name))
		}
	}
	return strings.Join(parts, " and ")
}
