package assignment

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/namespace"
	"github.com/berth-project/berth/agent/internal/uplink"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Copies stores the hub's Secrets or ConfigMaps as native objects. It never changes or removes one
// that the hub did not deliver.
type Copies struct {
	Cluster cluster.Cluster
	// Kind is link.KindSecret or link.KindConfigMap.
	Kind link.Kind
}

var _ uplink.Store = Copies{}

// Watch implements [uplink.Source].
func (c Copies) Watch(ctx context.Context, changed func(link.Key)) error {
	return uplink.Watch(ctx, c.Cluster.GetCache(), link.Data{}.Object(c.Kind), func(object client.Object) { changed(keyOf(c.Kind, object)) })
}

// Report implements [uplink.Source].
func (c Copies) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	object := link.Data{}.Object(c.Kind)
	if err := c.Cluster.GetCache().Get(ctx, objectKey(key), object, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if stamped, delivered := stampOf(object, key); delivered {
		return stamped.report(key, checksum(link.DataOf(object))), nil
	}
	return nil, nil //nolint:nilnil // No report is the interface's way to say so.
}

// Apply implements [uplink.Store].
func (c Copies) Apply(ctx context.Context, item link.Item) error {
	data, err := link.Decode[link.Data](item.Key, item.Body)
	if err != nil {
		return err
	}
	writer := c.Cluster.GetClient()
	if err := namespace.Ensure(ctx, writer, item.Namespace, namespace.Labels{}); err != nil {
		return err
	}
	existing := link.Data{}.Object(c.Kind)
	err = c.Cluster.GetAPIReader().Get(ctx, objectKey(item.Key), existing)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading %s: %w", item.Key, err)
	}
	exists, present := err == nil, link.DataOf(existing)
	if _, delivered := stampOf(existing, item.Key); exists && !delivered {
		if checksum(present) == checksum(data) {
			return nil
		}
		return fmt.Errorf("the member has a different %s of its own, which Berth does not overwrite; delete it there or on the hub", item.Key)
	}

	wanted := data.Object(c.Kind)
	wanted.SetNamespace(item.Namespace)
	wanted.SetName(item.Name)
	wanted.SetLabels(with(existing.GetLabels(), berth.LabelManaged, "true"))
	wanted.SetAnnotations(existing.GetAnnotations())
	if err := setStamp(wanted, item, checksum(data)); err != nil {
		return err
	}
	if exists && present.Type == data.Type {
		wanted.SetResourceVersion(existing.GetResourceVersion())
		wanted.SetFinalizers(existing.GetFinalizers())
		return writer.Update(ctx, wanted)
	}
	if exists { // a Secret's type cannot change
		if err := writer.Delete(ctx, existing, client.Preconditions{UID: new(existing.GetUID())}); err != nil {
			return fmt.Errorf("replacing %s: %w", item.Key, err)
		}
	}
	return writer.Create(ctx, wanted)
}

// Remove implements [uplink.Store].
func (c Copies) Remove(ctx context.Context, item link.Item) (bool, error) {
	existing := link.Data{}.Object(c.Kind)
	if err := c.Cluster.GetAPIReader().Get(ctx, objectKey(item.Key), existing); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	if _, delivered := stampOf(existing, item.Key); !delivered {
		return true, nil
	}
	if err := c.checkUnused(ctx, item.Key); err != nil {
		return false, err
	}
	return false, client.IgnoreNotFound(c.Cluster.GetClient().Delete(ctx, existing, client.Preconditions{UID: new(existing.GetUID())}))
}

// checkUnused spares what a pod still uses although its workspace no longer does, as while a restart
// is pending. Its containers could not start again without it.
func (c Copies) checkUnused(ctx context.Context, key link.Key) error {
	var pods corev1.PodList
	err := c.Cluster.GetCache().List(ctx, &pods, client.InNamespace(key.Namespace), client.HasLabels{berth.LabelWorkspaceID}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	for i := range pods.Items {
		spec := &pods.Items[i].Spec
		uses := member.Template{ExtraVolumes: spec.Volumes, InitContainers: spec.InitContainers, Sidecars: spec.Containers, ImagePullSecrets: spec.ImagePullSecrets}
		if slices.ContainsFunc(uses.References(), func(ref member.Reference) bool { return link.Kind(ref.Kind) == key.Kind && ref.Name == key.Name }) {
			return fmt.Errorf("pod %q still uses %s", pods.Items[i].Name, key)
		}
	}
	return nil
}
