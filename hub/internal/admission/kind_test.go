package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const shellKind = `
apiVersion: berth.dev/v1alpha1
kind: WorkspaceKind
metadata: {generateName: k-}
spec:
  spawner: {displayName: Shell, description: A shell}
  podTemplate:
    volumeMounts: {home: /home/user}
    ports: [{id: web, protocol: HTTP, defaultDisplayName: Web}]
    podMetadata: {labels: {tier: admin}}
    extraEnv: [{name: PREFIX, value: '{{ httpPathPrefix "web" }}'}]
    extraVolumes: [{name: cache, emptyDir: {}}]
    extraVolumeMounts: [{name: cache, mountPath: /cache}]
    options:
      imageConfig:
        spawner: {default: base}
        values:
        - {id: base, spawner: {displayName: Base}, spec: {image: shell, ports: [{id: web, port: 8080}]}}
        - id: old
          spawner: {displayName: Old}
          redirect: {to: base, message: {level: Info, text: "Newer\nPython"}}
          spec: {image: old, ports: [{id: web, port: 8080}]}
        - {id: cuda, spawner: {displayName: CUDA, labels: [{key: cuda, value: "12"}]}, spec: {image: cuda, ports: [{id: web, port: 8080}]}}
      podConfig:
        spawner: {default: small}
        values:
        - {id: small, spawner: {displayName: Small}, spec: {resources: {requests: {cpu: 1}}}}
        - {id: gpu, spawner: {displayName: GPU, labels: [{key: gpu, value: "1"}]}, spec: {}}
`

func images(entries ...string) string {
	return pod(`options: {imageConfig: {values: [%s]}}`, strings.Join(entries, ", "))
}

func sizes(entries ...string) string {
	return pod(`options: {podConfig: {values: [%s]}}`, strings.Join(entries, ", "))
}

func option(id, fields string) string {
	return fmt.Sprintf(`{id: %s, spawner: {displayName: Title}, %s}`, id, fields)
}

const imageSpec = `spec: {image: shell, ports: [{id: web, port: 8080}]}`

