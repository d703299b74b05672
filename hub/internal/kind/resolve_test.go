package kind

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func fromYAML[T any](tb testing.TB, text string) *T {
	tb.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		tb.Fatal(err)
	}
	return &value
}

func shellKind(tb testing.TB) *berth.WorkspaceKind {
	return fromYAML[berth.WorkspaceKind](tb, `
metadata: {name: shell}
spec:
  spawner: {displayName: Shell, description: A shell}
  podTemplate:
    volumeMounts: {home: /home/user}
    ports: [{id: web, protocol: HTTP, defaultDisplayName: Web}]
    podMetadata: {labels: {tier: admin}}
    command: [sh]
    args: [-l]
    workingDir: /work
    lifecycle: {preStop: {exec: {command: [sync]}}}
    envFrom: [{secretRef: {name: keys}}]
    probes: {readinessProbe: {exec: {command: [ready]}}}
    extraEnv: [{name: PREFIX, value: '{{ httpPathPrefix "web" }}{{ httpPathPrefix "absent" }}'}]
    extraVolumes: [{name: cache, emptyDir: {}}]
    extraVolumeMounts: [{name: cache, mountPath: /cache/}]
    sharedMemorySize: 2Gi
    initContainers: [{name: setup, image: setup}]
    sidecars: [{name: proxy, image: proxy}]
    serviceAccount: {name: robot}
    imagePullSecrets: [{name: registry}]
    runtimeClassName: sandbox
    priorityClassName: low
    securityContext: {fsGroup: 100}
    containerSecurityContext: {runAsUser: 1000}
    options:
      imageConfig:
        spawner: {default: v3}
        values:
        - {id: v1, spawner: {displayName: One}, redirect: {to: v2}, spec: {image: "shell:1", ports: [{id: web, port: 81}]}}
        - {id: v2, spawner: {displayName: Two}, redirect: {to: v3}, spec: {image: "shell:2", ports: [{id: web, port: 82}]}}
        - {id: v3, spawner: {displayName: Three}, spec: {image: "shell:3", ports: [{id: web, port: 83}]}}
      podConfig:
        spawner: {default: small}
        values:
        - {id: tiny, spawner: {displayName: Tiny}, redirect: {to: small}, spec: {}}
        - {id: small, spawner: {displayName: Small}, spec: {resources: {requests: {cpu: 1}}}}
`)
}

func workspaceWith(tb testing.TB, podTemplate string) *berth.Workspace {
	return fromYAML[berth.Workspace](tb, `{metadata: {namespace: team, name: thesis}, spec: {kind: shell, podTemplate: {`+podTemplate+`}}}`)
}

