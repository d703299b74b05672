package importer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func inputs(texts ...string) []Input {
	files := make([]Input, len(texts))
	for i, text := range texts {
		files[i] = Input{Name: fmt.Sprintf("%c.yaml", 'a'+i), Reader: strings.NewReader(text)}
	}
	return files
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustImport(t *testing.T, texts ...string) (objects []unstructured.Unstructured, warnings []string) {
	t.Helper()
	var out bytes.Buffer
	warnings, err := Run(inputs(texts...), &out, Options{JSON: true})
	if err != nil {
		t.Fatal(err)
	}
	var list unstructured.UnstructuredList
	if err := json.Unmarshal(out.Bytes(), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items, warnings
}

// expectAt compares the whole value at a dotted path with YAML.
func expectAt(t *testing.T, object unstructured.Unstructured, path, wantYAML string) {
	t.Helper()
	value, _, err := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	if err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	want, err := yaml.YAMLToJSON([]byte(wantYAML))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Errorf("%s of %s:\n got %s\nwant %s", path, object.GetKind(), got, want)
	}
}

var warningShape = regexp.MustCompile(`^\w\.yaml:\d+: \w+ [\w/-]+: (\S+): `)

func expectWarnedFields(t *testing.T, warnings []string, want ...string) {
	t.Helper()
	got := make([]string, len(warnings))
	for i, warning := range warnings {
		parts := warningShape.FindStringSubmatch(warning)
		if parts == nil {
			t.Fatalf("%q does not name a file, line, object and field", warning)
		}
		got[i] = strings.TrimPrefix(parts[1], "spec.template.spec.")
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("warned fields (-want +got):\n%s", diff)
	}
}

func TestFixtures(t *testing.T) {
	for _, name := range []string{"testdata/notebooks", "testdata/workspaces"} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			warnings, err := Run(inputs(readFile(t, name+".yaml")), &out, Options{})
			if err != nil {
				t.Fatal(err)
			}
			got := "# " + strings.Join(warnings, "\n# ") + "\n" + out.String()
			if diff := cmp.Diff(readFile(t, name+".want.yaml"), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			first, _ := mustImport(t, readFile(t, name+".yaml"))
			second, _ := mustImport(t, out.String())
			if diff := cmp.Diff(first, second); diff != "" {
				t.Errorf("importing the output changed it:\n%s", diff)
			}
		})
	}
}

func workspaceWith(spec string) string {
	return "{apiVersion: kubeflow.org/v1beta1, kind: Workspace, metadata: {name: w}, spec: {kind: editor, " + spec +
		" podTemplate: {options: {imageConfig: stable, podConfig: small}}}}"
}

func TestDeferUpdates(t *testing.T) {
	legacy, _, _ := strings.Cut(readFile(t, "testdata/workspaces.yaml"), "---")
	today := legacy + "    ports: [{id: web, protocol: HTTP, defaultDisplayName: Web}]\n"
	for name, tc := range map[string]struct {
		spec, metadata, kind, want string
		doubted                    bool
	}{
		"false is kept":                      {spec: "deferUpdates: false,", kind: today, want: "null"},
		"true is kept":                       {spec: "deferUpdates: true,", kind: legacy, want: "true"},
		"a kind of 2025 rewrote options":     {kind: legacy, want: "null"},
		"a kind of today never does":         {kind: today, want: "true"},
		"a field of today settles it":        {spec: "displayName: Mine,", want: "true"},
		"a server of 2025 would have set it": {metadata: "uid: x, ", kind: legacy, want: "true"},
		"in doubt, options are left alone":   {want: "true", doubted: true},
	} {
		t.Run(name, func(t *testing.T) {
			objects, warnings := mustImport(t, strings.Replace(workspaceWith(tc.spec), "name: w", tc.metadata+"name: w", 1), tc.kind)
			expectAt(t, objects[len(objects)-1], "spec.deferUpdates", tc.want)
			if doubted := strings.Contains(strings.Join(warnings, "\n"), "spec.deferUpdates"); doubted != tc.doubted {
				t.Errorf("warnings = %q", warnings)
			}
		})
	}
}

func claimWith(metadata, spec, rest string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, %s}, spec: {volumeMode: Filesystem, %s}, %s}", metadata, spec, rest)
}

