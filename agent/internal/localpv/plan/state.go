package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/internal/node/disk"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// The reasons of a LocalStorage's state on a member.
const (
	ReasonReady           = "Ready"
	ReasonPathRefused     = "PathRefused"
	ReasonPathUnusable    = "PathUnusable"
	ReasonClassTaken      = "ClassTaken"
	ReasonNoImage         = "NoImage"
	ReasonRefusedByMember = "RefusedByMember"
	ReasonNoNodes         = "NoNodes"
	ReasonDaemonNotReady  = "DaemonNotReady"
	ReasonNodeNotReady    = "NodeNotReady"
	ReasonVolumesBound    = "VolumesBound"
	ReasonWiping          = "Wiping"
)

const maxMessage = 1024

// Admit says why a storage may not have its paths. Of two that overlap, the one that already runs
// keeps them, or else the older.
func Admit(storage *member.AssignedLocalStorage, all []member.AssignedLocalStorage, running map[string]bool) Refusal {
	if err := disk.CheckPaths(storage.Spec.LocalPath); err != nil {
		return Refusal{ReasonPathRefused, err.Error()}
	}
	for i := range all {
		other := &all[i]
		older := cmp.Or(other.CreationTimestamp.Compare(storage.CreationTimestamp.Time), cmp.Compare(other.Name, storage.Name)) < 0
		ahead := running[other.Name] && !running[storage.Name] || running[other.Name] == running[storage.Name] && older
		if !ahead || disk.CheckPaths(other.Spec.LocalPath) != nil {
			continue
		}
		for _, path := range storage.Spec.LocalPath {
			if j := slices.IndexFunc(other.Spec.LocalPath, func(theirs string) bool { return disk.Overlap(path, theirs) }); j >= 0 {
				return refuse(ReasonPathRefused, "localPath %s overlaps %s of LocalStorage %q; delete one of the two", path, other.Spec.LocalPath[j], other.Name)
			}
		}
	}
	return Refusal{}
}

// Daemon is a node daemon that is not ready.
type Daemon struct {
	Cause string
	// Failing is false while it is merely starting.
	Failing bool
}

// Facts is all that decides a storage's state.
type Facts struct {
	Storage *member.AssignedLocalStorage
	// Obstacle is what keeps the class or the DaemonSet from being as they should.
	Obstacle Refusal
	// Sites are the nodes that the storage selects or has volumes on, by name.
	Sites   []Site
	Unready map[string]Daemon
	Volumes []Life
}

// Holding returns the claims and the wipes that a deletion waits for.
func (f Facts) Holding() (claims, wipes []string) {
	for _, life := range f.Volumes {
		if volume := life.Volume; life.InUse() {
			claims = append(claims, life.Claim.Namespace+"/"+life.Claim.Name)
		} else if !life.Retained() {
			wipes = append(wipes, strings.TrimSuffix(fmt.Sprintf("%s on node %q: %s", volume.Name, volume.Spec.Node, volume.Status.Problem), ": "))
		}
	}
	return claims, wipes
}

// Summary returns the storage's status.
func (f Facts) Summary() berth.LocalStorageSummary {
	bound, _ := f.Holding()
	summary, free := berth.LocalStorageSummary{Volumes: int32(len(f.Volumes)), BoundVolumes: int32(len(bound))}, int64(0)
	for _, site := range f.Sites {
		if _, unready := f.Unready[site.Node.Name]; !unready && site.Closed(f.Storage) == (Refusal{}) {
			_, room := site.Room(f.Storage.Name)
			summary.Nodes, free = summary.Nodes+1, free+room
		}
	}
	state, why := f.state(summary.Nodes)
	summary.State, summary.Reason, summary.Message = state, why.Reason, operator.Truncate(why.Message, maxMessage)
	var reserved int64
	for i := range f.Volumes {
		reserved += f.Volumes[i].Volume.Spec.Size.Value()
	}
	summary.Reserved = Bytes(reserved)
	summary.Free = Bytes(free / mebibyte * mebibyte)
	return summary
}

func (f Facts) state(offering int32) (berth.LocalStorageState, Refusal) {
	claims, wipes := f.Holding()
	t, deleting := f.troubles(), f.Storage.Spec.Closed || !f.Storage.DeletionTimestamp.IsZero()
	switch {
	case deleting && len(claims) > 0:
		return berth.LocalStorageDeleting, refuse(ReasonVolumesBound, "waiting until the claims bound to its volumes are deleted: %s", some(claims))
	case deleting && len(wipes) == 0:
		return berth.LocalStorageDeleting, Refusal{ReasonWiping, "no volume is left to wait for"}
	case deleting:
		return berth.LocalStorageDeleting, refuse(ReasonWiping, "waiting for volumes to be wiped; if a node is gone for good, delete its Node: %s", some(wipes))
	case f.Obstacle != Refusal{}:
		return berth.LocalStorageFailed, f.Obstacle
	case len(t.paths) > 0:
		return berth.LocalStorageFailed, Refusal{ReasonPathUnusable, some(t.paths)}
	case len(t.failing) > 0:
		return berth.LocalStorageFailed, Refusal{ReasonDaemonNotReady, some(t.failing)}
	case len(t.starting) > 0:
		return berth.LocalStorageCreating, Refusal{ReasonDaemonNotReady, some(t.starting)}
	case offering == 0 && len(t.down) > 0:
		return berth.LocalStorageFailed, Refusal{ReasonNodeNotReady, some(t.down)}
	case offering == 0:
		return berth.LocalStorageFailed, Refusal{ReasonNoNodes, "no Linux node matches nodeSelector and tolerations; change them, or label a node"}
	case len(t.down) > 0:
		return berth.LocalStorageRunning, Refusal{ReasonNodeNotReady, some(t.down)}
	default:
		return berth.LocalStorageRunning, refuse(ReasonReady, "class %q is ready", f.Storage.Spec.StorageClass.Name)
	}
}

type troubles struct{ down, failing, starting, paths []string }

func (f Facts) troubles() (t troubles) {
	for _, site := range f.Sites {
		name, paths := site.Node.Name, site.Paths(f.Storage.Name)
		daemon, unready := f.Unready[name]
		waiting := fmt.Sprintf("the daemon on node %q is not ready: %s", name, cmp.Or(daemon.Cause, "it has not reported"))
		switch {
		case !Ready(site.Node):
			t.down = append(t.down, fmt.Sprintf("node %q is not ready", name))
		case daemon.Failing:
			t.failing = append(t.failing, waiting)
		case unready || len(paths) == 0:
			t.starting = append(t.starting, waiting)
		default:
			for _, path := range paths {
				if path.Problem != "" {
					t.paths = append(t.paths, fmt.Sprintf("node %q cannot use %s: %s", name, path.Path, path.Problem))
				}
			}
		}
	}
	return t
}

// some lists the first few, in an order that does not change from one pass to the next.
func some(items []string) string {
	const limit = 5
	if slices.Sort(items); len(items) > limit {
		return fmt.Sprintf("%s; and %d more", strings.Join(items[:limit], "; "), len(items)-limit)
	}
	return strings.Join(items, "; ")
}
