package admission

import (
	"context"
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	workspace     = `{apiVersion: berth.dev/v1alpha1, kind: Workspace, metadata: {namespace: team, generateName: w-}, spec: {kind: shell}}`
	operation     = `{apiVersion: berth.dev/v1alpha1, kind: WorkspaceOperation, metadata: {namespace: team, generateName: o-}, spec: {workspace: absent, type: Restart}}`
	memberCluster = `{apiVersion: berth.dev/v1alpha1, kind: MemberCluster, metadata: {generateName: m-}}`
	badSelector   = `{matchExpressions: [{key: a, operator: In}]}`
)

func (s *suite) testWorkspaceRules(t *testing.T) {
	for name, tc := range map[string]struct {
		patch string
		want  reply
	}{
		"an unknown image":    {pod(`options: {imageConfig: v9}`), refused("options.imageConfig")},
		"an unknown size":     {pod(`options: {podConfig: huge}`), refused("options.podConfig")},
		"a superseded image":  {pod(`options: {imageConfig: old}`), warned(`imageConfig "old" is superseded by "base": "Newer\nPython"`)},
		"a bad label":         {pod(`podMetadata: {labels: {a: "b c"}}`), refused("podMetadata.labels")},
		"a bad annotation":    {pod(`podMetadata: {annotations: {"a b": c}}`), refused("podMetadata.annotations")},
		"reserved keys":       {pod(`podMetadata: {labels: {berth.dev/a: b}, annotations: {Member.Berth.dev/a: b}}`), refused("podMetadata.labels", "podMetadata.annotations")},
		"a similar key":       {pod(`podMetadata: {labels: {myberth.dev/a: b}}`), reply{}},
		"the kind's label":    {pod(`podMetadata: {labels: {tier: mine}}`), warned(`pod label "tier" has no effect: WorkspaceKind "shell" sets it`)},
		"the kind's variable": {pod(`env: [{name: MINE}, {name: PREFIX}]`), refused("env[1].name")},
		"bad variables": {
			pod(`env: [{name: "A=B"}, {name: B, valueFrom: {}}, {name: C, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: D, value: "\0"}]`),
			refused("env[0].name", "env[1].valueFrom", "env[2].valueFrom", "env[3].value"),
		},
		"nested mounts":             {pod(`volumes: {home: a, data: [{pvcName: a, mountPath: /home/user/a..b}]}`), reply{}},
		"data in place of the home": {pod(`volumes: {data: [{pvcName: a, mountPath: /home/user}]}`), reply{}},
		"colliding mounts": {
			pod(`volumes: {home: a, data: [{pvcName: a, mountPath: /home/user/}, {pvcName: a, mountPath: /a}],
				secrets: [{secretName: shared, mountPath: /a/.}], configMaps: [{configMapName: shared, mountPath: /cache}]}`),
			refused("volumes.data[0].mountPath", "volumes.secrets[0].mountPath", "volumes.configMaps[0].mountPath"),
		},
		"malformed mounts": {
			pod(`volumes: {data: [{pvcName: a, mountPath: /a/..}, {pvcName: a, mountPath: "/a:ro"}, {pvcName: a, mountPath: /.}]}`),
			refused("volumes.data[0].mountPath", "volumes.data[1].mountPath", "volumes.data[2].mountPath"),
		},
		"a bad selector": {`spec: {placement: {clusterSelector: ` + badSelector + `}}`, refused("spec.placement.clusterSelector.matchExpressions[0].values")},
		"bad tolerations": {
			`spec: {placement: {tolerations: [{operator: Exists}, {value: a}, {key: a, operator: Exists, value: b}, {key: a, operator: Is, effect: Never}]}}`,
			refused("spec.placement.tolerations[1].key", "spec.placement.tolerations[2].value",
				"spec.placement.tolerations[3].operator", "spec.placement.tolerations[3].effect"),
		},
		"oneself as owner":          {`spec: {owner: author}`, reply{}},
		"another owner":             {`spec: {owner: lead}`, refused("spec.owner")},
		"hosted agents' namespace":  {`metadata: {namespace: berth-hosted}`, refused("metadata.namespace")},
		"the hub's namespace":       {`metadata: {namespace: berth-system}`, refused("metadata.namespace")},
		"a value of the wrong type": {`spec: {podTemplate: text}`, refused("spec.podTemplate")},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, tc.want, s.author.create(t, object(t, workspace, tc.patch)))
		})
	}

	t.Run("an update is held to the same rules, and told the valid options", func(t *testing.T) {
		ws := object(t, workspace)
		must(t, s.author.Create(t.Context(), ws))
		err := s.author.Patch(t.Context(), ws, client.RawPatch(types.MergePatchType, toJSON(t, pod(`options: {podConfig: huge}`))))
		equal(t, []metav1.StatusCause{{
			Type: metav1.CauseTypeFieldValueInvalid, Field: "spec.podTemplate.options.podConfig",
			Message: `Invalid value: "huge": WorkspaceKind "shell" has no such option; choose one of "small", "gpu"`,
		}}, causes(t, err))
	})
	t.Run("field managers are tracked only from the first server-side apply", func(t *testing.T) {
		created, applied := object(t, workspace), object(t, workspace, `metadata: {name: applied, generateName: null}`)
		must(t, s.author.Create(t.Context(), created))
		equal(t, 0, len(created.GetManagedFields()))
		for _, ws := range []*unstructured.Unstructured{applied, object(t, workspace, `metadata: {generateName: null, name: `+created.GetName()+`}`)} {
			must(t, s.author.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(ws), client.FieldOwner("gitops")))
			equal(t, true, slices.ContainsFunc(ws.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "gitops" }))
		}
	})
	t.Run("only an admin gives away or takes over", func(t *testing.T) {
		ws := object(t, workspace, `spec: {owner: someone}`)
		equal(t, reply{}, s.lead.create(t, ws))
		equal(t, reply{}, s.author.patch(t, ws, `spec: {paused: true}`))
		equal(t, refused("spec.owner"), s.author.patch(t, ws, `spec: {owner: author}`))
		equal(t, reply{}, s.lead.patch(t, ws, `spec: {owner: author}`))
	})
	t.Run("a deprecated kind warns", func(t *testing.T) {
		must(t, s.admin.Create(t.Context(), object(t, shellKind, `{metadata: {name: aged}, spec: {spawner: {deprecated: true, deprecationMessage: Use shell}}}`)))
		equal(t, warned(`WorkspaceKind "aged" is deprecated: "Use shell"`), s.author.create(t, object(t, workspace, `spec: {kind: aged}`)))
	})
}

