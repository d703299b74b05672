package example_test

import (
	"context"
	"net/url"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/fleet/example"
)

func TestMirrorCatchesUpAfterAnOutage(t *testing.T) {
	f := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub"}, fleet.Spec{Name: "east"}, fleet.Spec{Name: "west"})
	hub := newClient(t, f.Cluster("hub").Config())
	east := newClient(t, f.Cluster("east").Config())
	west := newClient(t, f.Cluster("west").Config())

	// The controller reaches west through a relay, and the test reaches it directly.
	relayed := f.Cluster("west").Config()
	server, err := url.Parse(relayed.Host)
	must(t, err)
	link, err := fleet.NewRelay(server.Host)
	must(t, err)
	t.Cleanup(link.Close)
	relayed.Host = "https://" + link.Addr()
	runMirror(t, f.Cluster("hub").Config(), map[string]client.Client{"east": east, "west": newClient(t, relayed)})

	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "settings"}, Data: map[string]string{"color": "red"}}
	must(t, hub.Create(t.Context(), settings))
	awaitColor(t, east, "red")
	awaitColor(t, west, "red")

	link.Cut()
	settings.Data["color"] = "blue"
	must(t, hub.Update(t.Context(), settings))
	awaitColor(t, east, "blue")
	awaitColor(t, west, "red")

	link.Heal()
	awaitColor(t, west, "blue")

	must(t, hub.Delete(t.Context(), settings))
	awaitColor(t, east, "")
	awaitColor(t, west, "")
}

func runMirror(t *testing.T, hub *rest.Config, members map[string]client.Client) {
	t.Helper()
	ctrl.SetLogger(zap.New())
	manager, err := ctrl.NewManager(hub, ctrl.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{"default": {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Metrics:    metricsserver.Options{BindAddress: "0"},
	})
	must(t, err)
	mirror := &example.Mirror{Hub: manager.GetClient(), Members: members}
	must(t, ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(mirror))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
}

// awaitColor waits for a member's copy to have the color, or for no copy if that is empty.
func awaitColor(t *testing.T, member client.Client, want string) {
	t.Helper()
	var got corev1.ConfigMap
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		err := member.Get(ctx, client.ObjectKey{Namespace: "default", Name: "settings"}, &got)
		if apierrors.IsNotFound(err) {
			return want == "", nil
		}
		return got.Data["color"] == want, err
	})
	if err != nil {
		t.Fatalf("color = %q, want %q: %v", got.Data["color"], want, err)
	}
}

func newClient(t *testing.T, cluster *rest.Config) client.Client {
	t.Helper()
	c, err := client.New(cluster, client.Options{})
	must(t, err)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
