package standin_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/fleet/standin"
)

// config reaches the one cluster that the tests use in turn.
var config *rest.Config

func TestMain(m *testing.M) {
	f, err := fleet.Start(context.Background(), fleet.Envtest{}, fleet.Spec{Name: "standin"})
	if err != nil {
		log.Fatal(err)
	}
	config = f.Cluster("standin").Config()
	m.Run()
	if err := f.Stop(); err != nil {
		log.Fatal(err)
	}
}

// world is a test's own namespace, nodes and stand-ins.
type world struct {
	client.Client
	t         *testing.T
	namespace string
	writes    atomic.Int64 // by the stand-ins
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newWorld(t *testing.T, standIns ...standin.StandIn) *world {
	t.Helper()
	c, err := client.New(config, client.Options{})
	w := &world{Client: c, t: t}
	w.must(err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	w.create(namespace)
	w.namespace = namespace.Name

	counted := rest.CopyConfig(config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet {
				w.writes.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	stop, err := standin.Start(t.Context(), counted, standIns...)
	w.must(err)
	t.Cleanup(stop)
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) create(objects ...client.Object) {
	w.t.Helper()
	for _, obj := range objects {
		w.must(w.Create(w.t.Context(), obj))
	}
}

func (w *world) patch(obj client.Object, merge string) {
	w.t.Helper()
	w.must(w.Patch(w.t.Context(), obj, client.RawPatch("application/merge-patch+json", []byte(merge))))
}

// addNode adds a node that only this world's pods select, and returns its name.
func (w *world) addNode(name string, capacity corev1.ResourceList) string {
	w.t.Helper()
	node := standin.Node{Name: w.namespace + "-" + name, Capacity: capacity, Labels: map[string]string{"world": w.namespace}}
	w.must(standin.AddNodes(w.t.Context(), config, node))
	return node.Name
}

func (w *world) pod(name string, claims ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta(name), Spec: corev1.PodSpec{
		NodeSelector: map[string]string{"world": w.namespace},
		Containers:   []corev1.Container{{Name: "main", Image: "one", Resources: corev1.ResourceRequirements{Requests: cpus("1")}}},
	}}
	for _, claim := range claims {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
	return pod
}

func cpus(n string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(n)}
}

func (w *world) eventually(check func() error) {
	w.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(w.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		w.t.Fatal(last)
	}
}

// await reads obj again and again until got returns want.
func await[T any](w *world, obj client.Object, want T, got func() T) {
	w.t.Helper()
	w.eventually(func() error {
		if err := w.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		if diff := cmp.Diff(want, got()); diff != "" {
			return fmt.Errorf("%T %s (-want +got):\n%s", obj, obj.GetName(), diff)
		}
		return nil
	})
}

// awaitState waits for a pod to be Running, or Unschedulable.
func (w *world) awaitState(pod *corev1.Pod, want string) {
	w.t.Helper()
	await(w, pod, want, func() string {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason != "" {
				return condition.Reason
			}
		}
		return string(pod.Status.Phase)
	})
}

func (w *world) awaitGone(objects ...client.Object) {
	w.t.Helper()
	for _, obj := range objects {
		w.eventually(func() error {
			if err := w.Get(w.t.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("%T %s is not gone", obj, obj.GetName()), err)
			}
			return nil
		})
	}
}

// awaitRest waits for half a second in which the stand-ins write nothing.
func (w *world) awaitRest() {
	w.t.Helper()
	writes, since := w.writes.Load(), time.Now()
	w.eventually(func() error {
		if now := w.writes.Load(); now != writes {
			writes, since = now, time.Now()
		}
		if time.Since(since) < 500*time.Millisecond {
			return errors.New("the stand-ins keep writing")
		}
		return nil
	})
}