func (s *suite) testKindRules(t *testing.T) {
	const (
		web      = `id: web, protocol: HTTP, defaultDisplayName: Web`
		probe    = `podTemplate: {activityProbe: {jupyter: {lastActivity: true, portId: web}}}`
		pauseAll = `{config: {secondsSinceActive: 7200}, effect: {pauseWorkspace: true}}`
		image0   = "options.imageConfig.values[0]."
		size0    = "options.podConfig.values[0]."
		values   = ".selector.matchExpressions[0].values"
	)
	script := func(text string) string { return pod(`activityProbe: {podExec: {script: %q}}`, text) }
	activity := func(rules string) string { return `spec: {` + probe + `, activityRules: [` + rules + `]}` }
	exempt := func(match string) string {
		return `{config: {secondsSinceActive: 16}, match: {` + match + `}, effect: {pauseWorkspace: false}}`
	}
	filter := func(scope, match, effect string) string {
		return `spec: {filterRules: [{scope: ` + scope + `, match: [{` + match + `}], effect: {` + effect + `}}]}`
	}
	for name, tc := range map[string]struct {
		patch string
		want  reply
	}{
		"bad pod metadata":        {pod(`podMetadata: {labels: {a: "b c"}, annotations: {berth.dev/a: b}}`), refused("podMetadata.labels", "podMetadata.annotations")},
		"bad account annotations": {pod(`serviceAccount: {annotations: {"a b": c}}`), refused("serviceAccount.annotations")},
		"a negative /dev/shm":     {pod(`sharedMemorySize: -1Gi`), refused("sharedMemorySize")},
		"bad templates": {
			pod(`extraEnv: [{name: A, value: "{{ open"}, {name: B, value: "{{ httpPathPrefix }}"}, {name: C, value: "{{ range 9 }}{{ end }}"}]`),
			refused("extraEnv[0].value", "extraEnv[1].value", "extraEnv[2].value"),
		},
		"a template with an unknown port": {
			pod(`extraEnv: [{name: A, value: '{{ httpPathPrefix "wbe" }}'}]`),
			warned(`spec.podTemplate.extraEnv[0].value: httpPathPrefix "wbe" gives nothing, since the kind has no such port`),
		},
		"bad headers": {
			pod(`ports: [{%s, httpProxy: {requestHeaders: {set: {A: "{{ nope }}"}, add: {"B C": d}}}}]`, web),
			refused("ports[0].httpProxy.requestHeaders.set[A]", "ports[0].httpProxy.requestHeaders.add"),
		},
		"a filter that does nothing": {filter("POD_CONFIG", `matchNamespace: {selector: {}}`, `ui: {hide: false}`), refused("spec.filterRules[0].effect")},
		"a kind filter on images":    {filter("WORKSPACE_KIND", `matchImageConfig: {selector: {}}`, `api: {hide: true}`), refused("spec.filterRules[0].match[0]")},
		"a bad filter selector": {
			filter("POD_CONFIG", `matchPodConfig: {selector: `+badSelector+`}`, `api: {deny: true}`),
			refused("spec.filterRules[0].match[0].matchPodConfig" + values),
		},
		"no shebang":               {script("echo\n#!/bin/sh"), refused("activityProbe.podExec.script")},
		"no interpreter":           {script("#! \n/bin/sh"), refused("activityProbe.podExec.script")},
		"a shebang of 255":         {script("#!" + strings.Repeat("a", 253) + "\necho"), reply{}},
		"a shebang of 256":         {script("#!" + strings.Repeat("a", 254) + "\necho"), refused("activityProbe.podExec.script")},
		"a probe of no port":       {pod(`activityProbe: {jupyter: {lastActivity: true, portId: other}}`), refused("activityProbe.jupyter.portId")},
		"an exemption, then all":   {activity(exempt(`matchNamespace: {selector: {matchLabels: {a: b}}}`) + ", " + pauseAll), reply{}},
		"a bad activity selector":  {activity(exempt(`matchNamespace: {selector: ` + badSelector + `}`)), refused("spec.activityRules[0].match.matchNamespace" + values)},
		"two catch-alls":           {activity(exempt(``) + ", " + pauseAll), refused("spec.activityRules[1]")},
		"a rule after a catch-all": {activity(pauseAll + ", " + exempt(`matchPodConfig: {selector: {matchLabels: {a: b}}}`)), refused("spec.activityRules[1]")},
		"pausing with no probe":    {`spec: {activityRules: [` + pauseAll + `]}`, refused("spec.activityRules[0].effect.pauseWorkspace")},
		"a short idle time": {
			activity(strings.Replace(pauseAll, "7200", "7199", 1)),
			warned("spec.activityRules[0]: secondsSinceActive (7199) is under twice probeIntervalSeconds (3600), so pauses may come late"),
		},
		"unknown defaults": {
			pod(`options: {imageConfig: {spawner: {default: a}}, podConfig: {spawner: {default: b}}}`),
			refused("options.imageConfig.spawner.default", "options.podConfig.spawner.default"),
		},
		"an image's bad ports": {
			images(option("base", `spec: {image: shell, ports: [{id: web, port: 80}, {id: other, port: 80}]}`)),
			refused(image0+"spec.ports[1].id", image0+"spec.ports[1].port"),
		},
		"a port that images use is renamed": {
			pod(`ports: [{id: other, protocol: HTTP, defaultDisplayName: Web}], extraEnv: null`),
			refused(image0+"spec.ports[0].id", "options.imageConfig.values[1].spec.ports[0].id", "options.imageConfig.values[2].spec.ports[0].id"),
		},
		"a self-loop": {images(option("base", `redirect: {to: base}, `+imageSpec)), refused(image0 + "redirect.to")},
		"a cycle":     {sizes(option("small", `redirect: {to: b}, spec: {}`), option("b", `redirect: {to: small}, spec: {}`)), refused(size0 + "redirect.to")},
		"a dead end":  {sizes(option("small", `redirect: {to: b}, spec: {}`)), refused(size0 + "redirect.to")},
		"a bad size": {
			sizes(option("small", `spec: {resources: {requests: {cpu: 2, memory: -1}, limits: {cpu: 1}}, nodeSelector: {a: "b c"}, tolerations: [{value: a}],
				affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [`+badSelector+`]}}}}`)),
			refused(size0+"spec.resources.requests[cpu]", size0+"spec.resources.requests[memory]", size0+"spec.nodeSelector",
				size0+"spec.tolerations[0].key", size0+"spec.affinity.nodeAffinity"),
		},
		"Berth's volume names": {
			pod(`extraVolumes: [{name: cache}, {name: data-volume-x}, {name: home-volume}, {name: data-volume-12}, {name: berth-shm}]`),
			refused("extraVolumes[2].name", "extraVolumes[3].name", "extraVolumes[4].name"),
		},
		"bad sources of variables": {
			pod(`envFrom: [{secretRef: {name: a}}, {prefix: A_}, {configMapRef: {name: B}}, {prefix: "=", secretRef: {name: a}}]`),
			refused("envFrom[1]", "envFrom[2].configMapRef.name", "envFrom[3].prefix"),
		},
		"bad hooks":                   {pod(`lifecycle: {postStart: {}, preStop: {exec: {}}}`), refused("lifecycle.postStart", "lifecycle.preStop.exec.command")},
		"a mounted volume is removed": {pod(`extraVolumes: null`), refused("extraVolumeMounts[0].name")},
		"colliding mounts": {
			pod(`extraVolumeMounts: [{name: cache, mountPath: /home/user/}, {name: cache, mountPath: /a}, {name: cache, mountPath: /a/}]`),
			refused("extraVolumeMounts[0].mountPath", "extraVolumeMounts[2].mountPath"),
		},
		"a sidecar mounts the home": {pod(`sidecars: [{name: a, image: b, volumeMounts: [{name: home-volume, mountPath: /home/user}]}]`), reply{}},
		"bad containers": {
			pod(`initContainers: [{name: main, image: b}, {name: a}], sidecars: [{name: a, image: b, volumeMounts: [{name: other, mountPath: /a}]}]`),
			refused("initContainers[0].name", "initContainers[1].image", "sidecars[0].name", "sidecars[0].volumeMounts[0].name"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, tc.want, s.admin.create(t, object(t, shellKind, tc.patch)))
			k := object(t, shellKind)
			must(t, s.admin.Create(t.Context(), k))
			equal(t, tc.want, s.admin.patch(t, k, tc.patch))
		})
	}
	equal(t, refused("volumeMounts.home"), s.admin.create(t, object(t, shellKind, pod(`volumeMounts: {home: /a/../b}`))))
}

