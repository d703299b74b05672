package standin

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// apiResource is a type of object that can be listed, watched and deleted.
type apiResource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
}

func (r *runner) discover() ([]apiResource, error) {
	lists, err := discovery.ServerPreferredResources(r.client.Discovery())
	// A group whose server is not there, as an aggregated one never is in envtest, holds no objects.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var resources []apiResource
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for i := range list.APIResources {
			if found := &list.APIResources[i]; !strings.Contains(found.Name, "/") {
				resources = append(resources, apiResource{version.WithResource(found.Name), found.Kind, found.Namespaced})
			}
		}
	}
	return resources, nil
}
