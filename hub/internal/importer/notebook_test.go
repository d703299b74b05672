package importer

import (
	"fmt"
	"strings"
	"testing"
)

func notebookWith(metadata, container, pod string) string {
	if !strings.Contains(container, "image:") {
		container = "image: 'lab:1', " + container
	}
	return fmt.Sprintf("{apiVersion: kubeflow.org/v1beta1, kind: Notebook, metadata: {%s}, spec: {template: {spec: {containers: [{name: nb, %s}], %s}}}}",
		metadata, container, pod)
}

func TestNotebookPod(t *testing.T) {
	for name, tc := range map[string]struct {
		metadata, container, pod string
		// kind and workspace give values under spec.podTemplate.
		kind, workspace map[string]string
		warned          []string
	}{
		"the controller's defaults": {
			kind: map[string]string{"securityContext": "{fsGroup: 100}", "containerSecurityContext": "{}", "serviceAccount": "{name: default}", "workingDir": "/home/jovyan"},
		},
		"an empty security context gets no fsGroup": {pod: "securityContext: {}", kind: map[string]string{"securityContext": "{}"}},
		"the first port, and an image that is always pulled": {
			container: "image: 'host:5000/lab', ports: [{name: web, containerPort: 80}, {containerPort: 22}], livenessProbe: {tcpSocket: {port: web}}",
			kind: map[string]string{
				"options.imageConfig.values": `[{id: default, spawner: {displayName: lab}, spec: {image: "host:5000/lab", imagePullPolicy: Always, ports: [{id: notebook, port: 80}]}}]`,
				"probes":                     "{livenessProbe: {tcpSocket: {port: 80}}}",
			},
			warned: []string{"containers[0].ports[1]"},
		},
		"the old URL path": {
			container: "args: [--base=/notebook/team/nb, /notebook/team/nb2], readinessProbe: {httpGet: {path: /notebook/team/nb/api, port: notebook-port}}",
			kind:      map[string]string{"args": "[--base=$(NB_PREFIX), /notebook/team/nb2]", "probes": "{readinessProbe: {tcpSocket: {port: 8888}}}"},
			warned:    []string{"containers[0].args[0]", "containers[0].readinessProbe.httpGet.path"},
		},
		"headers are not templates": {
			metadata: `annotations: {notebooks.kubeflow.org/http-headers-request-set: '{"A":"{{x"}', notebooks.kubeflow.org/http-rewrite-uri: /lab}`,
			kind:     map[string]string{"ports": `[{id: notebook, protocol: HTTP, defaultDisplayName: Notebook, httpProxy: {requestHeaders: {set: {A: '{{ "{{" }}x'}}}}]`},
			warned:   []string{"metadata.annotations[notebooks.kubeflow.org/http-rewrite-uri]"},
		},
		"each variable once": {
			container: "envFrom: [{prefix: S_, secretRef: {name: s}}, {configMapRef: {name: absent}}], env: [{name: A, value: a}, {name: NB_PREFIX}, {name: A, value: b}]",
			kind:      map[string]string{"envFrom": "[{prefix: S_, secretRef: {name: s}}, {configMapRef: {name: absent}}]"},
			workspace: map[string]string{"env": "[{name: A, value: b}]"},
			warned:    []string{"containers[0].env[1]", "containers[0].env[2]"},
		},
		"hooks": {
			container: "lifecycle: {postStart: {httpGet: {path: /warm, port: notebook-port}}, preStop: {exec: {command: [save, /notebook/team/nb/api]}}}",
			kind:      map[string]string{"lifecycle": "{postStart: {httpGet: {path: /warm, port: 8888}}, preStop: {exec: {command: [save, /notebook/team/nb/api]}}}"},
			warned:    []string{"containers[0].lifecycle.preStop"},
		},
		"part of a claim is not a home": {
			container: "volumeMounts: [{name: home-volume, mountPath: /home/jovyan, subPath: me}, {name: s, mountPath: /s}, {name: gone, mountPath: /g}]",
			pod:       "volumes: [{name: home-volume, persistentVolumeClaim: {claimName: c}}, {name: s, secret: {secretName: s, defaultMode: 0400}}]",
			kind: map[string]string{
				"volumeMounts":      "{home: /mnt/home}",
				"extraVolumes":      "[{name: imported-home-volume, persistentVolumeClaim: {claimName: c}}]",
				"extraVolumeMounts": "[{name: imported-home-volume, mountPath: /home/jovyan, subPath: me}]",
			},
			workspace: map[string]string{"volumes": "{secrets: [{secretName: s, mountPath: /s, defaultMode: 256}]}"},
			warned:    []string{"containers[0].volumeMounts[2]"},
		},
		"other containers share the home and keep their own context": {
			container: "image: lab, workingDir: /work, volumeMounts: [{name: h, mountPath: /work}]}, {name: main, image: side",
			pod:       "initContainers: [{name: i, image: i, volumeMounts: [{name: h, mountPath: /h}]}], volumes: [{name: h, persistentVolumeClaim: {claimName: c}}]",
			kind: map[string]string{
				"volumeMounts":   "{home: /work}",
				"workingDir":     "/work",
				"initContainers": "[{name: i, image: i, resources: {}, securityContext: {}, volumeMounts: [{name: home-volume, mountPath: /h}]}]",
				"sidecars":       "[{name: notebook-main, image: side, resources: {}, securityContext: {}}]",
			},
			workspace: map[string]string{"volumes": "{home: c}"},
			warned:    []string{"containers", "containers[1]"},
		},
		"nothing is dropped silently": {
			metadata:  `labels: {access-ml-pipeline: "true", berth.dev/x: z}`,
			container: "tty: true, Args: [x], terminationMessagePolicy: File",
			pod:       "hostNetwork: true, restartPolicy: Always",
			workspace: map[string]string{"podMetadata": `{labels: {access-ml-pipeline: "true"}}`},
			warned:    []string{"metadata.labels.access-ml-pipeline", "metadata.labels[berth.dev/x]", "containers[0].tty", "containers[0].Args", "hostNetwork"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects, warnings := mustImport(t, notebookWith("name: nb, namespace: team, "+tc.metadata, tc.container, tc.pod))
			for path, want := range tc.kind {
				expectAt(t, objects[0], "spec.podTemplate."+path, want)
			}
			for path, want := range tc.workspace {
				expectAt(t, objects[1], "spec.podTemplate."+path, want)
			}
			expectWarnedFields(t, warnings, tc.warned...)
		})
	}
}

func TestOnlyEqualNotebooksShareAKind(t *testing.T) {
	objects, _ := mustImport(t,
		notebookWith("namespace: a, name: b-c", "", ""),
		notebookWith("namespace: a-b, name: c", "image: other", ""),
		notebookWith("namespace: d, name: e", "env: [{name: MINE}]", ""))
	if len(objects) != 5 || objects[0].GetName() == objects[1].GetName() {
		t.Fatalf("want two kinds and three workspaces, got %v", objects)
	}
	for workspace, kind := range []int{0, 1, 0} {
		expectAt(t, objects[2+workspace], "spec.kind", objects[kind].GetName())
	}
}
