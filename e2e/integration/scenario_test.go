package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// patience bounds a wait. It is no speed limit: those are in the benchmark.
const patience = 45 * time.Second

// scenario is one test, with a namespace of its own.
type scenario struct {
	*testing.T

	// ctx outlives the test, for its clean-up.
	ctx       context.Context
	namespace string
}

func newScenario(t *testing.T) *scenario {
	s := &scenario{T: t, ctx: context.WithoutCancel(t.Context())}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	s.must(hub.Client.Create(s.ctx, namespace))
	s.namespace = namespace.Name
	t.Cleanup(s.deleteWorkspaces)
	return s
}

// deleteWorkspaces gives the next test an empty fleet, and checks that nothing is left behind.
func (s *scenario) deleteWorkspaces() {
	s.must(hub.Client.DeleteAllOf(s.ctx, &berth.Workspace{}, client.InNamespace(s.namespace)))
	s.eventually("the workspaces to go", func() error {
		var left berth.WorkspaceList
		if s.must(hub.Client.List(s.ctx, &left, client.InNamespace(s.namespace))); len(left.Items) > 0 {
			return fmt.Errorf("%s is left: %s", left.Items[0].Name, left.Items[0].Status.StateMessage)
		}
		return nil
	})
	for _, m := range []*stack.Member{east, west} {
		var left member.AssignedWorkspaceList
		s.must(m.Client.List(s.ctx, &left))
		for _, assigned := range left.Items {
			if assigned.Spec.Namespace == s.namespace {
				s.Errorf("%s still holds %s", m.Name, assigned.Spec.Name)
			}
		}
	}
}

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) eventually(what string, check func() error) {
	s.Helper()
	if err := stack.Until(s.ctx, patience, check); err != nil {
		s.Fatalf("waiting for %s: %v", what, err)
	}
}

// throughout fails the test if the check fails at any time in the period.
func (s *scenario) throughout(period time.Duration, what string, check func() error) {
	s.Helper()
	var broken error
	_ = stack.Until(s.ctx, period, func() error {
		if broken = check(); broken != nil {
			return nil //nolint:nilerr // It ends the wait, and is reported below.
		}
		return errors.New("it holds")
	})
	if broken != nil {
		s.Fatalf("expected %s: %v", what, broken)
	}
}

func (s *scenario) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *scenario) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

type option = func(*berth.WorkspaceSpec)

func on(m *stack.Member) option {
	return func(spec *berth.WorkspaceSpec) { spec.Placement.Cluster = m.Name }
}

func ofKind(name string) option {
	return func(spec *berth.WorkspaceSpec) { spec.Kind = berth.ObjectName(name) }
}

func withHome(claim string) option {
	return func(spec *berth.WorkspaceSpec) { spec.PodTemplate.Volumes.Home = berth.ObjectName(claim) }
}

func withSecret(name string) option {
	return func(spec *berth.WorkspaceSpec) {
		volumes := &spec.PodTemplate.Volumes
		volumes.Secrets = append(volumes.Secrets, berth.SecretVolume{SecretName: berth.ObjectName(name), MountPath: berth.MountPath("/secrets/" + name)})
	}
}

func paused(is bool) option { return func(spec *berth.WorkspaceSpec) { spec.Paused = is } }

func (s *scenario) newWorkspace(name string, options ...option) *berth.Workspace {
	ws := &berth.Workspace{ObjectMeta: s.meta(name), Spec: berth.WorkspaceSpec{Kind: "shell"}}
	for _, apply := range options {
		apply(&ws.Spec)
	}
	return ws
}

func (s *scenario) create(name string, options ...option) {
	s.Helper()
	s.must(hub.Client.Create(s.ctx, s.newWorkspace(name, options...)))
}

// run creates a workspace and waits until it is Running.
func (s *scenario) run(name string, options ...option) *berth.Workspace {
	s.Helper()
	s.create(name, options...)
	return s.await(name, berth.WorkspaceRunning)
}

func (s *scenario) get(name string) *berth.Workspace {
	s.Helper()
	var ws berth.Workspace
	s.must(hub.Client.Get(s.ctx, s.key(name), &ws))
	return &ws
}

func (s *scenario) set(name string, change option) {
	s.Helper()
	edit(s, hub.Client, s.key(name), func(ws *berth.Workspace) { change(&ws.Spec) })
}

func (s *scenario) delete(name string) {
	s.Helper()
	s.must(hub.Client.Delete(s.ctx, &berth.Workspace{ObjectMeta: s.meta(name)}))
}

func edit[T any, Object interface {
	*T
	client.Object
}](s *scenario, c client.Client, key client.ObjectKey, change func(Object)) {
	s.Helper()
	s.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object := Object(new(T))
		if err := c.Get(s.ctx, key, object); err != nil {
			return err
		}
		change(object)
		return c.Update(s.ctx, object)
	}))
}

// await waits for a state of the present spec, with each phrase in its message.
func (s *scenario) await(name string, state berth.WorkspaceState, phrases ...string) (ws *berth.Workspace) {
	s.Helper()
	s.eventually(fmt.Sprintf("%s to be %s %q", name, state, phrases), func() error {
		ws = s.get(name)
		if ws.Status.State != "" && ws.Status.StateMessage == "" {
			s.Fatalf("%s is %s with no message", name, ws.Status.State)
		}
		if ws.Status.State != state || ws.Status.ObservedGeneration != ws.Generation || !containsAll(ws.Status.StateMessage, phrases) {
			return fmt.Errorf("it is %s at generation %d of %d: %s", ws.Status.State, ws.Status.ObservedGeneration, ws.Generation, ws.Status.StateMessage)
		}
		return nil
	})
	return ws
}