func (s *suite) setStatus(t *testing.T, o client.Object, fields string) {
	t.Helper()
	must(t, s.admin.Status().Patch(t.Context(), o, client.RawPatch(types.MergePatchType, toJSON(t, "status: {"+fields+"}"))))
}

func (s *suite) testWorkspaceDefaults(t *testing.T) {
	k := object(t, shellKind, `metadata: {name: drifting}`)
	must(t, s.admin.Create(t.Context(), k))
	manifest := func() *berth.Workspace {
		return &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "plain"}, Spec: berth.WorkspaceSpec{Kind: "drifting"}}
	}
	created, calls := manifest(), s.calls.Load()
	must(t, s.author.Create(t.Context(), created))
	equal(t, 2, s.calls.Load()-calls)
	equal(t, []string{berth.FinalizerWorkspace}, created.Finalizers)
	equal(t, berth.WorkspaceSpec{
		Kind: "drifting", Owner: "author",
		PodTemplate: berth.WorkspacePodTemplate{Options: berth.WorkspaceOptions{ImageConfig: "base", PodConfig: "small"}},
	}, created.Spec)

	// Neither another user nor another default changes what the same manifest means.
	equal(t, reply{}, s.admin.patch(t, k, pod(`options: {podConfig: {spawner: {default: gpu}}}`)))
	replaced := manifest()
	must(t, s.lead.Update(t.Context(), s.withVersion(t, replaced, &berth.Workspace{})))
	equal(t, created.Spec, replaced.Spec)
	equal(t, created.Finalizers, replaced.Finalizers)
	equal(t, created.Generation, replaced.Generation)
}

func (s *suite) testBrokenKind(t *testing.T) {
	ws := object(t, workspace, `spec: {kind: late}`, pod(`options: {imageConfig: v9}, env: [{name: PREFIX}], volumes: {data: [{pvcName: a, mountPath: /cache}]}`))
	equal(t, warned(`WorkspaceKind "late" does not exist; the workspace shows Error until an admin creates it`), s.author.create(t, ws))
	equal(t, reply{}, s.author.patch(t, ws, `spec: {paused: true}`))

	// The kind that appears lacks the image, and takes the variable and the path.
	must(t, s.admin.Create(t.Context(), object(t, shellKind, `metadata: {name: late}`)))
	equal(t, reply{}, s.author.patch(t, ws, `spec: {paused: false}`))
	equal(t, reply{}, s.author.patch(t, ws, pod(`options: {imageConfig: base}`)))
	var stored berth.Workspace
	must(t, s.author.Get(t.Context(), client.ObjectKeyFromObject(ws), &stored))
	equal(t, berth.WorkspaceOptions{ImageConfig: "base"}, stored.Spec.PodTemplate.Options)
}