func TestResolveMergesKindAndChoices(t *testing.T) {
	k := shellKind(t)
	ws := workspaceWith(t, `options: {imageConfig: v1}, podMetadata: {labels: {tier: mine, topic: birds}, annotations: {a: b}},
  volumes: {home: files, data: [{pvcName: genomes, mountPath: /home/user/data}]},
  env: [{name: PREFIX, value: mine}, {name: RAW, value: "{{ 1 }}"}]`)
	kindBefore, wsBefore := k.DeepCopy(), ws.DeepCopy()
	want := Resolution{
		Scheduling: &k.Spec.Scheduling,
		Options: *fromYAML[berth.ResolvedOptions](t, `
imageConfig: {desired: v3, redirectChain: [{source: v1, target: v2}, {source: v2, target: v3}]}
podConfig: {desired: small}`),
		Template: *fromYAML[member.Template](t, `
podMetadata: {labels: {tier: admin, topic: birds}, annotations: {a: b}}
image: {image: "shell:1", ports: [{id: web, port: 81}]}
size: {resources: {requests: {cpu: 1}}}
command: [sh]
args: [-l]
workingDir: /work
lifecycle: {preStop: {exec: {command: [sync]}}}
envFrom: [{secretRef: {name: keys}}]
env: [{name: PREFIX, value: /workspace/connect/team/thesis/web/}, {name: RAW, value: "{{ 1 }}"}]
probes: {readinessProbe: {exec: {command: [ready]}}}
homePath: /home/user
volumes: {home: files, data: [{pvcName: genomes, mountPath: /home/user/data}]}
extraVolumes: [{name: cache, emptyDir: {}}]
extraVolumeMounts: [{name: cache, mountPath: /cache/}]
sharedMemorySize: 2Gi
initContainers: [{name: setup, image: setup}]
sidecars: [{name: proxy, image: proxy}]
serviceAccount: {name: robot}
imagePullSecrets: [{name: registry}]
runtimeClassName: sandbox
priorityClassName: low
securityContext: {fsGroup: 100}
containerSecurityContext: {runAsUser: 1000}`),
	}
	got, err := Resolve(k, ws)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Resolve() (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(kindBefore, k) + cmp.Diff(wsBefore, ws); diff != "" {
		t.Errorf("Resolve() changed its inputs:\n%s", diff)
	}
}

func TestRedirected(t *testing.T) {
	for options, want := range map[string]bool{"": false, "imageConfig: v3": false, "imageConfig: v2": true, "podConfig: tiny": true} {
		got, err := Resolve(shellKind(t), workspaceWith(t, "options: {"+options+"}"))
		if err != nil || got.Redirected() != want {
			t.Errorf("with {%s}: Redirected() = %t, %v; want %t", options, got.Redirected(), err, want)
		}
	}
}

func TestResolveErrors(t *testing.T) {
	redirectV3 := func(to berth.OptionID) func(*berth.KindPodTemplate) {
		return func(p *berth.KindPodTemplate) { p.Options.ImageConfig.Values[2].Redirect = &berth.Redirect{To: to} }
	}
	const volumes = "spec.podTemplate.volumes."
	for name, tc := range map[string]struct {
		edit          func(*berth.KindPodTemplate)
		choices, want string
	}{
		"unknown image": {choices: `options: {imageConfig: v9}`, want: `imageConfig "v9" is not on the menu; choose one of "v1", "v2", "v3"`},
		"unknown size":  {choices: `options: {podConfig: huge}`, want: `podConfig "huge" is not on the menu; choose one of "tiny", "small"`},
		"self-loop":     {edit: redirectV3("v3"), want: `imageConfig redirects form a cycle, "v3" -> "v3"; an admin must remove one`},
		"a chain into a cycle": {
			edit: redirectV3("v2"), choices: `options: {imageConfig: v1}`,
			want: `imageConfig redirects form a cycle, "v1" -> "v2" -> "v3" -> "v2"; an admin must remove one`,
		},
		"dead end": {
			edit: redirectV3("v4"),
			want: `imageConfig "v3" redirects to "v4", which is not on the menu; an admin must add it or remove the redirect`,
		},
		"failing template": {
			edit: func(p *berth.KindPodTemplate) { p.ExtraEnv = []corev1.EnvVar{{Name: "A", Value: "{{ nope }}"}} },
			want: `an admin must correct extraEnv "A": template: value:1: function "nope" not defined`,
		},
		"data over the home": {
			choices: `volumes: {home: files, data: [{pvcName: a, mountPath: /home//user/.}]}`,
			want:    volumes + `data[0].mountPath: Invalid value: "/home//user/.": the home claim "files" is already mounted there; choose another path`,
		},
		"a Secret over the kind's mount": {
			choices: `volumes: {secrets: [{secretName: a, mountPath: /cache}]}`,
			want:    volumes + `secrets[0].mountPath: Invalid value: "/cache": the kind's volume "cache" is already mounted there; choose another path`,
		},
		"a path that climbs": {
			choices: `volumes: {configMaps: [{configMapName: a, mountPath: /a/..b/../c}]}`,
			want:    volumes + `configMaps[0].mountPath: Invalid value: "/a/..b/../c": must not contain ".."`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := shellKind(t)
			if tc.edit != nil {
				tc.edit(&k.Spec.PodTemplate)
			}
			want := `WorkspaceKind "shell": ` + tc.want
			if _, err := Resolve(k, workspaceWith(t, tc.choices)); err == nil || err.Error() != want {
				t.Errorf("Resolve() = %v\nwant        %s", err, want)
			}
		})
	}
}

