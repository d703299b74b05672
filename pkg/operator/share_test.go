package operator

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestEqualResourcesAreSharedAndFewAreKept(t *testing.T) {
	cores := func(n int) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(n))}
	}
	var shared SharedResources
	for i := range 4 * maxSharedLists {
		pod := &corev1.PodSpec{
			InitContainers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cores(i)}}},
			Containers:     []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cores(i), Limits: cores(i + 1000)}}},
		}
		want := pod.DeepCopy()
		shared.ShareIn(pod)
		if diff := cmp.Diff(want, pod); diff != "" || len(shared.known) > maxSharedLists {
			t.Fatalf("with %d lists kept (-want +got):\n%s", len(shared.known), diff)
		}
		if first, second := pod.InitContainers[0].Resources.Requests, pod.Containers[0].Resources.Requests; reflect.ValueOf(first).Pointer() != reflect.ValueOf(second).Pointer() {
			t.Fatalf("there are two copies of %v", first)
		}
	}
}
