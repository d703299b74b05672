package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/internal/stack"
)

func (s *scenario) setKind(name string, change func(*berth.KindPodTemplate)) {
	s.Helper()
	edit(s, hub.Client, client.ObjectKey{Name: name}, func(kind *berth.WorkspaceKind) { change(&kind.Spec.PodTemplate) })
}

func (s *scenario) awaitPendingRestart(name string) (ws *berth.Workspace) {
	s.Helper()
	s.eventually("pendingRestart", func() error {
		if ws = s.get(name); !ws.Status.PendingRestart {
			return errors.New("it is false")
		}
		return nil
	})
	return ws
}

// Invariant 7.
func TestOnlyTheOwnerOrAnOperationRestarts(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("edited", requesting("10m"))
	ws := s.run("a", on(east), ofKind(kind))
	added := corev1.EnvVar{Name: "ADDED", Value: "later"}
	s.setKind(kind, func(t *berth.KindPodTemplate) { t.ExtraEnv = []corev1.EnvVar{added} })
	s.awaitPendingRestart("a")
	s.setMember(east, func(c *berth.MemberCluster) { c.Spec.Defaults.RegistryMirror = "mirror.example.com" })
	s.set("a", func(spec *berth.WorkspaceSpec) { spec.DisplayName = "Renamed" })
	s.await("a", berth.WorkspaceRunning)
	s.must(s.untouched(ws))

	restart := &berth.WorkspaceOperation{ObjectMeta: s.meta("restart"), Spec: berth.WorkspaceOperationSpec{Workspace: "a", Type: berth.OperationRestart}}
	s.must(hub.Client.Create(s.ctx, restart))
	s.eventually("the restart to succeed", func() error {
		if s.must(hub.Client.Get(s.ctx, s.key("restart"), restart)); restart.Status.State != berth.OperationSucceeded {
			return fmt.Errorf("its status is %+v", restart.Status)
		}
		return nil
	})
	restarted := s.awaitNewPod(ws)
	if env := s.pod(restarted).Spec.Containers[0].Env; restarted.Status.PendingRestart || !slices.Contains(env, added) {
		t.Errorf("pendingRestart is %v, with env %v", restarted.Status.PendingRestart, env)
	}

	s.set("a", func(spec *berth.WorkspaceSpec) {
		spec.PodTemplate.Env = []corev1.EnvVar{{Name: "MINE", Value: "{{ text }}"}}
	})
	if env := s.pod(s.awaitNewPod(restarted)).Spec.Containers[0].Env; !slices.Contains(env, corev1.EnvVar{Name: "MINE", Value: "{{ text }}"}) {
		t.Errorf("the env is %v", env)
	}
}

func TestRedirectsAreTakenWhilePaused(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("redirected", requesting("10m"))
	eager := s.run("eager", ofKind(kind))
	s.run("deferring", ofKind(kind), func(spec *berth.WorkspaceSpec) { spec.DeferUpdates = true })
	s.setKind(kind, func(t *berth.KindPodTemplate) { t.Options.PodConfig.Values[0].Redirect = &berth.Redirect{To: "medium"} })
	want := berth.ResolvedOption{Desired: "medium", RedirectChain: []berth.RedirectHop{{Source: "small", Target: "medium"}}}
	if diff := cmp.Diff(want, s.awaitPendingRestart("eager").Status.PodTemplateOptions.PodConfig); diff != "" {
		t.Errorf("the chain (-want +got):\n%s", diff)
	}
	s.must(s.untouched(eager))

	for name, want := range map[string]berth.OptionID{"eager": "medium", "deferring": "small"} {
		s.set(name, paused(true))
		s.await(name, berth.WorkspacePaused)
		s.set(name, paused(false))
		if ws := s.await(name, berth.WorkspaceRunning); ws.Spec.PodTemplate.Options.PodConfig != want || ws.Status.PendingRestart != (want == "small") {
			t.Errorf("%s has size %s and pendingRestart %v", name, ws.Spec.PodTemplate.Options.PodConfig, ws.Status.PendingRestart)
		}
	}
}

func TestARefusedRedirectIsToldOnceAndHoldsUpNothing(t *testing.T) {
	s := newScenario(t)
	kind := s.kind("refused", requesting("10m"))
	s.run("a", ofKind(kind))
	s.forbidSize("a", "medium")
	s.setKind(kind, func(t *berth.KindPodTemplate) { t.Options.PodConfig.Values[0].Redirect = &berth.Redirect{To: "medium"} })
	s.awaitPendingRestart("a")
	for range 2 {
		s.set("a", paused(true))
		s.await("a", berth.WorkspacePaused)
		s.set("a", paused(false))
		s.await("a", berth.WorkspaceRunning)
	}

	var reasons map[string]int
	s.eventually("the Event of the third start", func() error {
		var events corev1.EventList
		s.must(hub.Client.List(s.ctx, &events, client.InNamespace(s.namespace)))
		reasons = map[string]int{}
		for _, event := range events.Items {
			reasons[event.Reason]++
		}
		if reasons[berth.ReasonRunning] < 3 {
			return fmt.Errorf("the Events are %v", reasons)
		}
		return nil
	})
	if size := s.get("a").Spec.PodTemplate.Options.PodConfig; size != "small" || reasons["RedirectRefused"] != 1 {
		t.Errorf("the size is %s, and the Events are %v", size, reasons)
	}
}

