package v1alpha1_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/e2e/fleet"
)

const (
	workspace = `{apiVersion: berth.dev/v1alpha1, kind: Workspace, metadata: {namespace: default}, spec: {kind: shell}}`
	operation = `{apiVersion: berth.dev/v1alpha1, kind: WorkspaceOperation, metadata: {namespace: default}, spec: {workspace: a, type: Restart}}`
	member    = `{apiVersion: berth.dev/v1alpha1, kind: MemberCluster}`
	assigned  = `{apiVersion: member.berth.dev/v1alpha1, kind: AssignedWorkspace, spec: {namespace: team, name: a, template: {}}}`
	kind      = `
apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
spec:
  spawner: {displayName: Shell, description: A shell}
  podTemplate:
    volumeMounts: {home: /home/user}
    ports: [{id: web, protocol: HTTP, defaultDisplayName: Web}]
    options:
      imageConfig:
        spawner: {default: base}
        values: [{id: base, spawner: {displayName: Base}, spec: {image: shell, ports: [{id: web, port: 8080}]}}]
      podConfig:
        spawner: {default: small}
        values: [{id: small, spawner: {displayName: Small}, spec: {}}]
`
)

func TestCELRules(t *testing.T) {
	const (
		configMap   = `configMap: {namespace: a, name: b, key: c, mediaType: image/svg+xml}`
		jupyter     = `jupyter: {lastActivity: true, portId: web}`
		onePicture  = ": set exactly one of url and configMap"
		oneProbe    = "spec.podTemplate.activityProbe: set exactly one of podExec and jupyter"
		oneSelector = "spec.filterRules[0].match[0]: set exactly one of matchNamespace, matchImageConfig and matchPodConfig"
		needsDeny   = "spec.filterRules[0].effect.api: denyMessage needs deny: true"
		ownAccount  = "spec.podTemplate.serviceAccount: Berth does not change an existing account: name excludes annotations and clusterRoles"
		memberName  = "a member's name has at most 63 characters and no dots"
		anywhere    = `matchNamespace: {selector: {}}`
	)
	pod := func(fields string) string { return `spec: {podTemplate: {` + fields + `}}` }
	filter := func(match, effect string) string {
		return `spec: {filterRules: [{scope: POD_CONFIG, match: [{` + match + `}], effect: {` + effect + `}}]}`
	}
	activity := func(effect string) string {
		return `spec: {activityRules: [{config: {secondsSinceActive: 16}, effect: {` + effect + `}}]}`
	}
	// create is merged into base before it is created, and update afterwards.
	cases := map[string]struct{ base, create, update, want string }{
		"a workspace can be paused":      {base: workspace, update: `spec: {paused: true}`},
		"its kind cannot change":         {base: workspace, update: `spec: {kind: other}`, want: "spec.kind: kind is immutable"},
		"an operation can be labelled":   {base: operation, update: `metadata: {labels: {a: b}}`},
		"its spec cannot change":         {base: operation, update: `spec: {podUID: a}`, want: "spec: spec is immutable; create another operation"},
		"an assignment can be paused":    {base: assigned, update: `spec: {paused: true}`},
		"its name cannot change":         {base: assigned, update: `spec: {name: b}`, want: "spec.name: name is immutable"},
		"its namespace cannot change":    {base: assigned, update: `spec: {namespace: b}`, want: "spec.namespace: namespace is immutable"},
		"a member's name of 63":          {base: member, create: `metadata: {name: ` + strings.Repeat("a", 63) + `}`},
		"a member's name of 64":          {base: member, create: `metadata: {name: ` + strings.Repeat("a", 64) + `}`, want: memberName},
		"a member's name with a dot":     {base: member, create: `metadata: {name: a.b}`, want: memberName},
		"home cannot move":               {base: kind, update: pod(`volumeMounts: {home: /root}`), want: "spec.podTemplate.volumeMounts.home: home is immutable"},
		"pictures with one source":       {base: kind, create: `spec: {spawner: {icon: {url: a}, logo: {` + configMap + `}}}`},
		"an icon with none":              {base: kind, create: `spec: {spawner: {icon: {}}}`, want: "spec.spawner.icon" + onePicture},
		"a logo with two":                {base: kind, create: `spec: {spawner: {logo: {url: a, ` + configMap + `}}}`, want: "spec.spawner.logo" + onePicture},
		"no probe":                       {base: kind, create: pod(`activityProbe: {}`), want: oneProbe},
		"two probes":                     {base: kind, create: pod(`activityProbe: {podExec: {script: a}, ` + jupyter + `}`), want: oneProbe},
		"an interval at the default min": {base: kind, create: pod(`activityProbe: {probeIntervalSeconds: 300, ` + jupyter + `}`)},
		"an interval under it": {
			base: kind, create: pod(`activityProbe: {probeIntervalSeconds: 299, ` + jupyter + `}`),
			want: "spec.podTemplate.activityProbe: minProbeIntervalSeconds (default 300) cannot exceed probeIntervalSeconds",
		},
		"a Jupyter probe that is off": {
			base: kind, create: pod(`activityProbe: {jupyter: {lastActivity: false, portId: web}}`),
			want: "spec.podTemplate.activityProbe.jupyter: lastActivity must be true",
		},
		"an exempting activity rule":      {base: kind, create: activity(`pauseWorkspace: false`)},
		"an activity rule with no effect": {base: kind, create: activity(``), want: "spec.activityRules[0].effect: set pauseWorkspace"},
		"a denial with a message":         {base: kind, create: filter(anywhere, `api: {deny: true, denyMessage: {text: never}}`)},
		"a message with no denial":        {base: kind, create: filter(anywhere, `api: {denyMessage: {text: never}}`), want: needsDeny},
		"a message with deny false":       {base: kind, create: filter(anywhere, `api: {deny: false, denyMessage: {text: never}}`), want: needsDeny},
		"a filter with no effect":         {base: kind, create: filter(anywhere, ``), want: "spec.filterRules[0].effect: set ui or api"},
		"a match with no selector":        {base: kind, create: filter(``, `ui: {hide: true}`), want: oneSelector},
		"a match with two":                {base: kind, create: filter(anywhere+`, matchPodConfig: {selector: {}}`, `ui: {hide: true}`), want: oneSelector},
		"an existing account":             {base: kind, create: pod(`serviceAccount: {name: a}`)},
		"one with annotations":            {base: kind, create: pod(`serviceAccount: {name: a, annotations: {a: b}}`), want: ownAccount},
		"one with roles":                  {base: kind, create: pod(`serviceAccount: {name: a, clusterRoles: [{name: view}]}`), want: ownAccount},
		"a role with a colon":             {base: kind, create: pod(`serviceAccount: {clusterRoles: [{name: "team:view"}]}`)},
		"a role named ..": {
			base: kind, create: pod(`serviceAccount: {clusterRoles: [{name: ".."}]}`),
			want: "spec.podTemplate.serviceAccount.clusterRoles[0].name: name cannot be . or ..",
		},
	}

	crds := []string{"../../deploy/charts/berth-hub/crd", "../../deploy/charts/berth-agent/crd"}
	c, err := client.New(fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: crds}).Cluster("hub").Config(), client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			manifest, err := jsonpatch.MergePatch(toJSON(t, tc.base), toJSON(t, tc.create))
			if err != nil {
				t.Fatal(err)
			}
			var object unstructured.Unstructured
			if err := object.UnmarshalJSON(manifest); err != nil {
				t.Fatal(err)
			}
			object.SetGenerateName("test-")
			err = c.Create(t.Context(), &object)
			if err == nil && tc.update != "" {
				err = c.Patch(t.Context(), &object, client.RawPatch(types.MergePatchType, toJSON(t, tc.update)))
			}
			if diff := cmp.Diff(tc.want, brokenRules(t, err)); diff != "" {
				t.Errorf("broken rules (-want +got):\n%s", diff)
			}
		})
	}
}

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	if text == "" {
		return []byte("{}")
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// brokenRules gives each cause as "field: message", less the value that some servers put between them.
func brokenRules(t *testing.T, err error) string {
	t.Helper()
	if err == nil {
		return ""
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		t.Fatal(err)
	}
	var rules []string
	for _, cause := range status.ErrStatus.Details.Causes {
		message := strings.TrimPrefix(cause.Message, "Invalid value: ")
		if strings.HasPrefix(message, `"`) {
			_, message, _ = strings.Cut(message, `": `)
		}
		if cause.Field != "" && cause.Field != "<nil>" {
			message = fmt.Sprintf("%s: %s", cause.Field, message)
		}
		rules = append(rules, message)
	}
	return strings.Join(rules, "\n")
}
