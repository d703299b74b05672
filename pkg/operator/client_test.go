package operator_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

func TestClientSeesItsOwnWritesPastAStuckCache(t *testing.T) {
	named := func() *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	}
	stale := named()
	stale.ResourceVersion, stale.Data = "1", map[string]string{"stale": "yes"}
	config := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "one"}).Cluster("one").Config()
	c, err := operator.NewClient(config, client.Options{Cache: &client.CacheOptions{Reader: fake.NewClientBuilder().WithObjects(stale).Build()}})
	if err != nil {
		t.Fatal(err)
	}

	written, got := named(), named()
	if err := c.Create(t.Context(), written); err != nil {
		t.Fatal(err)
	}
	if err := c.Get(t.Context(), client.ObjectKeyFromObject(got), got); err != nil || got.UID != written.UID || got.Data != nil {
		t.Errorf("after a create, got %+v, %v", got, err)
	}

	if err := c.Delete(t.Context(), written); err != nil {
		t.Fatal(err)
	}
	got = named()
	if err := c.Get(t.Context(), client.ObjectKeyFromObject(got), got); !apierrors.IsNotFound(err) || got.Name != "a" || got.Data != nil {
		t.Errorf("after a delete, got %+v, %v; want NotFound and the object as it was", got, err)
	}
}
