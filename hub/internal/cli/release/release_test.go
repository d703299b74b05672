package release_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/hub/internal/cli/release"
)

const (
	namespace = "berth-system"
	agentURL  = "hubURL: https://hub.test\n"
	podValues = `
imagePullSecrets: [{name: registry}]
metrics: {service: false}
extraEnv: [{name: GOGC, value: "50"}]
podLabels: {team: platform, app.kubernetes.io/name: ignored}
podAnnotations: {a: "1", b: "2"}
priorityClassName: system-cluster-critical
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
`
	everyHubValue = podValues + `
url: https://hub.test
service: {type: NodePort, nodePort: 30443, annotations: {internal: "true"}}
nats: {url: "wss://nats.test", caBundle: "PEM\n"}
`
	everyAgentValue = podValues + agentURL + `
caBundle: "PEM\n"
proxy: {urlSecret: proxy, noProxy: [.corp.test]}
networkPolicy: {allowFrom: [{namespaceSelector: {matchLabels: {team: ops}}}]}
`
)

func newRelease(t *testing.T, chart, values string) release.Release {
	t.Helper()
	r := release.Release{Chart: chart, Namespace: namespace, Values: release.Values{}}
	if values != "" {
		must(t, yaml.Unmarshal([]byte(values), &r.Values))
	}
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func render(t *testing.T, chart, values string) string {
	t.Helper()
	manifests, err := newRelease(t, chart, values).Render(t.Context())
	must(t, err)
	return manifests
}

func deployment(t *testing.T, manifests string) (d appsv1.Deployment) {
	t.Helper()
	decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			t.Fatal("the manifests have no Deployment")
		} else {
			must(t, err)
		}
		if object.GetKind() == "Deployment" {
			must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &d, true))
			return d
		}
	}
}

func checkRestricted(t *testing.T, pod corev1.PodTemplateSpec) {
	t.Helper()
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	must(t, err)
	level := podsecurity.LevelVersion{Level: podsecurity.LevelRestricted, Version: podsecurity.LatestVersion()}
	if result := policy.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		t.Errorf("the pod is not restricted: %s", result.ForbiddenDetail())
	}
}

func TestChartsRenderTheSameRestrictedPod(t *testing.T) {
	own, shared := []string{"--namespace=berth-system"}, []string{"--metrics-listen=:8080", "--leader-elect=true", "--log-level=info"}
	hub := slices.Concat(own, shared, []string{"--listen=:8443", "--webhook-listen=:9443", "--ca-lifetime=87600h",
		"--member-grace=15s", "--link-lifetime=2m", "--session-lifetime=12h"})
	agent := slices.Concat(own, []string{"--hub-url=https://hub.test", "--token-secret=berth-join-token", "--image=berth.local/berth:dev",
		"--key-lifetime=2160h", "--transfers-per-node=2", "--image-pull-policy=IfNotPresent", "--storage-image=berth.local/seaweedfs:dev"})
	store := []string{"--store-retention=720h", "--store-dir=/var/lib/berth/store"}
	for name, tc := range map[string]struct {
		chart, values string
		args          []string
	}{
		"the hub's defaults":   {release.Hub, "", slices.Concat(hub, store)},
		"the agent's defaults": {release.Agent, agentURL, slices.Concat(agent, shared)},
		"every hub value": {release.Hub, everyHubValue, slices.Concat(hub, []string{
			"--url=https://hub.test", "--nats-url=wss://nats.test", "--nats-ca-file=/etc/berth/nats/ca.crt",
		}, store)},
		"every agent value": {release.Agent, everyAgentValue, slices.Concat(agent, []string{
			`--allow-from={"namespaceSelector":{"matchLabels":{"team":"ops"}}}`,
		}, shared, []string{"--ca-file=/etc/berth/ca/ca.crt"})},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := render(t, tc.chart, tc.values)
			if diff := cmp.Diff(manifests, render(t, tc.chart, tc.values)); diff != "" {
				t.Errorf("a second render differs:\n%s", diff)
			}
			pod := deployment(t, manifests).Spec.Template
			checkRestricted(t, pod)
			container := pod.Spec.Containers[0]
			if !*container.SecurityContext.ReadOnlyRootFilesystem {
				t.Error("the root file system is writable")
			}
			if diff := cmp.Diff(tc.args, container.Args); diff != "" {
				t.Errorf("args (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAgentNeverProxiesItsOwnAPIServer(t *testing.T) {
	fromSecret := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: "proxy"}, Key: "url",
	}}
	for values, want := range map[string][]corev1.EnvVar{
		"": nil,
		"proxy: {url: 'http://proxy.test:3128'}": {
			{Name: "HTTPS_PROXY", Value: "http://proxy.test:3128"}, {Name: "NO_PROXY", Value: "$(KUBERNETES_SERVICE_HOST)"},
		},
		"proxy: {urlSecret: proxy, noProxy: [.corp.test, 10.0.0.0/8]}": {
			{Name: "HTTPS_PROXY", ValueFrom: fromSecret}, {Name: "NO_PROXY", Value: "$(KUBERNETES_SERVICE_HOST),.corp.test,10.0.0.0/8"},
		},
	} {
		got := deployment(t, render(t, release.Agent, agentURL+values)).Spec.Template.Spec.Containers[0].Env
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("env with %q (-want +got):\n%s", values, diff)
		}
	}
}

func TestNewCABundleReplacesThePod(t *testing.T) {
	before := deployment(t, render(t, release.Agent, agentURL+"caBundle: one")).Spec.Template
	after := deployment(t, render(t, release.Agent, agentURL+"caBundle: two")).Spec.Template
	if cmp.Equal(before, after) {
		t.Error("the pod's template is the same with another bundle")
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for name, tc := range map[string]struct{ chart, values, want string }{
		"a misspelt key":                      {release.Hub, "imgae: x", "imgae"},
		"a URL without TLS":                   {release.Hub, "url: http://hub.test", "/url"},
		"NATS without WebSocket":              {release.Hub, "nats: {url: 'nats://nats.test'}", "/nats/url"},
		"a domain with no URL":                {release.Hub, "gateway: {domain: berth.test}", "gateway.url"},
		"an issuer with no client":            {release.Hub, "{url: 'https://hub.test', oidc: {issuer: 'https://id.test'}}", "oidc.clientID"},
		"a certificate for the members' name": {release.Hub, "{url: 'https://hub.test', gateway: {url: 'https://hub.test:443', tlsSecret: tls}}", "another host name"},
		"no hub":                              {release.Agent, "", "hubURL"},
		"credentials in the clear":            {release.Agent, agentURL + "proxy: {url: 'http://a:b@proxy.test'}", "/proxy/url"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := newRelease(t, tc.chart, tc.values).Render(t.Context()); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Render() = %v, want an error that names %s", err, tc.want)
			}
		})
	}
}