func (s *suite) testReferences(t *testing.T) {
	secret := func(name string) string { return pod(`volumes: {secrets: [{secretName: %s, mountPath: /s}]}`, name) }
	configMap := func(name string) string {
		return pod(`volumes: {configMaps: [{configMapName: %s, mountPath: /c}]}`, name)
	}
	env := func(source, name string) string {
		return pod(`env: [{name: A, valueFrom: {%s: {name: %s, key: a, optional: true}}}]`, source, name)
	}
	unreadable := func(kind, name string) string {
		return fmt.Sprintf(`user "author" may not get %s %q, so cannot give it to a workspace; ask an admin for that right`, kind, name)
	}
	const token = " holds a token for the cluster's API, which no workspace may use; name another"
	const internal = ` "internal" belongs to Berth itself; name another`
	for name, tc := range map[string]struct {
		user        *user
		patch, want string
	}{
		"a readable Secret":             {s.author, secret("shared"), ""},
		"one that does not exist yet":   {s.author, secret("absent"), ""},
		"an unreadable Secret":          {s.author, secret("private"), unreadable("Secret", "private")},
		"its absence is not revealed":   {s.author, secret("nothing"), unreadable("Secret", "nothing")},
		"its type is not revealed":      {s.author, secret("token"), unreadable("Secret", "token")},
		"an unreadable ConfigMap":       {s.author, configMap("private"), unreadable("ConfigMap", "private")},
		"a Secret in a variable":        {s.author, env("secretKeyRef", "private"), unreadable("Secret", "private")},
		"a ConfigMap in a variable":     {s.author, env("configMapKeyRef", "private"), unreadable("ConfigMap", "private")},
		"a name that is a path":         {s.lead, env("secretKeyRef", "a/b"), `"a/b" cannot be the name of a Secret`},
		"a ServiceAccount's token":      {s.lead, secret("token"), `Secret "token"` + token},
		"a bootstrap token":             {s.lead, secret("bootstrap"), `Secret "bootstrap"` + token},
		"Berth's own Secret":            {s.lead, secret("internal"), "Secret" + internal},
		"Berth's own ConfigMap":         {s.lead, configMap("internal"), "ConfigMap" + internal},
		"Berth's own claim":             {s.lead, pod(`volumes: {home: internal}`), "PersistentVolumeClaim" + internal},
		"a member's copied pull Secret": {s.lead, secret("berth-pull-a"), `Secret "berth-pull-a" has the prefix "berth-pull-", which is Berth's own; name another`},
	} {
		t.Run(name, func(t *testing.T) {
			err := tc.user.Create(t.Context(), object(t, workspace, tc.patch))
			if tc.want == "" {
				must(t, err)
				return
			}
			var messages []string
			for _, cause := range causes(t, err) {
				messages = append(messages, cause.Message)
			}
			equal(t, []string{"Forbidden: " + tc.want}, messages)
		})
	}
	t.Run("an update answers only for what it adds", func(t *testing.T) {
		ws := object(t, workspace, secret("private"))
		must(t, s.lead.Create(t.Context(), ws))
		equal(t, reply{}, s.author.patch(t, ws, configMap("shared")))
		equal(t, refused("env"), s.author.patch(t, ws, env("secretKeyRef", "other")))
	})
}

