package kind

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/pkg/operator"
)

func TestPacer(t *testing.T) {
	var p pacer
	start, counts := time.Now(), map[time.Time]bool{}
	for i := range 1000 {
		now := start.Add(time.Duration(i) * 30 * time.Millisecond)
		counts[now.Add(p.delay(now))] = true
	}
	if len(counts) != 7 {
		t.Errorf("1,000 changes in 30 s are counted %d times, want 7", len(counts))
	}
	if got := p.delay(start.Add(time.Minute)); got != minCountDelay {
		t.Errorf("a lone change after the burst waits %v, want %v", got, minCountDelay)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startController(t *testing.T) client.WithWatch {
	t.Helper()
	hub := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}}).Cluster("hub")
	mgr, err := manager.New(hub.Config(), manager.Options{
		Scheme:     operator.NewScheme(),
		NewClient:  operator.NewClient,
		Client:     client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.ConfigMap{}}}},
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	workspaces, err := cached.Index(t.Context(), mgr.GetCache())
	must(t, err)
	must(t, Setup(mgr, workspaces))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	c, err := client.NewWithWatch(hub.Config(), client.Options{Scheme: mgr.GetScheme()})
	must(t, err)
	return c
}

func TestStatus(t *testing.T) {
	c, ctx := startController(t), t.Context()
	k := shellKind(t)
	k.Spec.Spawner.Logo = &berth.Picture{URL: "https://example.com/logo.svg"}
	k.Spec.Spawner.Icon = &berth.Picture{ConfigMap: &berth.PictureConfigMap{Namespace: "default", Name: "art", Key: "icon", MediaType: "image/svg+xml"}}
	must(t, c.Create(ctx, k))
	want := *fromYAML[berth.WorkspaceKindStatus](t, `podTemplateOptions: {imageConfig: [{id: v1}, {id: v2}, {id: v3}], podConfig: [{id: tiny}, {id: small}]}`)
	await := func(when string) {
		t.Helper()
		var got berth.WorkspaceKind
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			got = berth.WorkspaceKind{}
			err := c.Get(ctx, client.ObjectKeyFromObject(k), &got)
			return cmp.Equal(want, got.Status), err
		})
		if err != nil {
			t.Fatalf("%s: %v; status (-want +got):\n%s", when, err, cmp.Diff(want, got.Status))
		}
		k = &got
	}

	want.SpawnerIcon = failure(berth.PictureNotFound, "ConfigMap default/art does not exist; create it")
	await("with no ConfigMap")
	art := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "art"}}
	must(t, c.Create(ctx, art))
	want.SpawnerIcon = failure(berth.PictureNotFound, "ConfigMap default/art is not offered as a picture; label it berth.dev/image-source=true")
	await("with no label")
	art.Labels = map[string]string{labelKubeflowImageSource: "true"}
	must(t, c.Update(ctx, art))
	want.SpawnerIcon = failure(berth.PictureKeyNotFound, `ConfigMap default/art has no key "icon"; add it`)
	await("with no key")
	art.Labels, art.Data = map[string]string{labelImageSource: "true"}, map[string]string{"icon": "abc"}
	must(t, c.Update(ctx, art))
	want.SpawnerIcon = berth.PictureStatus{SHA256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}
	await("with the picture")

	writes, err := c.Watch(ctx, &berth.WorkspaceKindList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: k.ResourceVersion}})
	must(t, err)
	defer writes.Stop()
	const burst = 1000
	var ws *berth.Workspace
	for i := range burst {
		ws = &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("w", i)}, Spec: berth.WorkspaceSpec{Kind: "shell"}}
		must(t, c.Create(ctx, ws))
	}
	images, sizes := want.PodTemplateOptions.ImageConfig, want.PodTemplateOptions.PodConfig
	want.Workspaces, images[2].Workspaces, sizes[1].Workspaces = burst, burst, burst
	await("after a burst")
	count := 0
	for event := range writes.ResultChan() {
		count++
		if seen, ok := event.Object.(*berth.WorkspaceKind); ok && seen.ResourceVersion == k.ResourceVersion {
			break
		}
	}
	if count > 12 {
		t.Errorf("%d workspaces cost %d writes of the kind, want at most 12", burst, count)
	}

	ws.Spec.PodTemplate.Options.ImageConfig = "v1"
	must(t, c.Update(ctx, ws))
	images[0].Workspaces, images[2].Workspaces = 1, burst-1
	await("after one picks another image")
	must(t, c.Delete(ctx, ws))
	want.Workspaces, images[0].Workspaces, sizes[1].Workspaces = burst-1, 0, burst-1
	await("after it is deleted")
}
