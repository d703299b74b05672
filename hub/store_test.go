package hub

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/berth-project/berth/pkg/store"
	storeserver "github.com/berth-project/berth/pkg/store/server"
)

func TestStoreOpensOnlyWithItsOwnKey(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var cluster envtest.Environment
	config, err := cluster.Start()
	must(err)
	t.Cleanup(func() { must(cluster.Stop()) })
	c, err := client.New(config, client.Options{})
	must(err)
	ctx, location := t.Context(), storeserver.Config{Dir: t.TempDir()}
	open := func() (*storeserver.Server, error) {
		r := &replica{Options: Options{Namespace: "default", Store: location}, registry: prometheus.NewRegistry()}
		return r.openStore(ctx, c)
	}
	refused := func(want string) {
		t.Helper()
		if _, err := open(); err == nil || !strings.Contains(err.Error(), "default/berth-store-key is "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	first, err := open()
	must(err)
	_, err = first.Create(ctx, store.Record{ID: "thesis", Namespace: "research", Name: "thesis"})
	must(err)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: storeSecret}}
	must(c.Get(ctx, client.ObjectKeyFromObject(secret), secret))
	key := string(secret.Data[storeSecretKey])

	must(c.Delete(ctx, secret))
	refused("missing")
	secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: storeSecret}}
	if err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		t.Fatalf("a new key was made for a store that has homes: %v", err)
	}
	must(c.Create(ctx, secret))
	refused("damaged")
	setKey := func(key string) {
		secret.StringData = map[string]string{storeSecretKey: key}
		must(c.Update(ctx, secret))
	}
	setKey(string(store.NewRootKey()))
	refused("missing or is another store's")

	setKey(key + "\n")
	restored, err := open()
	must(err)
	_, err = restored.Get(ctx, "thesis")
	must(err)

	down := httptest.NewServer(nil)
	defer down.Close()
	location = storeserver.Config{S3: storeserver.S3{URL: down.URL + "/homes", AccessKeyID: "a", SecretAccessKey: "b"}}
	if _, err := open(); err != nil {
		t.Errorf("a bucket that does not answer stopped the hub: %v", err)
	}
}
