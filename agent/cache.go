package agent

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/inventory"
	"github.com/berth-project/berth/agent/internal/localpv"
	"github.com/berth-project/berth/agent/internal/workspace"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

func cacheOptions() cache.Options {
	delivered := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{berth.LabelManaged: "true"})}
	byObject := map[client.Object]cache.ByObject{&corev1.Secret{}: delivered, &corev1.ConfigMap{}: delivered}
	maps.Copy(byObject, inventory.CacheOptions())
	maps.Copy(byObject, workspace.CacheOptions())
	maps.Copy(byObject, localpv.CacheOptions())
	return cache.Options{ByObject: byObject, DefaultTransform: new(compactor).compact}
}

// compactor makes objects small on their way into the cache, where nothing changes them again.
type compactor struct{ operator.SharedResources }

func (c *compactor) compact(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		object.SetManagedFields(nil)
	}
	switch object := cached.(type) {
	case *appsv1.StatefulSet:
		c.ShareIn(&object.Spec.Template.Spec)
	case *member.AssignedWorkspace:
		size := &object.Spec.Template.Size.Resources
		c.Share(&size.Requests, &size.Limits, &object.Status.Requests)
	}
	return cached, nil
}
