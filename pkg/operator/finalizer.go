package operator

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// SetFinalizer adds or removes a finalizer, unless the object already is as wanted. It patches, because
// an update could respell the spec, which would raise the generation and call admission.
func SetFinalizer(ctx context.Context, c client.Writer, object client.Object, finalizer string, present bool) error {
	if controllerutil.ContainsFinalizer(object, finalizer) == present {
		return nil
	}
	before, _ := object.DeepCopyObject().(client.Object)
	if present {
		controllerutil.AddFinalizer(object, finalizer)
	} else {
		controllerutil.RemoveFinalizer(object, finalizer)
	}
	if err := c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the finalizer %s: %w", finalizer, err)
	}
	return nil
}
