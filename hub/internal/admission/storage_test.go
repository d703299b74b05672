package admission

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func storage(fields string) string { return "spec: {storage: {" + fields + "}}" }

func (s *suite) testStorageRules(t *testing.T) {
	for name, tc := range map[string]struct {
		patch string
		want  reply
	}{
		"storage and a home claim":    {`spec: {storage: {type: Common}, podTemplate: {volumes: {home: a}}}`, refused("spec")},
		"no type anywhere":            {storage(`size: 1Gi`), refused("spec.storage.type")},
		"a size without a unit":       {storage(`type: PerWorkspace, size: 20`), refused("spec.storage.size")},
		"a retained ephemeral home":   {storage(`type: Ephemeral, retain: true`), refused("spec.storage")},
		"a directory that would lie":  {storage(`type: Ephemeral, directories: [{name: a, mountPath: /a}]`), refused("spec.storage")},
		"a claim for the wrong type":  {storage(`type: PerWorkspace, commonClaimName: a`), refused("spec.storage")},
		"a claim and a class":         {storage(`type: Common, commonClaimName: a, storageClassName: b`), refused("spec.storage")},
		"another's home as the claim": {storage(`type: Common, commonClaimName: berth-home-a`), refused("spec.storage.commonClaimName")},
		"a directory named home":      {storage(`type: Common, directories: [{name: home, mountPath: /a}]`), refused("spec.storage.directories[0].name")},
		"a directory over the home":   {storage(`type: Common, directories: [{name: a, mountPath: /home/user}]`), refused("spec.storage.directories[0].mountPath")},
	} {
		t.Run(name, func(t *testing.T) { equal(t, tc.want, s.author.create(t, object(t, workspace, tc.patch))) })
	}

	ws := object(t, workspace, storage(`type: Ephemeral`))
	equal(t, reply{}, s.author.create(t, ws))
	for _, step := range []struct {
		fields string
		want   reply
	}{
		{`type: PerWorkspace, size: 2Gi, directories: [{name: a, mountPath: /a}, {name: b, mountPath: /b, ephemeral: true}]`, reply{}},
		{`type: Common`, refused("spec")},
		{`type: Ephemeral, directories: null`, refused("spec")},
		{`size: 1Gi`, refused("spec.storage.size")},
		{`storageClassName: other`, refused("spec.storage.storageClassName")},
		{`directories: []`, refused("spec.storage.directories")},
		{`directories: [{name: a, mountPath: /a, ephemeral: true}]`, refused("spec.storage.directories")},
		{`directories: [{name: a, mountPath: /moved}], size: 3Gi, retain: true`, reply{}},
	} {
		t.Log(step.fields)
		equal(t, step.want, s.author.patch(t, ws, storage(step.fields)))
	}
	equal(t, refused("spec"), s.author.patch(t, ws, `spec: {storage: null, podTemplate: {volumes: {home: a}}}`))
}

func (s *suite) testStorageDefaults(t *testing.T) {
	shell := object(t, `{apiVersion: berth.dev/v1alpha1, kind: WorkspaceKind, metadata: {name: shell}}`)
	must(t, s.admin.Get(t.Context(), client.ObjectKeyFromObject(shell), shell))
	homely := object(t, `{apiVersion: berth.dev/v1alpha1, kind: WorkspaceKind, metadata: {name: homely}}`)
	homely.Object["spec"] = shell.Object["spec"]
	must(t, unstructured.SetNestedStringMap(homely.Object, map[string]string{"type": "Common", "size": "5Gi", "commonClaimName": "shared"}, "spec", "storage"))
	must(t, s.admin.Create(t.Context(), homely))

	for patch, want := range map[string]map[string]string{
		``:                                      {"type": "Common", "size": "5Gi", "commonClaimName": "shared"},
		storage(`storageClassName: fast`):       {"type": "Common", "size": "5Gi", "storageClassName": "fast"},
		storage(`type: PerWorkspace`):           {"type": "PerWorkspace", "size": "5Gi"},
		storage(`type: Ephemeral`):              {"type": "Ephemeral"},
		pod(`volumes: {home: a}`):               nil,
		storage(`type: PerWorkspace, size: 9G`): {"type": "PerWorkspace", "size": "9G"},
	} {
		ws := object(t, workspace, `spec: {kind: homely}`, patch)
		for _, request := range []func() reply{
			func() reply { return s.author.create(t, ws) },
			func() reply { return s.author.patch(t, ws, `spec: {storage: null}`) },
		} {
			equal(t, reply{}, request())
			got, _, err := unstructured.NestedStringMap(ws.Object, "spec", "storage")
			must(t, err)
			equal(t, want, got)
		}
	}
}
