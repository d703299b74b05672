package scheduler

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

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

// membersByName has the members that report each StorageClass, or each closed namespace.
type membersByName map[string]sets.Set[string]

func (h membersByName) set(name, member string, held bool) {
	switch {
	case held && h[name] == nil:
		h[name] = sets.New(member)
	case held:
		h[name].Insert(member)
	case h[name].Delete(member).Len() == 0:
		delete(h, name)
	}
}

// onlyElsewhere is false for a class that no member has, since static volumes may bear its name all the same.
func (h membersByName) onlyElsewhere(class, member string) bool {
	return h[class].Len() > 0 && !h[class].Has(member)
}

func classOf(name corev1.ResourceName) (class string, local bool) {
	return strings.CutPrefix(string(name), localPrefix)
}

func disksOf(facts link.NodeStorageFacts) (disks amounts) {
	for class, free := range facts.Free {
		disks = disks.plus(single(corev1.ResourceName(localPrefix+class), min(max(free, 0), maxAmount)))
	}
	return disks
}

// withVolumes adds the new volumes of the member's local classes to a pod's requests. The room in any
// other class is its provisioner's business.
func (a *account) withVolumes(requests amounts, volumes []Volume) amounts {
	for _, volume := range volumes {
		if class := a.localClass(volume.Class); class != "" {
			name := corev1.ResourceName(localPrefix + class)
			requests = requests.plus(single(name, valueOf(name, volume.Size)))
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
