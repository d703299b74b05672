package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/storagekey"
	"github.com/berth-project/berth/pkg/store"
	storeserver "github.com/berth-project/berth/pkg/store/server"
	"github.com/berth-project/berth/pkg/tunnel"
)

const (
	storeSecret    = "berth-store-key" //nolint:gosec // The Secret's name.
	storeSecretKey = "key"
)

// openStore opens the snapshot store with the key in its Secret, which it makes for a store that has no homes yet.
// A store that cannot be reached does not stop a hub that has its key, so admission and the gateway carry on.
func (r *replica) openStore(ctx context.Context, c client.Client) (*storeserver.Server, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: r.Namespace, Name: storeSecret, Labels: map[string]string{berth.LabelInternal: "true"},
	}}
	name := client.ObjectKeyFromObject(secret)
	err := c.Get(ctx, name, secret)
	missing := apierrors.IsNotFound(err)
	if missing {
		secret.Data = map[string][]byte{storeSecretKey: []byte(store.NewRootKey())}
	} else if err != nil {
		return nil, fmt.Errorf("loading Secret %s: %w", name, err)
	}
	config := r.Store
	config.Key, config.Log = store.RootKey(strings.TrimSpace(string(secret.Data[storeSecretKey]))), r.Log.WithName("store")
	config.Admits = r.members.Has
	if err := config.Key.Validate(); err != nil {
		return nil, fmt.Errorf("the Secret %s is damaged; restore it from a backup: %w", name, err)
	}
	if r.StoreCluster != "" {
		config.S3 = r.clusterBucket()
	}
	opened, err := storeserver.New(config)
	if err != nil {
		return nil, err
	}
	// No member has a tunnel yet. A store that has another key refuses this one later, and is not written to.
	if r.StoreCluster == "" {
		err = opened.Load(ctx)
	}
	switch {
	case errors.Is(err, store.ErrUnauthorized):
		return nil, fmt.Errorf("the Secret %s is missing or is another store's; restore it from a backup, or give the hub an empty store: %w", name, err)
	case err != nil && missing:
		return nil, err
	case missing:
		if err := c.Create(ctx, secret); apierrors.IsAlreadyExists(err) { // another replica was first
			return r.openStore(ctx, c)
		} else if err != nil {
			return nil, fmt.Errorf("making Secret %s: %w", name, err)
		}
	}
	// A replica may lead much later. It must then read the records afresh, and not trust what it saw now.
	if r.mesh != nil {
		if opened, err = storeserver.New(config); err != nil {
			return nil, err
		}
	}
	return opened, r.registry.Register(opened.Collector())
}

// clusterBucket is in a StorageCluster, whose filer the hub reaches through its member's tunnel.
func (r *replica) clusterBucket() storeserver.S3 {
	account := r.relay.Secrets.SnapshotsAccount()
	return storeserver.S3{
		URL: "http://" + r.StoreCluster + ".storagecluster/" + storagekey.SnapshotsBucket, Region: storagekey.Region,
		AccessKeyID: account.ID, SecretAccessKey: account.Secret,
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return r.relay.Dial(ctx, r.StoreCluster, tunnel.PortSnapshots)
		},
	}
}
