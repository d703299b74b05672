package scheduler

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-project/berth/pkg/link"
)

// localPrefix, with a LocalStorage's class, names that class's room on a node as a resource. A
// workspace reserves it only until its claim is bound; from then on the member subtracts the volume.
const localPrefix = "local.berth.dev/"

// Volume is what one claim of a workspace needs on one member.
type Volume struct {
	Claim string
	// Size and Class describe a volume that is yet to be made. An empty Class is the cluster's default.
	Size  resource.Quantity
	Class string
	// Nodes limits where a volume that exists can be mounted.
	Nodes *corev1.NodeSelector
	// Missing is true for a claim that must exist, and does not.
	Missing bool
}

func classOf(name corev1.ResourceName) (class string, local bool) {
	return strings.CutPrefix(string(name), localPrefix)
}

func (a *account) setDisks(node string, facts link.NodeStorageFacts) {
	a.disks[node] = amounts{}
	for class, free := range facts.Free {
		a.disks[node][corev1.ResourceName(localPrefix+class)] = min(max(free, 0), maxAmount)
	}
}

// requests adds the new volumes of the member's local classes to the pod's requests. The room in any
// other class is its provisioner's business.
func (a *account) requests(demand *Demand, member string) corev1.ResourceList {
	requests := maps.Clone(demand.Requests)
	for _, volume := range demand.Volumes[member] {
		if class := a.localClass(volume.Class); class != "" && volume.Size.Sign() > 0 {
			name := corev1.ResourceName(localPrefix + class)
			sum := requests[name]
			sum.Add(volume.Size)
			requests[name] = sum
		}
	}
	return requests
}

// localClass returns the class, or the default one for "", if a LocalStorage provides it.
func (a *account) localClass(wanted string) (found string) {
	for _, class := range a.classes {
		if class.Name == wanted || (wanted == "" && class.IsDefault) {
			found = max(found, class.Name)
		}
	}
	return found
}
