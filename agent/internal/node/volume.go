package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/berth-project/berth/agent/internal/node/disk"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

type daemon struct {
	Options

	client client.Client
}

func (d *daemon) volumes(ctx context.Context) ([]member.LocalVolume, error) {
	var list member.LocalVolumeList
	if err := d.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing LocalVolumes: %w", err)
	}
	return list.Items, nil
}

// open opens a path afresh each time, so that a disk that was mounted late is found.
func (d *daemon) open(path string, volumes []member.LocalVolume) (*disk.Root, error) {
	if !slices.Contains(d.Paths, path) {
		return nil, fmt.Errorf("%s is not in the localPath of LocalStorage %q", path, d.Storage)
	}
	holdsVolumes := slices.ContainsFunc(volumes, func(v member.LocalVolume) bool { return v.Spec.Path == path && v.Made() && !v.Status.Wiped })
	return disk.Open(filepath.Join(d.Prefix, path), holdsVolumes, disk.Tools{HostRoot: d.HostRoot})
}

// keeper makes the node's disks agree with its LocalVolumes.
type keeper struct{ *daemon }

func (k keeper) Reconcile(ctx context.Context, volume *member.LocalVolume) (reconcile.Result, error) {
	if volume.Spec.Node != k.Node || volume.Spec.Storage != k.Storage || volume.Status.Wiped {
		return reconcile.Result{}, nil
	}
	result, status := reconcile.Result{RequeueAfter: lookAgain}, volume.Status
	switch err := k.carryOut(ctx, volume); {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // A daemon that is stopping has no problem to report.
	case err != nil:
		status.Problem, result.RequeueAfter = operator.Truncate(err.Error(), maxProblem), retryProblem
	case volume.Spec.Wipe:
		status = member.LocalVolumeStatus{Wiped: true}
	default:
		status = member.LocalVolumeStatus{Size: volume.Spec.Size}
	}
	if equality.Semantic.DeepEqual(status, volume.Status) {
		return result, nil
	}
	volume.Status = status
	return result, client.IgnoreNotFound(k.client.Status().Update(ctx, volume))
}

func (k keeper) carryOut(ctx context.Context, volume *member.LocalVolume) error {
	volumes, err := k.volumes(ctx)
	if err != nil {
		return err
	}
	root, err := k.open(volume.Spec.Path, volumes)
	if err != nil {
		return fmt.Errorf("path %s: %w", volume.Spec.Path, err)
	}
	defer root.Close()
	if volume.Spec.Wipe {
		return root.Wipe(ctx, volume.Name)
	}
	return root.Ensure(ctx, disk.Volume{
		Name:     volume.Name,
		Size:     volume.Spec.Size.Value(),
		Enforced: volume.Spec.EnforceSize,
		Made:     volume.Made(),
		Grow:     volume.Made() && volume.Status.Size.Cmp(volume.Spec.Size) < 0,
	})
}
