package workspace_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (s *subject) awaitPendingRestart(want bool) {
	s.t.Helper()
	s.awaitStatus("pendingRestart "+strconv.FormatBool(want), func(status *member.AssignedWorkspaceStatus) bool {
		return status.PendingRestart == want
	})
}

// settle returns once the agent has had the chance to act on all that came before. Its witness goes
// through the same watches and the same queue several times over.
func (s *subject) settle() {
	s.t.Helper()
	witness := newSubject(s.t).assign()
	witness.running()
	witness.change(pause)
	witness.await(berth.WorkspacePaused, berth.ReasonPaused)
}

func TestOnlyTheOwnerOrAnOperationReplacesARunningPod(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign()
	uid := s.running()

	s.change(func(s *spec) { s.PreferredNode = "two" })
	s.awaitPendingRestart(false)
	s.change(func(s *spec) { s.Intent = "same pod" })
	s.awaitPendingRestart(false)
	s.change(addEnv("FROM_KIND"))
	s.awaitPendingRestart(true)
	editStatus(s, s.pod(), func(pod *corev1.Pod) { pod.Status.Conditions, pod.Status.ContainerStatuses[0].Ready = nil, false })
	s.await(berth.WorkspacePending, berth.ReasonNotReady, "port 8888")
	s.settle()
	s.keeps(uid)

	s.change(func(s *spec) { s.ReplacePods = append(s.ReplacePods, uid) })
	uid = s.replaced(uid)
	if env := read(s, s.pod()).Spec.Containers[0].Env; len(env) != 1 || s.ws.Status.PendingRestart {
		t.Errorf("after the restart, env is %v and pendingRestart is %v", env, s.ws.Status.PendingRestart)
	}

	s.change(func(s *spec) { s.Intent, s.Template.Image.Image = "new image", "lab:2" })
	if s.running() == uid || read(s, s.pod()).Spec.Containers[0].Image != "lab:2" {
		t.Error("the owner's change was reported as Running before its pod was")
	}
}

func TestAMistakeInTheKindLeavesARunningPodRunning(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign()
	uid := s.running()
	s.change(func(s *spec) { s.Template.PodMetadata.Labels = map[string]string{"not a key": ""} })
	s.await(berth.WorkspaceRunning, berth.ReasonRunning, "before the next restart", "not a key")
	s.change(func(s *spec) { s.ReplacePods = append(s.ReplacePods, uid) })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "not a key", "keeps running")
	s.keeps(uid)
}

// mutateEverything installs a webhook that changes the namespace's pods and StatefulSets, and never
// twice in the same way.
func (s *subject) mutateEverything() {
	var calls atomic.Int64
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		path := "/spec/containers/0/workingDir"
		if req.Kind.Kind == "StatefulSet" {
			path = "/spec/template" + path
		}
		return admission.Patched("", webhook.JSONPatchOp{Operation: "add", Path: path, Value: "/" + strconv.FormatInt(calls.Add(1), 10)})
	})})
	s.t.Cleanup(server.Close)
	on := func(group, resource string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
		return admissionv1.RuleWithOperations{
			Operations: operations,
			Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}
	}
	s.create(&admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "mutate.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules:                   []admissionv1.RuleWithOperations{on("", "pods", admissionv1.Create), on("apps", "statefulsets", admissionv1.Create, admissionv1.Update)},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.ws.Spec.Namespace}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
	s.eventually("the webhook in force", func() bool {
		set, err := render.StatefulSet(s.ws, &render.Storage{})
		s.must(err)
		set.OwnerReferences = nil
		s.must(bed.admin.Create(s.t.Context(), set, client.DryRunAll))
		return calls.Load() > 0
	})
}

func TestNothingIsWrittenAtRest(t *testing.T) {
	s := newSubject(t)
	s.create(s.namespace())
	s.mutateEverything()
	uid := s.assign(bind("view"), func(s *spec) { s.Template.ServiceAccount.Annotations = map[string]string{"cloud/role": "a"} }).running()
	s.change(addEnv("FROM_KIND"))
	s.awaitPendingRestart(true)

	paused := newSubject(t).assign()
	paused.running()
	paused.change(pause)
	paused.await(berth.WorkspacePaused, berth.ReasonPaused)
	waiting := newSubject(t).assign(func(s *spec) { s.Template.Volumes.Home = "absent" })
	waiting.await(berth.WorkspacePending, berth.ReasonMissingObject)

	writes := func() []string { return slices.Concat(s.writes(), paused.writes(), waiting.writes()) }
	before := writes()
	edit(s, s.pod(), func(pod *corev1.Pod) { pod.Annotations["foreign"] = "wakes the reconciler" })
	s.settle()
	s.whileAgentIsAway(func() {})
	s.settle()
	if diff := cmp.Diff(before, writes()); diff != "" {
		t.Errorf("writes at rest (+):\n%s", diff)
	}
	s.keeps(uid)
	if generation := read(s, s.set()).Generation; generation != 2 {
		t.Errorf("the StatefulSet's spec was written %d times, want 2", generation)
	}
}