// No controller runs here, so the kind's status counts no workspace.
func (s *suite) testKindInUse(t *testing.T) {
	k := object(t, shellKind, `metadata: {name: busy}`)
	must(t, s.admin.Create(t.Context(), k))
	users := make([]client.Object, 4)
	for i := range users {
		users[i] = object(t, workspace, fmt.Sprintf(`{metadata: {name: busy-%d}, spec: {kind: busy, paused: true, podTemplate: {options: {podConfig: gpu}}}}`, i))
		must(t, s.author.Create(t.Context(), users[i]))
	}
	err := s.admin.Delete(t.Context(), k)
	if status, ok := errors.AsType[*apierrors.StatusError](err); !ok || !apierrors.IsConflict(err) {
		t.Errorf("deleting the kind gave %v, want Conflict", err)
	} else {
		equal(t, `admission webhook "workspacekinds.validate.berth.dev" denied the request: `+
			`WorkspaceKind "busy" is used by team/busy-0, team/busy-1, team/busy-2 and 1 more; delete its workspaces first`, status.ErrStatus.Message)
	}
	equal(t, refused("options.imageConfig.values[0].spec"), s.admin.patch(t, k, images(option("base", `spec: {image: other, ports: [{id: web, port: 8080}]}`))))
	equal(t, refused("options.podConfig.values"), s.admin.patch(t, k, sizes(option("small", `spec: {}`))))
	equal(t, refused("options.podConfig.values[1].spec"), s.admin.patch(t, k, sizes(option("small", `spec: {}`), option("gpu", `spec: {nodeSelector: {a: b}}`))))
	// An option in use may be reordered, retitled and redirected, and the others changed or removed.
	equal(t, reply{}, s.admin.patch(t, k, sizes(option("gpu", `redirect: {to: small}, spec: {}`), option("small", `spec: {}`))))
	equal(t, reply{}, s.admin.patch(t, k, images(option("base", imageSpec))))

	for _, ws := range users {
		equal(t, reply{}, s.admin.patch(t, ws, `metadata: {finalizers: null}`))
		must(t, s.author.Delete(t.Context(), ws))
	}
	must(t, s.admin.Delete(t.Context(), k))
}

// A kind that was stored before a rule existed answers only for the parts that an edit touches.
func (s *suite) testKindEdit(t *testing.T) {
	configuration := &registrationv1.ValidatingWebhookConfiguration{}
	configuration.Name = configurationName
	selectKinds := func(selector string) {
		patch := toJSON(t, `webhooks: [{name: workspacekinds.validate.berth.dev, objectSelector: {matchExpressions: `+selector+`}}]`)
		must(t, s.admin.Patch(t.Context(), configuration, client.RawPatch(types.StrategicMergePatchType, patch)))
	}
	selectKinds(`[{key: legacy, operator: DoesNotExist}]`)
	defer selectKinds(`null`)
	k := object(t, shellKind, `metadata: {labels: {legacy: "true"}}`,
		pod(`podMetadata: {labels: {a: "b c"}}, extraEnv: [{name: A, value: "{{"}], extraVolumes: null, activityProbe: {podExec: {script: echo}}`),
		images(option("base", `redirect: {to: gone}, spec: {image: shell, ports: [{id: other, port: 80}]}`)),
		`spec: {filterRules: [{scope: POD_CONFIG, match: [{matchNamespace: {selector: {}}}], effect: {ui: {hide: false}}}]}`)
	eventually(t, func(ctx context.Context) bool { return s.admin.Create(ctx, k) == nil })

	equal(t, reply{}, s.admin.patch(t, k, `{metadata: {labels: null}, spec: {spawner: {hidden: true}}}`))
	equal(t, refused("extraEnv[0].value"), s.admin.patch(t, k, pod(`extraEnv: [{name: A, value: "{{"}, {name: B}]`)))
	equal(t, refused("activityProbe.podExec.script", "options.imageConfig.values[0].spec.ports[0].id"),
		s.admin.patch(t, k, pod(`ports: [{id: web, protocol: HTTP, defaultDisplayName: Site}]`)))
}