func containsAll(text string, phrases []string) bool {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return false
		}
	}
	return true
}

func (s *scenario) awaitGone(c client.Client, key client.ObjectKey, object client.Object) {
	s.Helper()
	s.eventually(fmt.Sprintf("%T %s to go", object, key), func() error { return s.absent(c, key, object) })
}

func (s *scenario) absent(c client.Client, key client.ObjectKey, object client.Object) error {
	if err := c.Get(s.ctx, key, object); !apierrors.IsNotFound(err) {
		return errors.Join(err, fmt.Errorf("%T %s exists", object, key))
	}
	return nil
}

// pod returns the pod that the workspace's status names, from its member.
func (s *scenario) pod(ws *berth.Workspace) *corev1.Pod {
	s.Helper()
	var pod corev1.Pod
	s.must(clusters.Members[ws.Status.Cluster].Client.Get(s.ctx, s.key(ws.Status.PodTemplatePod.Name), &pod))
	return &pod
}

// untouched returns an error unless each workspace's member still runs the pod that its status names.
func (s *scenario) untouched(workspaces ...*berth.Workspace) error {
	for _, ws := range workspaces {
		if pod := s.pod(ws); pod.UID != ws.Status.PodTemplatePod.UID || pod.DeletionTimestamp != nil {
			return fmt.Errorf("the pod of %s was replaced", ws.Name)
		}
	}
	return nil
}

// awaitNewPod waits until the workspace is Running with another pod than before.
func (s *scenario) awaitNewPod(before *berth.Workspace) *berth.Workspace {
	s.Helper()
	s.eventually("a new pod", func() error {
		if uid := s.get(before.Name).Status.PodTemplatePod.UID; uid == "" || uid == before.Status.PodTemplatePod.UID {
			return fmt.Errorf("the pod is %q", uid)
		}
		return nil
	})
	return s.await(before.Name, berth.WorkspaceRunning)
}

// kind creates a copy of the shell kind whose default size is the given one.
func (s *scenario) kind(name string, size berth.PodSpec) string {
	s.Helper()
	var shell berth.WorkspaceKind
	s.must(hub.Client.Get(s.ctx, client.ObjectKey{Name: "shell"}, &shell))
	kind := &berth.WorkspaceKind{ObjectMeta: metav1.ObjectMeta{Name: s.namespace + "-" + name}, Spec: shell.Spec}
	kind.Spec.PodTemplate.Options.PodConfig.Values[0].Spec = size
	s.must(hub.Client.Create(s.ctx, kind))
	return kind.Name
}

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func requesting(amount string) berth.PodSpec {
	return berth.PodSpec{Resources: corev1.ResourceRequirements{Requests: cpus(amount)}}
}

// addNodes adds nodes for the length of the test, and waits until the hub counts them.
func (s *scenario) addNodes(m *stack.Member, nodes ...standin.Node) {
	s.Helper()
	before := s.member(m.Name).Status.Nodes
	s.must(standin.AddNodes(s.ctx, m.Admin, nodes...))
	count := func(want int32) {
		s.awaitMember(m.Name, fmt.Sprint(want, " nodes"), func(c *berth.MemberCluster) bool { return c.Status.Nodes == want })
	}
	s.Cleanup(func() {
		for _, node := range nodes {
			s.must(m.Client.Delete(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}))
		}
		count(before)
	})
	count(before + int32(len(nodes)))
}

func (s *scenario) member(name string) *berth.MemberCluster {
	s.Helper()
	var cluster berth.MemberCluster
	s.must(hub.Client.Get(s.ctx, client.ObjectKey{Name: name}, &cluster))
	return &cluster
}

// setMember changes a MemberCluster's spec or labels for the length of the test.
func (s *scenario) setMember(m *stack.Member, change func(*berth.MemberCluster)) {
	s.Helper()
	key := client.ObjectKey{Name: m.Name}
	edit(s, hub.Client, key, change)
	s.Cleanup(func() {
		edit(s, hub.Client, key, func(c *berth.MemberCluster) { c.Spec, c.Labels = berth.MemberClusterSpec{}, nil })
	})
	s.awaitMember(m.Name, "the hub to see the change", func(c *berth.MemberCluster) bool {
		return meta.FindStatusCondition(c.Status.Conditions, berth.ConditionReady).ObservedGeneration == c.Generation
	})
}

func (s *scenario) awaitMember(name, what string, holds func(*berth.MemberCluster) bool) {
	s.Helper()
	s.eventually(what+" on "+name, func() error {
		if cluster := s.member(name); !holds(cluster) {
			return fmt.Errorf("its status is %+v", cluster.Status)
		}
		return nil
	})
}

// restartHub waits until the new hub has heard both members.
func (s *scenario) restartHub() {
	s.Helper()
	s.must(hub.Start(s.ctx))
	s.must(hub.AwaitAdmission(s.ctx))
	s.awaitSessions(2)
}

func (s *scenario) awaitSessions(count float64) {
	s.Helper()
	s.eventually("agents to report in", func() error {
		if got := s.metric(&hub.Program, "berth_hub_link_sessions_total"); got < count {
			return fmt.Errorf("%v sessions", got)
		}
		return nil
	})
}

// forceDelete removes an object from the hub as if it had never been there.
func (s *scenario) forceDelete(object client.Object) {
	s.Helper()
	s.must(hub.Client.Patch(s.ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	s.must(client.IgnoreNotFound(hub.Client.Delete(s.ctx, object)))
}