func (s *suite) testFilters(t *testing.T) {
	k := object(t, shellKind, `metadata: {name: filtered}`)
	must(t, s.admin.Create(t.Context(), k))
	create := func(namespace, options string) (client.Object, reply) {
		ws := object(t, workspace, `{metadata: {namespace: `+namespace+`}, spec: {kind: filtered}}`, pod(`options: {%s}`, options))
		return ws, s.author.create(t, ws)
	}
	early, got := create("guests", `podConfig: gpu`)
	equal(t, reply{}, got)

	const guests = `{matchNamespace: {selector: {matchLabels: {tier: guest}}}}`
	equal(t, reply{}, s.admin.patch(t, k, `spec: {filterRules: [
		{scope: WORKSPACE_KIND, match: [`+guests+`], effect: {api: {deny: true, denyMessage: {text: Staff only}}}},
		{scope: POD_CONFIG, match: [`+guests+`, {matchPodConfig: {selector: {matchLabels: {gpu: "1"}}}}], effect: {api: {deny: true}}},
		{scope: IMAGE_CONFIG, match: [{matchPodConfig: {selector: {matchLabels: {gpu: "1"}}}}], effect: {ui: {hide: true}}},
		{scope: IMAGE_CONFIG, match: [{matchImageConfig: {selector: {matchLabels: {cuda: "12"}}}}], effect: {api: {deny: true}}}]}`))
	var err error
	eventually(t, func(ctx context.Context) bool {
		err = s.author.Create(ctx, object(t, workspace, `{metadata: {namespace: guests}, spec: {kind: filtered}}`), client.DryRunAll)
		return apierrors.IsInvalid(err)
	})
	equal(t, []metav1.StatusCause{{
		Type: metav1.CauseTypeForbidden, Field: "spec.kind",
		Message: `Forbidden: a filter rule of WorkspaceKind "filtered" denies "filtered" here: "Staff only"`,
	}}, causes(t, err))

	_, got = create("guests", `podConfig: gpu`)
	equal(t, refused("spec.kind", "options.podConfig"), got)
	_, got = create("team", `imageConfig: cuda`)
	equal(t, refused("options.imageConfig"), got)
	trainer, got := create("team", `imageConfig: cuda, podConfig: gpu`) // an earlier rule matches, and only hides
	equal(t, reply{}, got)
	equal(t, refused("options.imageConfig"), s.author.patch(t, trainer, pod(`options: {podConfig: small}`)))

	equal(t, reply{}, s.author.patch(t, early, pod(`env: [{name: A}]`)))
	equal(t, reply{}, s.author.patch(t, early, pod(`options: {podConfig: small}`)))
	equal(t, refused("options.podConfig"), s.author.patch(t, early, pod(`options: {podConfig: gpu}`)))
}

func (s *suite) testOperations(t *testing.T) {
	ws := object(t, workspace, `metadata: {name: restarted}`)
	must(t, s.author.Create(t.Context(), ws))
	manifest := func(name string, pod types.UID) *berth.WorkspaceOperation {
		return &berth.WorkspaceOperation{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name},
			Spec:       berth.WorkspaceOperationSpec{Workspace: "restarted", Type: berth.OperationRestart, PodUID: pod},
		}
	}
	s.setStatus(t, ws, `podTemplatePod: {uid: first}`)
	defaulted, explicit := manifest("defaulted", ""), manifest("explicit", "other")
	must(t, s.author.Create(t.Context(), defaulted))
	must(t, s.author.Create(t.Context(), explicit))
	s.setStatus(t, ws, `podTemplatePod: {uid: second}`)
	replaced := manifest("defaulted", "")
	must(t, s.author.Update(t.Context(), s.withVersion(t, replaced, &berth.WorkspaceOperation{})))
	equal(t, []types.UID{"first", "other", "first"}, []types.UID{defaulted.Spec.PodUID, explicit.Spec.PodUID, replaced.Spec.PodUID})
	equal(t, refused("spec.workspace"), s.onlooker.create(t, manifest("unasked", "")))

	t.Log("only the owner or an admin may ask")
	equal(t, reply{}, s.lead.patch(t, ws, `spec: {owner: another, sharing: {users: [author]}}`))
	equal(t, refused("spec.workspace"), s.author.create(t, manifest("by-a-guest", "")))
	equal(t, reply{}, s.lead.create(t, manifest("by-an-admin", "")))
	early := manifest("early", "")
	early.Spec.Workspace = "absent"
	equal(t, refused("spec.workspace"), s.author.create(t, early))
}

func (s *suite) testMembers(t *testing.T) {
	for name, tc := range map[string]struct {
		spec string
		want reply
	}{
		"all is well": {`namespaceSelector: {matchLabels: {a: b}}, taints: [{key: a/b, value: c, effect: NoSchedule}],
			defaults: {namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}}`, reply{}},
		"a bad selector": {`namespaceSelector: ` + badSelector, refused("spec.namespaceSelector.matchExpressions[0].values")},
		"bad taints": {
			`taints: [{key: a/b/c, effect: NoSchedule}, {key: a, value: "b c", effect: NoSchedule}, {key: a, effect: NoSchedule}]`,
			refused("spec.taints[0].key", "spec.taints[1].value", "spec.taints[2]"),
		},
		"a bad label":      {`defaults: {namespaceLabels: {a: "b c"}}`, refused("spec.defaults.namespaceLabels")},
		"a reserved label": {`defaults: {namespaceLabels: {berth.dev/managed: "false"}}`, refused("spec.defaults.namespaceLabels")},
	} {
		t.Run(name, func(t *testing.T) {
			m := object(t, memberCluster)
			must(t, s.admin.Create(t.Context(), m))
			equal(t, tc.want, s.admin.patch(t, m, "spec: {"+tc.spec+"}"))
			equal(t, tc.want, s.admin.create(t, object(t, memberCluster, "spec: {"+tc.spec+"}")))
		})
	}
}
