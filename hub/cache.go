package hub

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// compactor makes objects small on their way into the cache, where nothing changes them again.
type compactor struct{ operator.SharedResources }

// compact drops what the hub never reads. Of a Secret, kubectl's annotation would hold the very data.
func (c *compactor) compact(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		object.SetManagedFields(nil)
	}
	switch object := cached.(type) {
	case *metav1.PartialObjectMetadata:
		delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
	case *berth.Workspace:
		c.shareWithOthers(object)
	}
	return cached, nil
}

// shareWithOthers lets workspaces hold one copy of what most of them have in common.
func (c *compactor) shareWithOthers(ws *berth.Workspace) {
	status := &ws.Status
	share(&ws.APIVersion, &ws.Kind, &ws.Namespace, &ws.Spec.Owner, &status.Cluster, &status.StateMessage)
	for i := range ws.Finalizers {
		share(&ws.Finalizers[i])
	}
	status.Conditions = slices.Clone(status.Conditions) // without the decoder's spare room
	for i := range status.Conditions {
		condition := &status.Conditions[i]
		share(&condition.Type, &condition.Reason, &condition.Message)
	}
	for i := range status.Placements {
		placement := &status.Placements[i]
		share(&placement.Cluster, &placement.Policy)
		c.Share(&placement.Reserved)
	}
}

// share gives equal texts one copy. No handle is kept, so each garbage collection starts another copy.
func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}
