package standin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/berth-project/berth/e2e/fleet/standin"
)

const (
	addFinalizer     = `{"metadata":{"finalizers":["example.com/hold"]}}`
	removeFinalizers = `{"metadata":{"finalizers":null}}`
)

func (w *world) owned(name string, owners ...client.Object) *corev1.ConfigMap {
	w.t.Helper()
	obj := &corev1.ConfigMap{ObjectMeta: w.meta(name)}
	for _, owner := range owners {
		w.must(controllerutil.SetOwnerReference(owner, obj, w.Scheme(), controllerutil.WithBlockOwnerDeletion(true)))
	}
	w.create(obj)
	return obj
}

func (w *world) awaitTerminating(obj client.Object) {
	w.t.Helper()
	await(w, obj, true, func() bool { return obj.GetDeletionTimestamp() != nil })
}

func TestDependentGoesWithItsLastOwner(t *testing.T) {
	w := newWorld(t, standin.GarbageCollector{})
	first, second := w.owned("first"), w.owned("second")
	child := w.owned("child", first, second)
	grandchild := w.owned("grandchild", child)

	w.must(w.Delete(t.Context(), first))
	await(w, child, 1, func() int { return len(child.OwnerReferences) })
	w.must(w.Delete(t.Context(), second))
	w.awaitGone(child, grandchild)

	w.owned("first")
	w.awaitGone(w.owned("of-a-namesake", first))
}

func TestOwnerOfATypeDefinedLater(t *testing.T) {
	w := newWorld(t, standin.GarbageCollector{})
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{Paths: []string{"../testdata"}})
	w.must(err)
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"namespace": w.namespace, "name": "owner"},
	}}
	w.create(widget)
	child := w.owned("child", widget)
	w.awaitRest()
	await(w, child, 1, func() int { return len(child.OwnerReferences) })
	w.must(w.Delete(t.Context(), widget))
	w.awaitGone(child)
}

func TestPropagationPolicies(t *testing.T) {
	w := newWorld(t, standin.GarbageCollector{})
	waiting, leaving := w.owned("waiting"), w.owned("leaving")
	slow, orphan := w.owned("slow", waiting), w.owned("orphan", leaving)
	w.patch(slow, addFinalizer)

	w.must(w.Delete(t.Context(), waiting, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	w.must(w.Delete(t.Context(), leaving, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	w.awaitGone(leaving)
	w.awaitTerminating(slow)
	w.awaitRest()
	w.awaitTerminating(waiting)
	await(w, orphan, 0, func() int { return len(orphan.OwnerReferences) })

	w.patch(slow, removeFinalizers)
	w.awaitGone(slow, waiting)
}

func TestNamespaceGoesAfterItsContents(t *testing.T) {
	w := newWorld(t, standin.Namespaces{})
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}}
	pod, slow := w.pod("plain"), w.owned("slow")
	w.create(pod)
	w.patch(slow, addFinalizer)

	w.must(w.Delete(t.Context(), namespace))
	w.awaitGone(pod)
	w.awaitTerminating(slow)
	w.awaitRest()
	w.awaitTerminating(namespace)

	w.patch(slow, removeFinalizers)
	w.awaitGone(namespace)
}
