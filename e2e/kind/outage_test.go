//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// recoveryLimit is how soon status must be right once what was gone has returned.
const recoveryLimit = 10 * time.Second

// podIdentity changes if a pod is stopped or replaced, or its container restarted.
type podIdentity struct {
	UID      types.UID
	Restarts int32
	Stopping bool
}

func identify(pod *corev1.Pod) podIdentity {
	id := podIdentity{UID: pod.UID, Stopping: pod.DeletionTimestamp != nil}
	for _, container := range pod.Status.ContainerStatuses {
		id.Restarts += container.RestartCount
	}
	return id
}

// outage has two workspaces on each member. The witness must never notice a fault. The canary is changed
// during each, so that a stale status cannot pass for a right one.
type outage struct {
	team

	witnesses map[string]podIdentity
}

func witness(member string) string { return "witness-" + member }
func canary(member string) string  { return "canary-" + member }
func podName(workspace string) string {
	return "ws-" + workspace + "-0"
}

func (s *suite) testOutages(t *testing.T) {
	o := outage{s.newTeam(t), map[string]podIdentity{}}
	for _, member := range []string{east, west} {
		o.berth(t, "create", canary(member), "--kind", "shell", "--cluster", member, "--wait=false")
		o.berth(t, "create", witness(member), "--kind", "shell", "--cluster", member)
		o.witnesses[member] = identify(o.pod(t, o.workspace(t, witness(member), berth.WorkspaceRunning)))
	}
	for _, fault := range []struct {
		name string
		// run causes the fault and returns the time at which it ended.
		run func(*testing.T) time.Time
	}{
		{"HubKilled", func(t *testing.T) time.Time { return o.interruptHub(t, o.kill) }},
		{"HubPodDeleted", func(t *testing.T) time.Time { return o.interruptHub(t, o.deletePod) }},
		{"HubGone", o.removeHub},
		{"AgentKilled", func(t *testing.T) time.Time { return o.interruptAgent(t, west, o.kill) }},
		{"AgentPodDeleted", func(t *testing.T) time.Time { return o.interruptAgent(t, east, o.deletePod) }},
		{"Partition", o.partition},
	} {
		t.Run(fault.name, func(t *testing.T) {
			for _, member := range []string{east, west} {
				o.berth(t, "resume", canary(member))
			}
			returned := fault.run(t)
			eventually(t, "status to be right", o.checkStatus)
			took := time.Since(returned).Round(100 * time.Millisecond)
			t.Logf("status was right %s after the return", took)
			if took > recoveryLimit {
				t.Errorf("the limit is %s", recoveryLimit)
			}
			for member, want := range o.witnesses {
				if got := identify(o.pod(t, o.workspace(t, witness(member), berth.WorkspaceRunning))); got != want {
					t.Errorf("the pod on %s is %+v, want %+v", member, got, want)
				}
			}
			o.awaitWebhook(t)
		})
	}
}

// checkStatus passes if both members are Ready, and each workspace is as asked and names its real pod.
func (o outage) checkStatus(ctx context.Context) error {
	for _, member := range []string{east, west} {
		var cluster berth.MemberCluster
		if err := o.clients[hub].Get(ctx, client.ObjectKey{Name: member}, &cluster); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, berth.ConditionReady) {
			return fmt.Errorf("%s is not Ready: %+v", member, cluster.Status.Conditions)
		}
		for _, name := range []string{witness(member), canary(member)} {
			var w berth.Workspace
			var pod corev1.Pod
			if err := errors.Join(o.clients[hub].Get(ctx, o.key(name), &w), client.IgnoreNotFound(o.clients[member].Get(ctx, o.key(podName(name)), &pod))); err != nil {
				return err
			}
			want := berth.WorkspaceRunning
			if w.Spec.Paused {
				want = berth.WorkspacePaused
			}
			if w.Status.State != want || w.Status.ObservedGeneration != w.Generation || w.Status.PodTemplatePod.UID != pod.UID || pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s; want %s in pod %q", describe(w), want, pod.UID)
			}
		}
	}
	return nil
}

// awaitWebhook waits until the hub's Service routes to its new pod, so that changes are admitted again.
func (o outage) awaitWebhook(t *testing.T) {
	eventually(t, "the webhook", func(ctx context.Context) error {
		probe := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: "probe"}, Spec: berth.WorkspaceSpec{Kind: "shell"}}
		return o.clients[hub].Create(ctx, probe, client.DryRunAll)
	})
}

// stopper ends the hub or an agent, whose pod is given.
type stopper func(t *testing.T, cluster string, pod *corev1.Pod)

