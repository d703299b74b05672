package kubeflow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// samples returns the manifests of one of Kubeflow's sample sets.
func samples(t *testing.T, set string) []string {
	t.Helper()
	dir := os.Getenv("KUBEFLOW_SAMPLES")
	if dir == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("KUBEFLOW_SAMPLES is not set")
		}
		t.Skip("set KUBEFLOW_SAMPLES to the directory of Kubeflow's samples")
	}
	top, err := filepath.Glob(filepath.Join(dir, set, "*.yaml"))
	must(t, err)
	common, err := filepath.Glob(filepath.Join(dir, set, "common", "*.yaml"))
	must(t, err)
	return append(top, common...)
}

func TestTodaysSamples(t *testing.T) {
	expectKubeflowsPod(t, "today", "jupyterlab-workspace", samples(t, "."), everyPod())
}

func TestSamplesOf2025(t *testing.T) {
	expectKubeflowsPod(t, "legacy", "jupyterlab-workspace", samples(t, "2025"), append(everyPod(), urlPath("jupyterlab")))
}

func TestNotebook(t *testing.T) {
	expectKubeflowsPod(t, "notebook", "thesis", []string{"testdata/notebook.yaml"}, append(append(everyPod(), urlPath("notebook")), notebookPod()...))
}

// expectKubeflowsPod runs the imported workspace, and compares its whole pod template with that of
// testdata/NAMESPACE.pod.yaml, changed by the differences and by nothing else.
func expectKubeflowsPod(t *testing.T, namespace, name string, files []string, differences []difference) {
	t.Helper()
	addVolume(t)
	addVolume(t)
	migrate(t, namespace, files...)
	ws := await(t, namespace, name, berth.WorkspaceRunning, "")
	var got appsv1.StatefulSet
	must(t, east.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "ws-" + name}, &got))

	text, err := os.ReadFile(filepath.Join("testdata", namespace+".pod.yaml"))
	must(t, err)
	want := expected{workspace: ws, rendered: got.Spec.Template.Annotations}
	must(t, yaml.UnmarshalStrict(text, &want.PodTemplateSpec))
	for _, d := range differences {
		before := want.DeepCopy()
		if d.apply(&want); cmp.Equal(before, &want.PodTemplateSpec) {
			t.Errorf("%q is listed, but makes no difference", d.name)
		}
	}
	if diff := cmp.Diff(withDefaults(t, namespace, want.PodTemplateSpec), got.Spec.Template); diff != "" {
		t.Errorf("the pod template (-Kubeflow's +Berth's):\n%s", diff)
	}
}

// withDefaults returns the template as the member's API server would store it.
func withDefaults(t *testing.T, namespace string, template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	t.Helper()
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "kubeflow"},
		Spec:       appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
	must(t, east.Client.Create(t.Context(), set, client.DryRunAll))
	return set.Spec.Template
}

func TestTheManualListsTheSameDifferences(t *testing.T) {
	manual, err := os.ReadFile("../../docs/kubeflow.md")
	must(t, err)
	_, section, _ := strings.Cut(string(manual), "\n## How the pod differs\n")
	_, section, _ = strings.Cut(section, "--- |\n")
	table, _, _ := strings.Cut(section, "\n\n")
	var documented, tested []string
	for row := range strings.Lines(table) {
		name, _, _ := strings.Cut(strings.TrimPrefix(row, "| "), " |")
		documented = append(documented, name)
	}
	for _, d := range append(append(everyPod(), urlPath("")), notebookPod()...) {
		tested = append(tested, d.name)
	}
	if diff := cmp.Diff(tested, documented); diff != "" {
		t.Errorf("(-tested +documented):\n%s", diff)
	}
}
