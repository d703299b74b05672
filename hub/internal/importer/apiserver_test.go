package importer

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/hub/internal/admission"
	"github.com/berth-project/berth/hub/internal/kind"
)

// resolved is the part of a resolved template that shows each source of a pod at work.
type resolved struct {
	Image, Prefix string
	Account, Home berth.ObjectName
	DeferUpdates  bool
}

func TestAPIServerAcceptsImports(t *testing.T) {
	hub := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}})
	c, err := client.New(hub.Cluster("hub").Config(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	c = client.WithFieldValidation(c, "Strict")
	const samplePrefix = "/workspace/connect/research/jupyterlab-workspace/jupyterlab/"
	for name, tc := range map[string]struct {
		fixture, samples string
		want             resolved
	}{
		"a Notebook": {
			fixture: "testdata/notebooks.yaml",
			want:    resolved{"registry.example.com/rstudio:4.4", "/workspace/connect/research/thesis/notebook/", "default-editor", "thesis-workspace", true},
		},
		"a workspace that overrides its kind": {
			fixture: "testdata/workspaces.yaml",
			want:    resolved{"registry.example.com/editor:1", "", "editor", "home", false},
		},
		"today's samples": {
			samples: ".",
			want:    resolved{"ghcr.io/kubeflow/kubeflow/notebook-servers/jupyter-scipy:v1.10.0", samplePrefix, "", "workspace-home-pvc", true},
		},
		"the samples of 2025": {
			samples: "2025",
			want:    resolved{"docker.io/kubeflownotebookswg/jupyter-scipy:v1.9.0", samplePrefix, "default-editor", "workspace-home-pvc", false},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var texts []string
			if tc.fixture != "" {
				texts = append(texts, readFile(t, tc.fixture))
			} else {
				texts = readSamples(t, tc.samples)
			}
			objects, _ := mustImport(t, texts...)
			kinds, ws := dryRun(t, c, objects)
			resolution, err := kind.Resolve(kinds[ws.Spec.Kind], ws)
			if err != nil {
				t.Fatal(err)
			}
			pod := resolution.Template
			got := resolved{Image: pod.Image.Image, Account: pod.ServiceAccount.Name, Home: pod.Volumes.Home, DeferUpdates: ws.Spec.DeferUpdates}
			for _, v := range pod.Env {
				if v.Name == prefixVariable {
					got.Prefix = v.Value
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if pod.SecurityContext == nil {
				t.Error("the pod would get Berth's restricted defaults")
			}
		})
	}
}

func readSamples(t *testing.T, set string) []string {
	t.Helper()
	root := os.Getenv("KUBEFLOW_SAMPLES")
	if root == "" && os.Getenv("CI") == "true" {
		t.Fatal("KUBEFLOW_SAMPLES is not set")
	} else if root == "" {
		t.Skip("KUBEFLOW_SAMPLES is not set")
	}
	var texts []string
	for _, pattern := range []string{"*.yaml", "common/*.yaml"} {
		files, err := filepath.Glob(filepath.Join(root, set, pattern))
		if err != nil || len(files) == 0 {
			t.Fatalf("no %s in %s: %v", pattern, filepath.Join(root, set), err)
		}
		for _, file := range files {
			texts = append(texts, readFile(t, file))
		}
	}
	return texts
}

// dryRun returns the kinds and the workspace as the server would store them.
func dryRun(t *testing.T, c client.Client, objects []unstructured.Unstructured) (map[berth.ObjectName]*berth.WorkspaceKind, *berth.Workspace) {
	t.Helper()
	namespace := &corev1.Namespace{}
	namespace.Name = "research"
	if err := c.Create(t.Context(), namespace); client.IgnoreAlreadyExists(err) != nil {
		t.Fatal(err)
	}
	kinds, ws := map[berth.ObjectName]*berth.WorkspaceKind{}, &berth.Workspace{}
	for _, object := range objects {
		err := client.NewNamespacedClient(c, namespace.Name).Create(t.Context(), &object, client.DryRunAll)
		switch {
		case err != nil:
		case object.GetKind() == kindWorkspace:
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, ws)
		case object.GetKind() == kindWorkspaceKind:
			expectAdmitted(t, c, &object)
			k := &berth.WorkspaceKind{}
			kinds[berth.ObjectName(object.GetName())] = k
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, k)
		}
		if err != nil {
			t.Fatalf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
	return kinds, ws
}

// expectAdmitted puts a kind before the hub's webhook, which is stricter than the schema.
func expectAdmitted(t *testing.T, c client.Client, k *unstructured.Unstructured) {
	t.Helper()
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{Operation: admissionv1.Create, Object: runtime.RawExtension{Object: k}}}
	body, err := json.Marshal(review)
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/validate/workspacekinds", bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	reply := httptest.NewRecorder()
	admission.NewHandler(c, c, "berth-system", nil).ServeHTTP(reply, request)
	if err := json.Unmarshal(reply.Body.Bytes(), &review); err != nil || !review.Response.Allowed {
		t.Errorf("the webhook answered %s for %s: %v", reply.Body, k.GetName(), err)
	}
}