func TestClaims(t *testing.T) {
	const (
		created = `{berth.dev/created: "true"}`
		inert   = `{volumeMode: Filesystem, storageClassName: "", selector: {matchExpressions: [
			{key: berth.dev/created, operator: Exists}, {key: berth.dev/created, operator: DoesNotExist}]}}`
	)
	for name, tc := range map[string]struct{ in, annotations, spec string }{
		"a volume name":     {claimWith("", "volumeName: pv, storageClassName: fast, dataSource: {kind: K, name: s}", ""), created, inert},
		"bind-completed":    {claimWith(`annotations: {pv.kubernetes.io/bind-completed: "yes"}`, "", ""), created, inert},
		"by the controller": {claimWith(`annotations: {pv.kubernetes.io/bound-by-controller: "yes"}`, "", ""), created, inert},
		"phase Bound":       {claimWith("annotations: {volume.beta.kubernetes.io/storage-class: old}", "", "status: {phase: Bound}"), created, inert},
		"phase Lost":        {claimWith("annotations: null", "", "status: {phase: Lost}"), created, inert},
		"bound in another manifest": {
			claimWith("", "", "") + "\n---\n" + claimWith("namespace: team", "volumeName: pv", ""), created, inert,
		},
		"a template keeps its class":        {claimWith("", "storageClassName: fast", "status: {phase: Pending}"), "null", "{volumeMode: Filesystem, storageClassName: fast}"},
		"a template avoids the hub's class": {claimWith("", "", ""), "null", `{volumeMode: Filesystem, storageClassName: ""}`},
	} {
		t.Run(name, func(t *testing.T) {
			objects, _ := mustImport(t, tc.in)
			expectAt(t, objects[0], "metadata.annotations", tc.annotations)
			expectAt(t, objects[0], "spec", tc.spec)
		})
	}
}

func TestPassThrough(t *testing.T) {
	objects, warnings := mustImport(t, `
apiVersion: v1
kind: SecretList
items:
- metadata:
    name: token
    uid: x
    ownerReferences: [{apiVersion: example.com/v1, kind: Vault, name: v}]
    finalizers: [example.com/hold]
  type: kubernetes.io/service-account-token
---
{apiVersion: kubeflow.org/v1alpha1, kind: PodDefault, metadata: {name: p}}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, spec: {id: 9007199254740993}}
`)
	expectAt(t, objects[0], "kind", "Secret")
	expectAt(t, objects[0], "metadata", "{name: token, finalizers: [example.com/hold]}")
	expectAt(t, objects[2], "spec", "{id: 9007199254740993}")
	expectWarnedFields(t, warnings, "metadata.ownerReferences[0]", "metadata.finalizers[0]", "type", "kind")
}

func TestWarningsStayText(t *testing.T) {
	_, warnings := mustImport(t, workspaceWith(`displayName: W, "\e[2J\nx": 1,`))
	if want := `a.yaml:1: Workspace w: spec.\x1b[2J\nx: unknown field; left out`; warnings[0] != want {
		t.Errorf("got %q, want %q", warnings[0], want)
	}
}

func TestRefusalsPrintNothing(t *testing.T) {
	for _, tc := range []struct{ in, want string }{
		{"\nhello", "b.yaml:2: not a Kubernetes object: it needs apiVersion and kind"},
		{"apiVersion: v1\nkind: List\nitems:\n- metadata: {}", "b.yaml:4: not a Kubernetes object: it needs apiVersion and kind"},
		{"apiVersion: v1\nkind: LIST", `b.yaml:2: "LIST" is not a kind; check its spelling and case`},
		{"apiVersion: v1\nkind: List\nitems: 3", "b.yaml:3: items must be a list"},
		{"apiVersion: kubeflow.org/v2\nkind: Notebook", "b.yaml:1: Notebook: apiVersion: only v1, v1beta1, v1alpha1 can be imported"},
		{"apiVersion: kubeflow.org/v1\nkind: Notebook\nmetadata: {name: nb}\nspec:", "b.yaml:4: Notebook nb: spec.template.spec.containers: is required"},
		{workspaceWith("\n\ndisplayName: 1.10,"), "b.yaml:3: Workspace w: spec.displayName: found 1.1, but need text; put it in quotes"},
		{notebookWith("name: w", "", ""), "b.yaml:1: Notebook w: metadata.name: would become the same Workspace as the Workspace at a.yaml:1; rename one"},
		{
			notebookWith("name: nb", `resources: {limits: {cpu: "1e-999999999"}}`, ""),
			`b.yaml:1: Notebook nb: spec.template.spec.containers[0].resources.limits.cpu: "1e-999999999" is not a quantity, such as 500m or 2Gi`,
		},
		{claimWith("", "volumeName: 7", ""), "b.yaml:1: PersistentVolumeClaim c: spec.volumeName: found 7, but need text; put it in quotes"},
	} {
		var out bytes.Buffer
		_, err := Run(inputs(workspaceWith(""), tc.in), &out, Options{})
		if got := fmt.Sprint(err); got != tc.want || out.Len() > 0 {
			t.Errorf("printed %d bytes\n got %s\nwant %s", out.Len(), got, tc.want)
		}
	}
}
