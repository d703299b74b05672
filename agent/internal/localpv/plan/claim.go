package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

const (
	// AnnotationGroup names a claim's group. Claims of one group, namespace and class go to different nodes.
	AnnotationGroup = "berth.dev/volume-group"
	// AnnotationSpread is Soft, the default, or Strict, which waits rather than share a node.
	AnnotationSpread = "berth.dev/volume-spread"

	spreadSoft   = "Soft"
	spreadStrict = "Strict"

	mebibyte        = 1 << 20
	minEnforcedSize = 16 * mebibyte
	maxSize         = 1 << 50
)

// Check says why no local volume can ever serve a claim.
func Check(claim *corev1.PersistentVolumeClaim) Refusal {
	spec := &claim.Spec
	shared := slices.IndexFunc(spec.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool {
		return mode != corev1.ReadWriteOnce && mode != corev1.ReadWriteOncePod
	})
	switch spread := cmp.Or(claim.Annotations[AnnotationSpread], spreadSoft); {
	case spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem:
		return refuse(ReasonUnsupported, "local volumes are directories, not block devices; use volumeMode Filesystem")
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return refuse(ReasonUnsupported, "local volumes start empty, and cannot be filled from a data source; use a claim without one")
	case shared >= 0:
		return refuse(ReasonUnsupported, "a local volume is on one node, so it cannot be %s; use ReadWriteOnce or ReadWriteOncePod", spec.AccessModes[shared])
	case spec.Selector != nil:
		return refuse(ReasonUnsupported, "a claim with a selector gets only a volume that exists; make one that matches, or use a claim without a selector")
	case spec.VolumeAttributesClassName != nil && *spec.VolumeAttributesClassName != "":
		return refuse(ReasonUnsupported, "local volumes have no attributes; use a claim without volumeAttributesClassName")
	case spread != spreadSoft && spread != spreadStrict:
		return refuse(ReasonUnsupported, "the annotation %s must be %s or %s, not %.40q", AnnotationSpread, spreadSoft, spreadStrict, spread)
	}
	return Refusal{}
}

// Size returns the bytes to reserve for a claim. A file system needs whole blocks and room for its
// journal. A size beyond any disk stays beyond it, without overflowing.
func Size(claim *corev1.PersistentVolumeClaim, enforced bool) int64 {
	request := claim.Spec.Resources.Requests.Storage()
	if request.CmpInt64(maxSize) > 0 {
		return maxSize << 10
	}
	if enforced {
		return max(minEnforcedSize, (request.Value()+mebibyte-1)/mebibyte*mebibyte)
	}
	return request.Value()
}

// Request is a claim that needs a new volume.
type Request struct {
	Storage *member.AssignedLocalStorage
	Claim   *corev1.PersistentVolumeClaim
	// Peers counts, by node, the volumes of the other claims of its group.
	Peers map[string]int
}

// Place returns the path for the volume on a node. A soft group is no reason to refuse.
func (r Request) Place(site Site) (string, Refusal) {
	if r.Peers[site.Node.Name] > 0 && r.Claim.Annotations[AnnotationSpread] == spreadStrict {
		return "", r.Crowded(site.Node.Name)
	}
	return site.Place(r.Storage, Size(r.Claim, r.Storage.Spec.EnforceSize))
}

// Crowded is the refusal of a node that has a volume of the claim's group.
func (r Request) Crowded(node string) Refusal {
	return refuse(ReasonGroupConflict, "node %q already has a volume of group %.63q, so the claim needs another node", node, r.Claim.Annotations[AnnotationGroup])
}

// Rank returns the sites that could take the volume, best first: fewest of its group, then most room.
func (r Request) Rank(sites []Site) []Site {
	room := map[string]int64{}
	sites = slices.DeleteFunc(slices.Clone(sites), func(site Site) bool {
		room[site.Node.Name], _ = site.Room(r.Storage.Name)
		_, refusal := r.Place(site)
		return refusal != Refusal{}
	})
	slices.SortFunc(sites, func(x, y Site) int {
		a, b := x.Node.Name, y.Node.Name
		return cmp.Or(cmp.Compare(r.Peers[a], r.Peers[b]), cmp.Compare(room[b], room[a]), cmp.Compare(a, b))
	})
	return sites
}

// Consumer is a pod that waits for a claim.
type Consumer struct {
	Pod *corev1.Pod
	// Volumes and Nodes are where its other claims are bound, or are being provisioned.
	Volumes []*corev1.PersistentVolume
	Nodes   []string
}

// Fits reports whether the pod can surely run on a node beside the pods that are there. With rules
// that only the scheduler can judge, it is never sure.
func (c Consumer) Fits(node *corev1.Node, running []corev1.Pod) bool {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(c.Pod).Match(node); !matches || needsScheduler(&c.Pod.Spec) ||
		node.Spec.Unschedulable || !tolerates(c.Pod.Spec.Tolerations, node.Spec.Taints) ||
		slices.ContainsFunc(c.Nodes, func(name string) bool { return name != node.Name }) ||
		slices.ContainsFunc(c.Volumes, func(pv *corev1.PersistentVolume) bool { return volume.CheckNodeAffinity(pv, node.Labels) != nil }) {
		return false
	}
	for name, need := range resourcehelper.PodRequests(c.Pod, resourcehelper.PodResourcesOptions{}) {
		for i := range running {
			need.Add(resourcehelper.PodRequests(&running[i], resourcehelper.PodResourcesOptions{})[name])
		}
		if need.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return int64(len(running)) < node.Status.Allocatable.Pods().Value()
}

func needsScheduler(spec *corev1.PodSpec) bool {
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 ||
		a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0) {
		return true
	}
	return spec.NodeName != "" || len(spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(spec.TopologySpreadConstraints, func(t corev1.TopologySpreadConstraint) bool { return t.WhenUnsatisfiable == corev1.DoNotSchedule }) ||
		slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 })
		})
}
