package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	bindingPrefix = "berth-member-"
	keyPublicKey  = "publicKey"
	keyClusterID  = "clusterID"
)

// Binding is what a member's name is bound to. The zero Binding means that it has not joined.
type Binding struct {
	PublicKey string
	ClusterID string
}

// Registry keeps the hub's bindings.
type Registry struct {
	client    client.Client
	cache     client.Reader
	live      client.Reader
	namespace string

	joining sync.Mutex // makes checking and binding a cluster one step

	mu   sync.Mutex
	read map[string]versionedBinding
}

type versionedBinding struct {
	Binding

	resourceVersion string
}

// NewRegistry returns the registry in the hub's namespace. The cache holds Secrets' metadata; the
// client must read whole Secrets from the API server.
func NewRegistry(c client.Client, cached, live client.Reader, hubNamespace string) *Registry {
	return &Registry{client: c, cache: cached, live: live, namespace: hubNamespace, read: map[string]versionedBinding{}}
}

// MemberOf returns the member whose binding the Secret holds, if it holds one.
func (r *Registry) MemberOf(secret client.Object) (string, bool) {
	member, isBinding := strings.CutPrefix(secret.GetName(), bindingPrefix)
	return member, isBinding && secret.GetNamespace() == r.namespace
}

// Preload reads all bindings with one request, which spares a hub that starts one for each member.
func (r *Registry) Preload(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := r.live.List(ctx, &secrets, client.InNamespace(r.namespace), client.HasLabels{berth.LabelInternal}); err != nil {
		return fmt.Errorf("listing bindings: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range secrets.Items {
		if member, isBinding := r.MemberOf(&secrets.Items[i]); isBinding {
			r.read[member] = versionedBinding{bindingIn(&secrets.Items[i]), secrets.Items[i].ResourceVersion}
		}
	}
	return nil
}

// Binding returns the member's binding. It asks the API server only when the Secret has changed.
func (r *Registry) Binding(ctx context.Context, member string) (Binding, error) {
	key := client.ObjectKey{Namespace: r.namespace, Name: bindingPrefix + member}
	metadata := secretMetadata()
	if err := r.cache.Get(ctx, key, metadata, client.UnsafeDisableDeepCopy); err != nil {
		return Binding{}, client.IgnoreNotFound(err)
	}
	r.mu.Lock()
	known := r.read[member]
	r.mu.Unlock()
	if known.resourceVersion == metadata.ResourceVersion {
		return known.Binding, nil
	}
	var secret corev1.Secret
	if err := r.live.Get(ctx, key, &secret); err != nil {
		return Binding{}, client.IgnoreNotFound(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read[member] = versionedBinding{bindingIn(&secret), secret.ResourceVersion}
	return bindingIn(&secret), nil
}

func bindingIn(secret *corev1.Secret) Binding {
	return Binding{PublicKey: string(secret.Data[keyPublicKey]), ClusterID: string(secret.Data[keyClusterID])}
}

// Admits reports whether the key may sign in as the member.
func (r *Registry) Admits(ctx context.Context, member, publicKey string) (bool, error) {
	if err := r.client.Get(ctx, client.ObjectKey{Name: member}, &berth.MemberCluster{}, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	binding, err := r.Binding(ctx, member)
	return publicKey != "" && binding.PublicKey == publicKey, err
}

// Has reports whether the hub has a member of this name. The cache fails only at shutdown.
func (r *Registry) Has(ctx context.Context, member string) bool {
	return r.cache.Get(ctx, client.ObjectKey{Name: member}, &berth.MemberCluster{}, client.UnsafeDisableDeepCopy) == nil
}

// Subscribe calls changed, on every replica, when Admits may have a new answer for a member.
func (r *Registry) Subscribe(ctx context.Context, informers cache.Informers, changed func(member string)) error {
	clusters, clustersErr := informers.GetInformer(ctx, &berth.MemberCluster{})
	secrets, secretsErr := informers.GetInformer(ctx, secretMetadata())
	if err := cmp.Or(clustersErr, secretsErr); err != nil {
		return fmt.Errorf("watching members (are Berth's CRDs installed?): %w", err)
	}
	rebound := func(secret any) {
		name, _ := toolscache.DeletionHandlingObjectToName(secret) // fails only for what is no object
		if member, isBinding := strings.CutPrefix(name.Name, bindingPrefix); isBinding && name.Namespace == r.namespace {
			changed(member)
		}
	}
	_, clustersErr = clusters.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(cluster any) {
		name, _ := toolscache.DeletionHandlingObjectToName(cluster) // as above
		changed(name.Name)
	}})
	_, secretsErr = secrets.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: rebound, UpdateFunc: func(old, secret any) {
		if old != secret { // a resync passes the same object twice
			rebound(secret)
		}
	}})
	return errors.Join(clustersErr, secretsErr)
}

func secretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

// Unbind frees the member's name, and ends any invitation to it.
func (r *Registry) Unbind(ctx context.Context, member string) error {
	for _, name := range []string{invitationPrefix + member, bindingPrefix + member} {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}}
		if err := r.client.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting Secret %s: %w", name, err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.read, member)
	return nil
}
