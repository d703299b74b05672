package compat

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

// manifests returns every fixture's objects in JSON.
func manifests(t *testing.T) (all [][]byte) {
	t.Helper()
	for _, path := range fixtures(t, "manifests/*.yaml") {
		for document := range strings.SplitSeq(string(read(t, path)), "\n---\n") {
			manifest, err := yaml.YAMLToJSONStrict([]byte(document))
			must(t, err)
			all = append(all, manifest)
		}
	}
	return all
}

func TestManifestsOfEveryKindDecode(t *testing.T) {
	scheme := operator.NewScheme()
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	seen := map[schema.GroupVersionKind]bool{}
	for _, manifest := range manifests(t) {
		object, kind, err := decoder.Decode(manifest, nil, nil)
		if err != nil {
			t.Errorf("%v: %v", kind, err)
			continue
		}
		seen[*kind] = true
		keeps(t, kind.Kind, manifest, object)
	}
	for kind := range scheme.AllKnownTypes() {
		if strings.HasSuffix(kind.Group, "berth.dev") && scheme.Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) && !seen[kind] {
			t.Errorf("%v has no fixture", kind)
		}
	}
}

func TestDefinitionsAcceptAndKeepManifests(t *testing.T) {
	t.Parallel()
	crds := []string{"../../deploy/charts/berth-hub/crd", "../../deploy/charts/berth-agent/crd"}
	config := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: crds}).Cluster("hub").Config()
	c, err := client.New(config, client.Options{FieldValidation: "Strict"})
	must(t, err)
	for _, manifest := range manifests(t) {
		var object unstructured.Unstructured
		must(t, object.UnmarshalJSON(manifest))
		t.Run(object.GetKind()+"/"+object.GetName(), func(t *testing.T) {
			status, hasStatus := object.Object["status"]
			must(t, c.Create(t.Context(), &object))
			if hasStatus {
				object.Object["status"] = status
				must(t, c.Status().Update(t.Context(), &object))
			}
			keeps(t, "the stored object", manifest, object.Object)
			must(t, c.Delete(t.Context(), &object)) // another version may use the name
		})
	}
}
