package standin_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/fleet/standin"
)

func (w *world) statefulSet(name string, strategy appsv1.StatefulSetUpdateStrategyType) *appsv1.StatefulSet {
	labels := map[string]string{"set": name}
	return &appsv1.StatefulSet{ObjectMeta: w.meta(name), Spec: appsv1.StatefulSetSpec{
		Selector:       &metav1.LabelSelector{MatchLabels: labels},
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: strategy},
		Template:       corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: w.pod("").Spec},
	}}
}

func TestStatefulSetLifecycle(t *testing.T) {
	w := newWorld(t, standin.All(standin.Kubelet{})...)
	w.addNode("a", nil)
	set, pod := w.statefulSet("manual", appsv1.OnDeleteStatefulSetStrategyType), w.pod("manual-0")
	rolling, rolled := w.statefulSet("rolling", appsv1.RollingUpdateStatefulSetStrategyType), w.pod("rolling-0")
	type counts struct{ Generation, Ready, Updated int64 }
	status := func() counts {
		return counts{set.Status.ObservedGeneration, int64(set.Status.ReadyReplicas), int64(set.Status.UpdatedReplicas)}
	}
	image := func() string { return pod.Spec.Containers[0].Image }
	w.create(set, rolling)
	await(w, set, counts{1, 1, 1}, status)
	w.awaitState(rolled, "Running")

	const newImage = `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"two"}]}}}}`
	w.patch(set, newImage)
	w.patch(rolling, newImage)
	await(w, rolled, "two", func() string { return rolled.Spec.Containers[0].Image })
	await(w, set, counts{2, 1, 0}, status)
	await(w, pod, "one", image)

	w.must(w.Delete(t.Context(), pod))
	await(w, pod, "two", image)
	await(w, set, counts{2, 1, 1}, status)

	w.patch(set, `{"spec":{"replicas":0}}`)
	w.awaitGone(pod)
	await(w, set, counts{3, 0, 0}, status)

	w.must(w.Delete(t.Context(), rolling))
	w.awaitGone(rolled)
}

func TestRefusedPodIsReportedAndRetried(t *testing.T) {
	w := newWorld(t, standin.StatefulSets{})
	set := w.statefulSet("refused", appsv1.OnDeleteStatefulSetStrategyType)
	set.Spec.Template.Spec.PriorityClassName = w.namespace
	w.create(set)
	await(w, set, 1, func() int64 { return set.Status.ObservedGeneration })

	var events corev1.EventList
	w.must(w.List(t.Context(), &events, client.InNamespace(w.namespace)))
	if len(events.Items) != 1 {
		t.Fatalf("events = %v, want one", events.Items)
	}
	if e := events.Items[0]; e.Type != "Warning" || e.Reason != "FailedCreate" || e.InvolvedObject.UID != set.UID ||
		!strings.Contains(e.Message, "no PriorityClass") {
		t.Errorf("event = %v, want the set's FailedCreate warning with the server's reason", e)
	}

	w.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}})
	w.awaitState(w.pod("refused-0"), "Pending")
}

func TestPodWaitsForRoom(t *testing.T) {
	w := newWorld(t, standin.Scheduler{}, standin.Kubelet{})
	first, second, third := w.pod("first"), w.pod("second"), w.pod("third")
	w.create(first)
	w.awaitState(first, "Unschedulable")
	w.addNode("a", cpus("1"))
	w.awaitState(first, "Running")

	w.create(second)
	w.awaitState(second, "Unschedulable")
	w.must(w.Delete(t.Context(), first))
	w.awaitState(second, "Running")

	w.create(third)
	w.awaitState(third, "Unschedulable")
	second.Status.Phase = corev1.PodFailed
	w.must(w.Status().Update(t.Context(), second))
	w.awaitState(third, "Running")
}

func TestKubeletHold(t *testing.T) {
	var hold atomic.Bool
	hold.Store(true)
	w := newWorld(t, standin.Kubelet{Hold: func(pod *corev1.Pod) bool {
		pod.Status.Message = "pulling"
		return hold.Load()
	}})
	pod := w.pod("held")
	pod.Spec.NodeName = "anywhere"
	w.create(pod)
	await(w, pod, "pulling", func() string { return pod.Status.Message })
	w.awaitRest()
	w.awaitState(pod, "Pending")

	hold.Store(false)
	w.awaitState(pod, "Running")
	if got := pod.Status.ContainerStatuses; len(got) != 1 || !got[0].Ready || got[0].State.Running == nil || pod.Status.Message != "" {
		t.Errorf("status = %v, want one ready, running container and no message", pod.Status)
	}

	hold.Store(true)
	w.must(w.Delete(t.Context(), pod))
	await(w, pod, "pulling", func() string { return pod.Status.Message })
	hold.Store(false)
	w.awaitGone(pod)
}

func TestBurstNeverOverfillsANodeAndWritesLittle(t *testing.T) {
	// A pod costs its creation, binding and status, and its set's status at most twice. The rest of
	// the allowance is for writes that lose to a newer one.
	const sets, room, writesPerSet = 60, 50, 7
	w := newWorld(t, standin.All(standin.Kubelet{})...)
	w.addNode("a", cpus("20"))
	w.addNode("b", cpus("30"))
	w.awaitRest()
	before := w.writes.Load()
	for i := range sets {
		w.create(w.statefulSet(fmt.Sprint("set", i), appsv1.OnDeleteStatefulSetStrategyType))
	}
	check := func() error {
		var pods corev1.PodList
		w.must(w.List(t.Context(), &pods, client.InNamespace(w.namespace)))
		running := 0
		for i := range pods.Items {
			if pods.Items[i].Status.Phase == corev1.PodRunning {
				running++
			}
		}
		if len(pods.Items) != sets || running != room {
			return fmt.Errorf("%d of %d pods run, want %d of %d", running, len(pods.Items), room, sets)
		}
		return nil
	}
	w.eventually(check)
	w.awaitRest()
	w.must(check())
	writes := w.writes.Load() - before
	t.Logf("%d writes for %d sets", writes, sets)
	if writes > sets*writesPerSet {
		t.Errorf("want at most %d writes for each set", writesPerSet)
	}
	w.must(w.DeleteAllOf(t.Context(), &appsv1.StatefulSet{}, client.InNamespace(w.namespace)))
}