func (o outage) kill(t *testing.T, cluster string, pod *corev1.Pod) {
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	_, err := kindstack.Docker(t.Context(), "exec", o.Node(cluster), "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", id)
	must(t, err)
}

func (o outage) deletePod(t *testing.T, cluster string, pod *corev1.Pod) {
	must(t, o.clients[cluster].Delete(t.Context(), pod))
}

func (o outage) interruptHub(t *testing.T, stop stopper) time.Time {
	old := o.awaitProgram(t, hub, nil)
	stop(t, hub, old)
	o.deleteCanaryPods(t, east, west)
	return startedAt(o.awaitProgram(t, hub, old))
}

func (o outage) interruptAgent(t *testing.T, member string, stop stopper) time.Time {
	old := o.awaitProgram(t, member, nil)
	stop(t, member, old)
	o.berth(t, "pause", canary(member), "--wait=false")
	return startedAt(o.awaitProgram(t, member, old))
}

// removeHub keeps the hub away until the members have replaced deleted pods by themselves.
func (o outage) removeHub(t *testing.T) time.Time {
	old := o.awaitProgram(t, hub, nil)
	scale := func(ctx context.Context, replicas int) error {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "berth-hub"}}
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
		return o.clients[hub].Patch(ctx, deployment, client.RawPatch(types.MergePatchType, patch))
	}
	must(t, scale(t.Context(), 0))
	t.Cleanup(func() { must(t, scale(context.WithoutCancel(t.Context()), 1)) })
	eventually(t, "the hub to go", func(ctx context.Context) error {
		return gone(ctx, o.clients[hub], client.ObjectKeyFromObject(old), &corev1.Pod{})
	})
	o.replaceCanaryPods(t, east, west)
	must(t, scale(t.Context(), 1))
	return startedAt(o.awaitProgram(t, hub, old))
}

func (o outage) partition(t *testing.T) time.Time {
	began := time.Now()
	must(t, o.Partition(t.Context(), hub, east))
	t.Cleanup(func() { must(t, o.Heal(context.WithoutCancel(t.Context()), hub, east)) })
	o.berth(t, "pause", canary(east), "--wait=false")
	o.await(t, witness(east), berth.WorkspaceUnknown)
	t.Logf("Unknown showed %s into the partition", time.Since(began).Round(100*time.Millisecond))
	o.workspace(t, witness(west), berth.WorkspaceRunning)
	// The pause has not arrived, so the pod is there to delete, and comes back.
	o.replaceCanaryPods(t, east)
	healed := time.Now()
	must(t, o.Heal(t.Context(), hub, east))
	return healed
}

func (o outage) deleteCanaryPods(t *testing.T, members ...string) {
	for _, member := range members {
		must(t, o.clients[member].Delete(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: podName(canary(member))}}))
	}
}

func (o outage) replaceCanaryPods(t *testing.T, members ...string) {
	o.deleteCanaryPods(t, members...)
	for _, member := range members {
		eventually(t, "a new pod on "+member, func(ctx context.Context) error {
			var pod corev1.Pod
			if err := o.clients[member].Get(ctx, o.key(podName(canary(member))), &pod); err != nil {
				return err
			}
			ready := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
			if pod.DeletionTimestamp != nil || !ready {
				return fmt.Errorf("the pod is %+v and %s", identify(&pod), pod.Status.Phase)
			}
			return nil
		})
	}
}

// awaitProgram returns the pod of the cluster's hub or agent, once it runs a process other than old's.
func (o outage) awaitProgram(t *testing.T, cluster string, old *corev1.Pod) *corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	var found *corev1.Pod
	eventually(t, "Berth to run on "+cluster, func(ctx context.Context) error {
		if err := o.clients[cluster].List(ctx, &pods, client.InNamespace(systemNamespace)); err != nil {
			return err
		}
		for i, pod := range pods.Items {
			for _, container := range pod.Status.ContainerStatuses {
				isNew := old == nil || container.ContainerID != old.Status.ContainerStatuses[0].ContainerID
				if isNew && container.State.Running != nil && pod.DeletionTimestamp == nil {
					found = &pods.Items[i]
					return nil
				}
			}
		}
		return fmt.Errorf("none of %d pods runs a new process", len(pods.Items))
	})
	return found
}

// startedAt is rounded down to a second, which only counts against the limit.
func startedAt(pod *corev1.Pod) time.Time {
	return pod.Status.ContainerStatuses[0].State.Running.StartedAt.Time
}
