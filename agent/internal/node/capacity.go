package node

import (
	"context"
	"math/bits"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/node/disk"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// Plain volumes are walked at most once in minWalkInterval, and for at most one part in walkShare of the time.
	minWalkInterval = time.Minute
	walkShare       = 100
)

// surveyor reports each path's capacity. It has one worker.
type surveyor struct {
	*daemon

	// walks has the last walk of each file system.
	walks map[string]walk
}

// walk is one measurement of what the volumes on a file system take.
type walk struct {
	used map[string]int64
	// ceiling is the capacity that was found. Until the next walk, room that comes free may have come
	// from a volume that is still entitled to it.
	ceiling int64
	expires time.Time
}

func (s *surveyor) Reconcile(ctx context.Context, report *member.LocalNode) (reconcile.Result, error) {
	volumes, err := s.volumes(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	paths := make([]member.LocalPathStatus, len(s.Paths))
	sharing := map[string]map[string]*disk.Root{}
	for i, path := range s.Paths {
		paths[i].Path = path
		root, space, err := s.inspect(path, volumes)
		if err != nil {
			paths[i].Problem = operator.Truncate(err.Error(), maxProblem)
			continue
		}
		defer root.Close()
		if paths[i].FileSystem = space.FileSystem; sharing[space.FileSystem] == nil {
			sharing[space.FileSystem] = map[string]*disk.Root{}
		}
		sharing[space.FileSystem][path] = root
	}
	for fileSystem, roots := range sharing {
		capacity, err := s.capacity(ctx, roots, volumes, reported(report, fileSystem))
		if err != nil {
			return reconcile.Result{}, err
		}
		for i := range paths {
			if paths[i].FileSystem == fileSystem {
				paths[i].Capacity = *resource.NewQuantity(capacity, resource.BinarySI)
			}
		}
	}
	if !equality.Semantic.DeepEqual(paths, report.Status.Paths) {
		report.Status.Paths = paths
		err = client.IgnoreNotFound(s.client.Status().Update(ctx, report))
	}
	return reconcile.Result{RequeueAfter: lookAgain}, err
}

func reported(report *member.LocalNode, fileSystem string) int64 {
	for _, path := range report.Status.Paths {
		if path.FileSystem == fileSystem {
			return path.Capacity.Value()
		}
	}
	return 0
}

func (s *surveyor) inspect(path string, volumes []member.LocalVolume) (*disk.Root, disk.Space, error) {
	if s.EnforceSize {
		if err := (disk.Tools{HostRoot: s.HostRoot}).Check(); err != nil {
			return nil, disk.Space{}, err
		}
	}
	root, err := s.open(path, volumes)
	if err != nil {
		return nil, disk.Space{}, err
	}
	space, err := root.Space()
	if err != nil {
		_ = root.Close()
	}
	return root, space, err
}

// capacity returns what to report for the roots, which share a file system.
func (s *surveyor) capacity(ctx context.Context, roots map[string]*disk.Root, volumes []member.LocalVolume, reported int64) (int64, error) {
	var probe *disk.Root
	for _, probe = range roots {
		break
	}
	space, err := probe.Space()
	if err != nil {
		return 0, err
	}
	last, began := s.walks[space.FileSystem], time.Now()
	if s.EnforceSize || began.After(last.expires) { // an image is one file, and costs nothing to measure
		last = walk{used: map[string]int64{}}
		for i := range volumes {
			if root := roots[volumes[i].Spec.Path]; root != nil {
				last.used[volumes[i].Name] = root.Used(ctx, volumes[i].Name)
			}
		}
		after, err := probe.Space()
		if err != nil {
			return 0, err
		}
		last.ceiling = min(space.Available, after.Available) + last.held(volumes)
		last.expires = time.Now().Add(max(minWalkInterval, walkShare*time.Since(began)))
		s.walks[space.FileSystem] = last
	}
	capacity := steady(min(last.ceiling, space.Available+last.held(volumes)), reported, space.Total)
	if s.MaxCapacity > 0 {
		capacity = min(capacity, s.MaxCapacity)
	}
	return capacity, nil
}

// held is how much of their sizes the volumes take.
func (w walk) held(volumes []member.LocalVolume) (total int64) {
	for i := range volumes {
		total += min(w.used[volumes[i].Name], volumes[i].Spec.Size.Value())
	}
	return total
}

// steady rounds a capacity down, in steps of at most 1/256 of the disk, and keeps to the reported one
// while that is neither too much nor two steps too little.
func steady(capacity, reported, total int64) int64 {
	step := int64(1) << max(20, bits.Len64(uint64(total))-9)
	if reported > 0 && reported <= capacity && capacity < reported+2*step {
		return reported
	}
	return max(0, capacity-step/2) / step * step
}
