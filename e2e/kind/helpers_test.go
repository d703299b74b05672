//go:build e2e

package kind_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// patience bounds every wait that has no limit of its own.
const patience = 90 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until check passes. It also works in a cleanup, where the test's context has ended.
func eventually(t *testing.T, what string, check func(context.Context) error) {
	t.Helper()
	eventuallyWithin(t, patience, what, check)
}

func eventuallyWithin(t *testing.T, patience time.Duration, what string, check func(context.Context) error) {
	t.Helper()
	var last error
	ctx := context.WithoutCancel(t.Context())
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		t.Fatalf("waited %s for %s: %v", patience, what, last)
	}
}

func named[T client.Object](object T, name string) T {
	object.SetName(name)
	return object
}

func (s *suite) patch(ctx context.Context, cluster string, object client.Object, merge string) error {
	return s.clients[cluster].Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(merge)))
}

// team is a namespace on the hub that belongs to one test.
type team struct {
	*suite

	namespace string
}

// newTeam makes a namespace whose workspaces are deleted when the test ends.
func (s *suite) newTeam(t *testing.T) team {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	must(t, s.clients[hub].Create(t.Context(), namespace))
	m := team{s, namespace.Name}
	t.Cleanup(func() { m.deleteWorkspaces(t) })
	return m
}

func (m team) deleteWorkspaces(t *testing.T) {
	eventually(t, "the workspaces to go", func(ctx context.Context) error {
		var list berth.WorkspaceList
		if err := m.clients[hub].List(ctx, &list, client.InNamespace(m.namespace)); err != nil || len(list.Items) == 0 {
			return err
		}
		if t.Failed() && list.Items[0].DeletionTimestamp == nil {
			t.Logf("workspaces at the end of the test:\n%s", describe(list.Items...))
		}
		if err := m.clients[hub].DeleteAllOf(ctx, &berth.Workspace{}, client.InNamespace(m.namespace)); err != nil {
			return err
		}
		return fmt.Errorf("these remain: %s", describe(list.Items...))
	})
}

// deleteKindAtEnd frees a kind's name for the next test.
func (m team) deleteKindAtEnd(t *testing.T, name string) {
	t.Cleanup(func() {
		m.deleteWorkspaces(t)
		kind := &berth.WorkspaceKind{ObjectMeta: metav1.ObjectMeta{Name: name}}
		eventually(t, "the kind to go", func(ctx context.Context) error {
			if err := m.clients[hub].Delete(ctx, kind); err != nil {
				return client.IgnoreNotFound(err)
			}
			return gone(ctx, m.clients[hub], client.ObjectKeyFromObject(kind), kind)
		})
	})
}

func describe(workspaces ...berth.Workspace) string {
	lines := make([]string, len(workspaces))
	for i, w := range workspaces {
		lines[i] = fmt.Sprintf("%s is %s on %q in pod %q: %s", w.Name, w.Status.State, w.Status.Cluster, w.Status.PodTemplatePod.UID, w.Status.StateMessage)
	}
	return strings.Join(lines, "\n")
}

func gone(ctx context.Context, c client.Client, key client.ObjectKey, object client.Object) error {
	err := c.Get(ctx, key, object)
	if err == nil {
		return fmt.Errorf("%T %s exists", object, key)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (m team) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: m.namespace, Name: name}
}

// berth runs the command in the team's namespace, and returns what it printed.
func (m team) berth(t *testing.T, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	out, err := m.Command(ctx, append(args, "--namespace", m.namespace)...).CombinedOutput()
	if err != nil {
		t.Fatalf("berth %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// workspace reads a workspace and checks that it is in the state now, without waiting.
func (m team) workspace(t *testing.T, name string, want berth.WorkspaceState) *berth.Workspace {
	t.Helper()
	var w berth.Workspace
	must(t, m.clients[hub].Get(t.Context(), m.key(name), &w))
	if w.Status.State != want {
		t.Fatalf("%s; want %s", describe(w), want)
	}
	return &w
}

// await waits until a workspace is in the state and meets the conditions.
func (m team) await(t *testing.T, name string, state berth.WorkspaceState, conditions ...func(berth.WorkspaceStatus) bool) *berth.Workspace {
	t.Helper()
	var w berth.Workspace
	eventually(t, fmt.Sprintf("%s to be %s as expected", name, state), func(ctx context.Context) error {
		if err := m.clients[hub].Get(ctx, m.key(name), &w); err != nil {
			return err
		}
		met := w.Status.State == state
		for _, condition := range conditions {
			met = met && condition(w.Status)
		}
		if !met {
			return fmt.Errorf("its status is %+v", w.Status)
		}
		return nil
	})
	return &w
}

// pod reads from the member the pod that a workspace's status names.
func (m team) pod(t *testing.T, w *berth.Workspace) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	must(t, m.clients[w.Status.Cluster].Get(t.Context(), m.key(w.Status.PodTemplatePod.Name), &pod))
	return &pod
}

// trySh runs a script in a workspace's main container.
func (m team) trySh(ctx context.Context, w *berth.Workspace, script string) (string, error) {
	return m.inPod(ctx, w.Status.Cluster, w.Status.PodTemplatePod.Name, script)
}

// inPod uses the kubectl that kind's nodes have.
func (m team) inPod(ctx context.Context, cluster, pod, script string) (string, error) {
	return kindstack.Docker(ctx, "exec", m.Node(cluster), "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf",
		"exec", "--namespace", m.namespace, pod, "--container=main", "--", "sh", "-ec", script)
}

func (m team) wantOutput(t *testing.T, w *berth.Workspace, script, want string) {
	t.Helper()
	got, err := m.trySh(t.Context(), w, script)
	must(t, err)
	if got != want {
		t.Fatalf("%s printed %q, want %q", script, got, want)
	}
}