func TestExpand(t *testing.T) {
	large := strings.Repeat("x", maxTemplateBytes)
	doubling := `{{ $a := "xx" }}` + strings.Repeat(`{{ $a = F $a $a }}`, 60)
	for name, tc := range map[string]struct {
		text, want string
		refused    bool
	}{
		"plain text has no limit":       {text: large + "}}", want: large + "}}"},
		"a condition":                   {text: `{{ with httpPathPrefix "web" }}{{ printf "%sapi 100%%5" . }}{{ end }}`, want: "/web/api 100%5"},
		"only a definition":             {text: `{{ define "a" }}b{{ end }}`},
		"text over the limit":           {text: large + "{{ 1 }}", refused: true},
		"output over the limit":         {text: `{{ $a := "` + large[:1024] + `" }}` + strings.Repeat("{{ $a }}", 33), refused: true},
		"a silent loop":                 {text: `{{ range 9000000000000 }}{{ end }}`, refused: true},
		"a loop in a branch":            {text: `{{ if 0 }}{{ else }}{{ with 1 }}{{ range 9 }}{{ end }}{{ end }}{{ end }}`, refused: true},
		"recursion":                     {text: `{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, refused: true},
		"a block":                       {text: `{{ block "a" 1 }}b{{ end }}`, refused: true},
		"doubling by print":             {text: strings.ReplaceAll(doubling, "F", "print"), refused: true},
		"doubling by printf":            {text: strings.ReplaceAll(doubling, "F", `printf "%s%s"`), refused: true},
		"doubling by an escaper":        {text: strings.ReplaceAll(doubling, "F", "urlquery"), refused: true},
		"a width":                       {text: `{{ printf "%-999999d" 1 }}`, refused: true},
		"an argument of the wrong type": {text: `{{ httpPathPrefix 1 }}`, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Expand(tc.text, func(id berth.PortID) string { return "/" + string(id) + "/" })
			if got != tc.want || (err != nil) != tc.refused {
				t.Errorf("Expand() = %.80q, %v; want %.80q, refused: %t", got, err, tc.want, tc.refused)
			}
		})
	}
}

// A change to one of these values would restart every workspace in a fleet at its next upgrade.
func TestIntentIsPinned(t *testing.T) {
	const nothingChosen = "44136fa355b3678a1146"
	for choices, want := range map[string]string{
		``: nothingChosen,
		`podMetadata: {labels: {}, annotations: {}}, volumes: {data: [], secrets: [], configMaps: []}, env: []`: nothingChosen,
		`options: {imageConfig: v1, podConfig: small}, podMetadata: {labels: {b: c, a: b}, annotations: {d: e}},
  volumes: {home: files, data: [{pvcName: a, mountPath: /a, readOnly: true}],
  secrets: [{secretName: b, mountPath: /b, defaultMode: 420}], configMaps: [{configMapName: c, mountPath: /c, defaultMode: 420}]},
  env: [{name: A, value: b}, {name: B, valueFrom: {secretKeyRef: {name: a, key: b}}}, {name: C, valueFrom: {configMapKeyRef: {name: a, key: b}}},
  {name: D, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: E, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]`: "a6598a25468b8198e7bd",
	} {
		ws := workspaceWith(t, choices)
		ws.Spec.Paused, ws.Spec.DisplayName, ws.Spec.Owner, ws.Spec.Placement.Cluster = true, "Thesis", "owner", "east"
		if got := Intent(ws); got != want {
			t.Errorf("Intent({%s}) = %s, want %s", choices, got, want)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	k, ws := shellKind(b), workspaceWith(b, `volumes: {home: files}`)
	for b.Loop() {
		if _, err := Resolve(k, ws); err != nil {
			b.Fatal(err)
		}
	}
}

func TestResolveLocatesJupyterForTheProbe(t *testing.T) {
	for name, tc := range map[string]struct {
		port  berth.PortID
		proxy *berth.HTTPProxy
		want  member.JupyterServer
	}{
		"under the prefix":       {port: "web", want: member.JupyterServer{Port: 83, BasePath: "/workspace/connect/team/thesis/web/"}},
		"with the prefix gone":   {port: "web", proxy: &berth.HTTPProxy{RemovePathPrefix: true}, want: member.JupyterServer{Port: 83, BasePath: "/"}},
		"a port the image lacks": {port: "lab", want: member.JupyterServer{BasePath: "/workspace/connect/team/thesis/lab/"}},
	} {
		t.Run(name, func(t *testing.T) {
			k := shellKind(t)
			k.Spec.PodTemplate.Ports[0].HTTPProxy = tc.proxy
			k.Spec.PodTemplate.ActivityProbe = &berth.ActivityProbe{ProbeIntervalSeconds: 9, MinProbeIntervalSeconds: 3, Jupyter: &berth.JupyterProbe{PortID: tc.port}}
			got, err := Resolve(k, workspaceWith(t, ""))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(&member.ActivityProbe{IntervalSeconds: 9, RetrySeconds: 3, Jupyter: &tc.want}, got.Template.ActivityProbe); diff != "" {
				t.Errorf("the probe (-want +got):\n%s", diff)
			}
		})
	}
}
