package kindstack

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/pkg/operator"
)

// Client returns an administrator's client for a cluster.
func (s *Stack) Client(cluster string) (client.Client, error) {
	return client.New(s.Cluster(cluster).Config(), client.Options{Scheme: operator.NewScheme()})
}

// ApplySample applies a file of deploy/samples.
func ApplySample(ctx context.Context, c client.Client, namespace, file string) error {
	manifest, err := deploy.Samples.ReadFile("samples/" + file)
	if err != nil {
		return err
	}
	return Apply(ctx, c, namespace, manifest)
}

// Apply applies one YAML document server-side, which refuses unknown fields. A cluster-scoped object
// ignores the namespace.
func Apply(ctx context.Context, c client.Client, namespace string, manifest []byte) error {
	var object unstructured.Unstructured
	if err := yaml.Unmarshal(manifest, &object); err != nil {
		return fmt.Errorf("reading a manifest: %w", err)
	}
	object.SetNamespace(namespace)
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(&object), client.FieldOwner("kindstack"), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}
