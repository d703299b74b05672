package workspace_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

type spec = member.AssignedWorkspaceSpec

// subject is a workspace under test, in a namespace of its own.
type subject struct {
	t  *testing.T
	ws *member.AssignedWorkspace
}

func newSubject(t *testing.T) *subject {
	id := rand.String(12)
	return &subject{t, &member.AssignedWorkspace{
		ObjectMeta: metav1.ObjectMeta{Name: id, Finalizers: []string{workspace.Finalizer}},
		Spec: spec{
			Namespace: "team-" + id, Name: "thesis", Intent: "first",
			Defaults: berth.MemberDefaults{NamespaceLabels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}},
			Template: member.Template{
				Image:    berth.ImageSpec{Image: "lab:1", Ports: []berth.ImagePort{{ID: "lab", Port: 8888}}},
				HomePath: "/home/user",
			},
		},
	}}
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) assign(changes ...func(*spec)) *subject {
	s.t.Helper()
	for _, change := range changes {
		change(&s.ws.Spec)
	}
	s.create(s.ws)
	return s
}

func (s *subject) create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		s.must(bed.admin.Create(s.t.Context(), object))
	}
}

func (s *subject) delete(object client.Object) {
	s.t.Helper()
	s.must(bed.admin.Delete(s.t.Context(), object))
}

func (s *subject) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.ws.Spec.Namespace, Name: name}
}

func (s *subject) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Spec.Namespace, Labels: map[string]string{berth.LabelManaged: "true"}}}
}

// The next five name an object, for exists, read or edit to fill in.

func (s *subject) pod() *corev1.Pod { return &corev1.Pod{ObjectMeta: s.meta(render.PodName(s.ws))} }

func (s *subject) set() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: s.meta(render.Name(s.ws))}
}

func (s *subject) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: s.meta(render.Name(s.ws))}
}

func (s *subject) policy() *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: s.meta(render.SharedName)}
}

func (s *subject) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: s.meta(render.OwnAccountName(s.ws))}
}

func (s *subject) exists(object client.Object) bool {
	s.t.Helper()
	err := bed.admin.Get(s.t.Context(), client.ObjectKeyFromObject(object), object)
	if !apierrors.IsNotFound(err) {
		s.must(err)
	}
	return err == nil
}

func read[T client.Object](s *subject, object T) T {
	s.t.Helper()
	if !s.exists(object) {
		s.t.Fatalf("%T %s does not exist", object, object.GetName())
	}
	return object
}

func edit[T client.Object](s *subject, object T, change func(T)) {
	s.t.Helper()
	s.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		change(read(s, object))
		return bed.admin.Update(s.t.Context(), object)
	}))
}

func editStatus[T client.Object](s *subject, object T, change func(T)) {
	s.t.Helper()
	s.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		change(read(s, object))
		return bed.admin.Status().Update(s.t.Context(), object)
	}))
}

func (s *subject) change(change func(*spec)) {
	s.t.Helper()
	edit(s, s.ws, func(ws *member.AssignedWorkspace) { change(&ws.Spec) })
}

func (s *subject) hold(hold func(*corev1.Pod) bool) { bed.holds.Store(s.ws.Spec.Namespace, hold) }

func (s *subject) release() { bed.holds.Delete(s.ws.Spec.Namespace) }

func (s *subject) eventually(what string, holds func() bool) {
	s.t.Helper()
	err := wait.PollUntilContextTimeout(s.t.Context(), 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return holds(), nil
	})
	if err != nil {
		s.exists(s.ws)
		s.t.Fatalf("never saw %s; at generation %d the status is %+v", what, s.ws.Generation, s.ws.Status)
	}
}

func (s *subject) awaitStatus(what string, holds func(*member.AssignedWorkspaceStatus) bool) {
	s.t.Helper()
	s.eventually(what, func() bool {
		return read(s, s.ws).Status.ObservedGeneration == s.ws.Generation && holds(&s.ws.Status)
	})
}

func (s *subject) await(state berth.WorkspaceState, reason string, words ...string) {
	s.t.Helper()
	s.awaitStatus(fmt.Sprintf("%s (%s) saying %q", state, reason, words), func(status *member.AssignedWorkspaceStatus) bool {
		return status.State == state && status.Reason == reason &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(status.StateMessage, word) })
	})
}

// running waits for Running, and returns the pod's UID.
func (s *subject) running() types.UID {
	s.t.Helper()
	s.await(berth.WorkspaceRunning, berth.ReasonRunning)
	return s.ws.Status.Pod.UID
}

// replaced waits for another pod to be Running, and returns its UID.
func (s *subject) replaced(old types.UID) types.UID {
	s.t.Helper()
	s.awaitStatus("another pod running", func(status *member.AssignedWorkspaceStatus) bool {
		return status.State == berth.WorkspaceRunning && status.Pod.UID != old
	})
	return s.ws.Status.Pod.UID
}

func (s *subject) keeps(uid types.UID) {
	s.t.Helper()
	if pod := read(s, s.pod()); pod.UID != uid || pod.DeletionTimestamp != nil {
		s.t.Fatalf("pod %s did not stay: there is %s, deleted at %v", uid, pod.UID, pod.DeletionTimestamp)
	}
}

func (s *subject) hasNoPod() {
	s.t.Helper()
	if set := s.set(); s.exists(s.pod()) || s.exists(set) && *set.Spec.Replicas > 0 {
		s.t.Fatal("there is a pod, or a StatefulSet that would make one")
	}
}

// writes returns the agent's writes whose path names the workspace or its namespace.
func (s *subject) writes() []string {
	bed.mu.Lock()
	defer bed.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(bed.writes), func(write string) bool { return !strings.Contains(write, s.ws.Name) })
}

// whileAgentIsAway stops the agent, calls do and starts a new agent.
func (s *subject) whileAgentIsAway(do func()) {
	s.t.Helper()
	s.must(bed.stopAgent())
	defer func() { s.must(bed.startAgent()) }()
	do()
}

func pause(s *spec)  { s.Paused = true }
func resume(s *spec) { s.Paused = false }

func addEnv(name string) func(*spec) {
	return func(s *spec) { s.Template.Env = append(s.Template.Env, corev1.EnvVar{Name: name, Value: "1"}) }
}
