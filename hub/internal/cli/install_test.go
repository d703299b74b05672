package cli

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/hub/internal/join"
)

// TestInstall plays the hub's pod and its webhook. Each step builds on the last.
func TestInstall(t *testing.T) {
	blank := world.blank
	start(t, "install --context blank --url http://hub.test").fails("/url")
	start(t, "install --context blank --print").succeeds()
	equal(t, reload(t, blank, &corev1.Namespace{ObjectMeta: named("", systemNamespace)}), false)

	equal(t, start(t, "install --context blank --service-type NodePort --node-port 30443 --wait=false").succeeds(), "hub installed in namespace berth-system\n")

	t.Log("the wait names what the pod lacks, and ends only when the webhook answers")
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "hub", Labels: map[string]string{"app.kubernetes.io/name": release.Hub}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "hub", Image: "berth.local/absent"}}},
	}
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: "RuntimeDefault"}}
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	must(t, blank.Create(t.Context(), pod))
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "hub", State: corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such image"},
	}}}
	must(t, blank.Status().Update(t.Context(), pod))
	install := start(t, "install --context blank")
	install.shows("pod hub is in ImagePullBackOff: no such image")
	must(t, blank.Delete(t.Context(), pod))
	install.shows("the webhook does not answer yet")
	redirectWebhooks(t)
	install.succeeds()
	var stored berth.WorkspaceList
	must(t, blank.List(t.Context(), &stored))
	equal(t, len(stored.Items), 0)

	t.Log("the server's warnings are shown")
	create := start(t, "create a --context blank --kind shell --dry-run=server")
	create.fails(`kind "shell" does not exist, and the hub has no others`)
	must(t, blank.Create(t.Context(), &berth.Workspace{ObjectMeta: named("default", "a"), Spec: berth.WorkspaceSpec{Kind: "shell"}}))
	pause := start(t, "pause a --context blank --wait=false")
	pause.succeeds()
	equal(t, pause.stderr.String(), "Warning: the kind is deprecated\n")

	t.Run("join derives the hub's address", checkDerivedURL)
}

// redirectWebhooks puts a webhook that sets the owner, as the hub's does, in the place of the chart's.
func redirectWebhooks(t *testing.T) {
	t.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/owner", "admin")).WithWarnings("the kind is deprecated")
	})})
	t.Cleanup(server.Close)
	must(t, world.blank.Delete(t.Context(), &admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: named("", release.Hub)}))
	mutating := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named("", release.Hub)}
	reload(t, world.blank, mutating)
	for i := range mutating.Webhooks {
		mutating.Webhooks[i].ClientConfig = admissionregistrationv1.WebhookClientConfig{
			URL:      &server.URL,
			CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}
	}
	must(t, world.blank.Update(t.Context(), mutating))
}

func checkDerivedURL(t *testing.T) {
	blank := world.blank
	const command = "join west --context blank --print agent"
	start(t, command).fails("none has started")
	must(t, blank.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(systemNamespace, join.InfoConfigMap)}))
	start(t, command).fails("give the address that members dial with --hub-url")

	for name, tc := range map[string]struct {
		address string
		ready   corev1.ConditionStatus
	}{"a": {"192.0.2.1", corev1.ConditionUnknown}, "b": {"2001:db8::2", corev1.ConditionTrue}} {
		must(t, blank.Create(t.Context(), &corev1.Node{ObjectMeta: named("", name), Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: tc.address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: tc.ready}},
		}}))
	}
	start(t, command).shows("--hub-url=https://[2001:db8::2]:30443")

	service := &corev1.Service{ObjectMeta: named(systemNamespace, release.Hub)}
	reload(t, blank, service)
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	must(t, blank.Update(t.Context(), service))
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.test"}}
	must(t, blank.Status().Update(t.Context(), service))
	start(t, command).shows("--hub-url=https://lb.test:443")
}
