// Package plan holds the decisions about local volumes, as pure functions.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// Site is a node with the reports and the volumes of every storage on it.
type Site struct {
	Node    *corev1.Node
	Reports []member.LocalNode
	Volumes []member.LocalVolume
}

// Refusal says why a claim cannot be served. The zero Refusal means that it can.
type Refusal struct{ Reason, Message string }

// The reasons of Events on claims.
const (
	ReasonUnsupported   = "UnsupportedClaim"
	ReasonNoRoom        = "NoRoom"
	ReasonNodeUnusable  = "NodeUnusable"
	ReasonGroupConflict = "GroupConflict"
	ReasonVolumeFailed  = "VolumeFailed"
	ReasonDeleting      = "StorageDeleting"
)

func refuse(reason, format string, args ...any) Refusal {
	return Refusal{reason, fmt.Sprintf(format, args...)}
}

// Bytes returns a size in the units that people use for disks.
func Bytes(size int64) *resource.Quantity { return resource.NewQuantity(size, resource.BinarySI) }

// Ready reports whether a node is up.
func Ready(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Selects reports whether a storage is meant for a node. Taints that show a node's condition come and
// go, and do not count.
func Selects(storage *member.AssignedLocalStorage, node *corev1.Node) bool {
	lasting := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	return node.Labels[corev1.LabelOSStable] == "linux" &&
		labels.SelectorFromSet(storage.Spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
		tolerates(storage.Spec.Tolerations, lasting)
}

func tolerates(tolerations []corev1.Toleration, taints []corev1.Taint) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), taints, tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	return !repelled
}

// Paths returns what a storage's daemon has reported here.
func (s Site) Paths(storage string) []member.LocalPathStatus {
	for i := range s.Reports {
		if s.Reports[i].Spec.Storage == storage {
			return s.Reports[i].Status.Paths
		}
	}
	return nil
}

// free is the room on a path that no volume, of any storage, has reserved.
func (s Site) free(path member.LocalPathStatus) int64 {
	if path.Problem != "" {
		return 0
	}
	// A path that is in trouble may be on this file system too. One that nobody reports any more
	// holds retained volumes, whose files the capacity already leaves out.
	shared := map[string]bool{}
	for i := range s.Reports {
		for _, other := range s.Reports[i].Status.Paths {
			if other.FileSystem == path.FileSystem || other.Problem != "" {
				shared[other.Path] = true
			}
		}
	}
	free := path.Capacity.Value()
	for i := range s.Volumes {
		if volume := &s.Volumes[i]; shared[volume.Spec.Path] && !volume.Status.Wiped {
			free -= volume.Spec.Size.Value()
		}
	}
	return max(0, free)
}

// Closed says why a storage takes no new volumes here, whatever their size.
func (s Site) Closed(storage *member.AssignedLocalStorage) Refusal {
	paths := s.Paths(storage.Name)
	switch {
	case !storage.DeletionTimestamp.IsZero():
		return refuse(ReasonDeleting, "LocalStorage %q is being deleted and makes no new volumes; use another class", storage.Name)
	case storage.Spec.Closed:
		return refuse(ReasonDeleting, "LocalStorage %q no longer selects this member and makes no new volumes; use another class", storage.Name)
	case !Selects(storage, s.Node):
		return refuse(ReasonNodeUnusable, "node %q is not one that LocalStorage %q selects and tolerates", s.Node.Name, storage.Name)
	case !Ready(s.Node):
		return refuse(ReasonNodeUnusable, "node %q is not ready", s.Node.Name)
	case len(paths) == 0:
		return refuse(ReasonNodeUnusable, "the daemon of LocalStorage %q on node %q has not reported yet", storage.Name, s.Node.Name)
	case !slices.ContainsFunc(paths, func(p member.LocalPathStatus) bool { return p.Problem == "" }):
		return refuse(ReasonNodeUnusable, "node %q cannot use %s: %s", s.Node.Name, paths[0].Path, paths[0].Problem)
	}
	return Refusal{}
}

// Room returns the size of the largest volume that a storage could add here, and the room on all its
// file systems together.
func (s Site) Room(storage string) (largest, total int64) {
	counted := map[string]bool{}
	for _, path := range s.Paths(storage) {
		if free := s.free(path); free > 0 && !counted[path.FileSystem] {
			counted[path.FileSystem] = true
			largest, total = max(largest, free), total+free
		}
	}
	return largest, total
}

// Place returns the first path with room for a new volume.
func (s Site) Place(storage *member.AssignedLocalStorage, size int64) (string, Refusal) {
	if refusal := s.Closed(storage); refusal != (Refusal{}) {
		return "", refusal
	}
	for _, path := range s.Paths(storage.Name) {
		if s.free(path) >= size {
			return path.Path, Refusal{}
		}
	}
	largest, _ := s.Room(storage.Name)
	return "", refuse(ReasonNoRoom, "node %q has room for %s in class %q, and the claim needs %s; ask for less, or delete other claims",
		s.Node.Name, Bytes(largest), storage.Spec.StorageClass.Name, Bytes(size))
}

// Grow says why a volume cannot grow to a size where it is.
func (s Site) Grow(volume *member.LocalVolume, size int64) Refusal {
	var free int64
	for _, path := range s.Paths(volume.Spec.Storage) {
		if path.Path == volume.Spec.Path {
			free = s.free(path)
		}
	}
	if need := size - volume.Spec.Size.Value(); need > free {
		return refuse(ReasonNoRoom, "the volume needs %s more, and %s on node %q has room for %s; it grows once there is enough",
			Bytes(need), volume.Spec.Path, s.Node.Name, Bytes(free))
	}
	return Refusal{}
}
