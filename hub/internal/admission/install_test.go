package admission

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *suite) testKubeflowSamples(t *testing.T) {
	dir := os.Getenv("KUBEFLOW_SAMPLES")
	if dir == "" && os.Getenv("CI") == "true" {
		t.Fatal("KUBEFLOW_SAMPLES is not set")
	} else if dir == "" {
		t.Skip("KUBEFLOW_SAMPLES is not set")
	}
	strict := client.WithFieldValidation(client.NewNamespacedClient(s.lead, "team"), client.FieldValidation("Strict"))
	for i, name := range []string{"jupyterlab_v1beta1_workspacekind.yaml", "jupyterlab_v1beta1_workspace.yaml"} {
		manifest, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		o := object(t, string(manifest))
		o.SetAPIVersion("berth.dev/v1alpha1")
		s.admin.warnings, s.lead.warnings = nil, nil
		if i == 0 {
			must(t, s.admin.Create(t.Context(), o, client.FieldValidation("Strict")))
		} else {
			must(t, strict.Create(t.Context(), o))
		}
		equal(t, nil, append(s.admin.warnings, s.lead.warnings...))
	}
}

func (s *suite) testHubDown(t *testing.T) {
	ws, k, m, op := object(t, workspace), object(t, shellKind), object(t, memberCluster), object(t, operation)
	for _, o := range []client.Object{ws, k, m, op} {
		must(t, s.admin.Create(t.Context(), o))
	}
	s.down.Store(true)
	defer s.down.Store(false)

	if err := s.author.Create(t.Context(), object(t, workspace)); !apierrors.IsInternalError(err) {
		t.Errorf("creating a workspace gave %v, want the webhook's failure", err)
	}
	if err := s.admin.Delete(t.Context(), k); !apierrors.IsInternalError(err) {
		t.Errorf("deleting a kind gave %v, want the webhook's failure", err)
	}
	for _, o := range []client.Object{ws, k, m, op} {
		equal(t, reply{}, s.admin.patch(t, o, `metadata: {labels: {a: b}}`))
	}
	must(t, s.author.Delete(t.Context(), ws))
	equal(t, reply{}, s.admin.patch(t, ws, `metadata: {finalizers: null}`))
	if err := s.author.Get(t.Context(), client.ObjectKeyFromObject(ws), ws); !apierrors.IsNotFound(err) {
		t.Errorf("reading the deleted workspace gave %v, want NotFound", err)
	}
}

func (s *suite) testCABundle(t *testing.T) {
	for i, rendered := range s.renderWebhooks(t) {
		must(t, s.admin.Update(t.Context(), s.withVersion(t, rendered, emptyConfigurations()[i])))
		eventually(t, func(ctx context.Context) bool {
			stored := emptyConfigurations()[i]
			must(t, s.admin.Get(ctx, client.ObjectKeyFromObject(rendered), stored))
			for _, config := range clientConfigs(stored) {
				if !bytes.Equal(config.CABundle, s.caPEM) {
					return false
				}
			}
			return true
		})
	}
	s.awaitWebhooks(t)

	// The onlooker may not patch the configurations, so a needless write would be an error.
	idle := &caInjector{reader: s.admin, writer: s.onlooker, authority: fixedAuthority(s.caPEM)}
	for _, configuration := range emptyConfigurations() {
		must(t, idle.inject(t.Context(), client.ObjectKey{Name: configurationName}, configuration))
	}
}

// withVersion gives a manifest the resource version of the stored object, as kubectl replace does.
func (s *suite) withVersion(t *testing.T, manifest, stored client.Object) client.Object {
	t.Helper()
	must(t, s.admin.Get(t.Context(), client.ObjectKeyFromObject(manifest), stored))
	manifest.SetResourceVersion(stored.GetResourceVersion())
	return manifest
}