// forbidSize has the API server refuse the size in this namespace, and waits until it does so for the workspace.
func (s *scenario) forbidSize(name string, size berth.OptionID) {
	named := metav1.ObjectMeta{Name: s.namespace}
	updates := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{berth.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: []string{"workspaces"}},
	}
	s.must(hub.Client.Create(s.ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.namespace}},
			ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: updates}},
		},
		Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("object.spec.podTemplate.options.podConfig != %q", size)}},
	}}))
	s.must(hub.Client.Create(s.ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: named.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}))
	s.eventually("the policy to hold", func() error {
		ws := s.get(name)
		ws.Spec.PodTemplate.Options.PodConfig = size
		if err := hub.Client.Update(s.ctx, ws, client.DryRunAll); !apierrors.IsInvalid(err) {
			return errors.Join(errors.New("the size is not refused"), err)
		}
		return nil
	})
}

func TestUnknownKindHealsAndBrokenKindStillPauses(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key"), StringData: map[string]string{"value": "kept"}}))
	s.create("a", on(east), ofKind(s.namespace+"-late"), withSecret("key"))
	s.await("a", berth.WorkspaceError, s.namespace+"-late", "does not exist")
	kind := s.kind("late", requesting("10m"))
	s.await("a", berth.WorkspaceRunning)

	// Admission keeps a kind in use from being deleted, so the test takes the one way round it.
	doomed := s.get("a")
	s.must(hub.Stop())
	s.withoutAdmission(func() { s.must(hub.Client.Delete(s.ctx, &berth.WorkspaceKind{ObjectMeta: clusterMeta(kind)})) })
	s.restartHub()
	s.await("a", berth.WorkspaceError, "does not exist", "runs on unchanged")
	s.must(s.untouched(doomed))
	s.set("a", paused(true))
	s.await("a", berth.WorkspacePaused, "Before it can resume", "does not exist")
	s.must(s.absent(east.Client, s.key(doomed.Status.PodTemplatePod.Name), &corev1.Pod{}))
	s.awaitSecret(east, "key", []byte("kept"))

	s.set("a", paused(false))
	s.await("a", berth.WorkspaceError, "does not exist")
	s.kind("late", requesting("10m"))
	s.await("a", berth.WorkspaceRunning)
}

func TestApplyingUnchangedManifestsChangesNothing(t *testing.T) {
	s := newScenario(t)
	var manifests []byte
	for _, file := range []string{"samples/jupyterlab-kind.yaml", "samples/jupyterlab-workspace.yaml"} {
		data, err := deploy.Samples.ReadFile(file)
		s.must(err)
		manifests = append(append(manifests, "\n---\n"...), data...)
	}
	objects, err := stack.Decode(manifests)
	s.must(err)
	s.must(stack.Apply(s.ctx, hub.Client, s.namespace, objects...))
	t.Cleanup(func() {
		s.deleteWorkspaces()
		s.must(hub.Client.Delete(s.ctx, objects[0]))
	})
	s.await(objects[1].GetName(), berth.WorkspaceRunning)
	before := s.awaitActivity(objects[1].GetName(), "its first probe", func(a berth.Activity) bool { return a.LastProbe != nil })
	s.must(stack.Apply(s.ctx, hub.Client, s.namespace, objects...))
	if diff := cmp.Diff(before, s.get(before.Name)); diff != "" {
		t.Errorf("the workspace changed (-before +after):\n%s", diff)
	}
}

func TestKindThatOutgrowsItsMemberStillRestartsAndRotates(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key")}))
	kind := s.kind("grown", requesting("10m"))
	ws := s.run("a", on(east), ofKind(kind), withSecret("key"))
	s.setKind(kind, func(t *berth.KindPodTemplate) {
		t.Sidecars = []corev1.Container{{Name: "huge", Image: "huge", Resources: requesting("99").Resources}}
	})
	s.awaitPendingRestart("a")
	s.await("a", berth.WorkspaceRunning, "its kind has grown", "99010m cpu")
	edit(s, hub.Client, s.key("key"), func(secret *corev1.Secret) { secret.StringData = map[string]string{"value": "rotated"} })
	s.awaitSecret(east, "key", []byte("rotated"))
	s.must(s.untouched(ws))

	s.must(hub.Client.Create(s.ctx, &berth.WorkspaceOperation{ObjectMeta: s.meta("restart"), Spec: berth.WorkspaceOperationSpec{Workspace: "a", Type: berth.OperationRestart}}))
	if restarted := s.awaitNewPod(ws); !restarted.Status.PendingRestart {
		t.Error("pendingRestart is false, although the new pod lacks the sidecar")
	}
}

// An orphan keeps the member's old defaults, and must not fight a newer workspace over the namespace.
func TestNamespaceLabelsSettleOnTheNewest(t *testing.T) {
	s := newScenario(t)
	setTier := func(tier string) {
		s.setMember(east, func(c *berth.MemberCluster) { c.Spec.Defaults.NamespaceLabels = map[string]string{"tier": tier} })
	}
	setTier("old")
	s.run("current", on(east))
	orphan := s.run("orphan", on(east))
	s.must(hub.Stop())
	s.forceDelete(orphan)
	s.restartHub()
	setTier("new")
	s.awaitRest()
	var namespace corev1.Namespace
	if s.must(east.Client.Get(s.ctx, client.ObjectKey{Name: s.namespace}, &namespace)); namespace.Labels["tier"] != "new" {
		t.Errorf("the labels are %v", namespace.Labels)
	}
	s.run("orphan", on(east))
}
