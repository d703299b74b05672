// Package dependency gets the Secrets, ConfigMaps and claims that workspaces name to their members.
package dependency

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/wake"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// target is one member's copy of a Secret or ConfigMap.
type target struct {
	Member string
	Key    link.Key
}

// copier keeps a member's copy of an object current while a workspace there uses it, and removes it
// once the member itself reports that none does. An object that is missing on the hub removes nothing.
type copier struct {
	kind         link.Kind
	client       client.Client
	live         client.Reader
	exchange     *delivery.Exchange
	hubNamespace string
	supplier     Supplier

	mu sync.Mutex
	// followers maps each of the hub's objects to its copies.
	followers map[client.ObjectKey]sets.Set[target]
}

// Setup adds the controllers for Secrets, ConfigMaps and claim templates.
func Setup(mgr manager.Manager, exchange *delivery.Exchange, hubNamespace string, supplier Supplier) error {
	for _, kind := range []link.Kind{link.KindSecret, link.KindConfigMap} {
		c := &copier{
			kind: kind, client: mgr.GetClient(), live: mgr.GetAPIReader(), exchange: exchange, hubNamespace: hubNamespace, supplier: supplier,
			followers: map[client.ObjectKey]sets.Set[target]{},
		}
		err := builder.TypedControllerManagedBy[target](mgr).
			Named(strings.ToLower(string(kind))+"-copy").
			WatchesMetadata(link.Data{}.Object(kind), handler.TypedEnqueueRequestsFromMapFunc(c.copiesOf)).
			Watches(&berth.StorageCluster{}, handler.TypedEnqueueRequestsFromMapFunc(c.allSupplied), builder.WithPredicates(OffersChanged())).
			Watches(&berth.StorageGateway{}, handler.TypedEnqueueRequestsFromMapFunc(c.allSupplied), builder.WithPredicates(OffersChanged())).
			WatchesRawSource(wake.Source(func(_ context.Context, queue wake.Queue[target]) {
				exchange.Subscribe(kind, func(name string, key link.Key) { queue.Add(target{name, key}) })
			})).
			WithOptions(controller.TypedOptions[target]{MaxConcurrentReconciles: 4, RateLimiter: operator.RetryLimiter[target]()}).
			Complete(c)
		if err != nil {
			return fmt.Errorf("setting up the %s controller: %w", kind, err)
		}
	}
	return setupClaims(mgr, exchange)
}

func (c *copier) Reconcile(ctx context.Context, t target) (reconcile.Result, error) {
	view := c.exchange.View(t.Member, t.Key)
	c.follow(t, view.Wanted)
	switch {
	case view.Wanted && c.isSupplied(t.Key):
		return reconcile.Result{}, c.supply(ctx, t)
	case view.Wanted:
		return reconcile.Result{}, c.deliver(ctx, t)
	case view.Report != nil && !view.Needed:
		c.exchange.Put(t.Member, link.Item{Key: t.Key, Deleted: true})
	default:
		c.exchange.Forget(t.Member, t.Key)
	}
	return reconcile.Result{}, nil
}

func (c *copier) deliver(ctx context.Context, t target) error {
	object := link.Data{}.Object(c.kind)
	source, isPullSecret := c.source(t)
	err := c.live.Get(ctx, source, object)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the %s: %w", c.kind, err)
	}
	var item link.Item
	switch {
	case isPullSecret:
		err = c.checkPullSecret(ctx, t.Member, source, link.DataOf(object))
	case apierrors.IsNotFound(err):
		c.exchange.Forget(t.Member, t.Key) // the member may have its own, and says so if not
		return nil
	case source.Namespace == c.hubNamespace:
		err = fmt.Errorf("%s is in the hub's own namespace, from which nothing is copied", t.Key)
	}
	if err == nil {
		err = operator.CheckMountable(string(c.kind), object)
	}
	if err == nil {
		item, err = link.NewItem(t.Key, 0, nil, link.DataOf(object))
	}
	if err != nil {
		c.exchange.Withhold(t.Member, t.Key, err.Error())
	} else {
		c.exchange.Put(t.Member, item)
	}
	return nil
}

// PullSecrets returns the keys of the copies, in one namespace, of a member's pull Secrets.
func PullSecrets(namespace string, defaults berth.MemberDefaults) []link.Key {
	var keys []link.Key
	for _, name := range defaults.ImagePullSecrets {
		keys = append(keys, link.Key{Kind: link.KindSecret, Namespace: namespace, Name: member.PullSecretName(name)})
	}
	return keys
}

// source returns the hub's object that the copy is made from.
func (c *copier) source(t target) (source client.ObjectKey, isPullSecret bool) {
	if c.isSupplied(t.Key) {
		return supplied, false
	}
	if name, found := strings.CutPrefix(t.Key.Name, member.PullSecretName("")); found && c.kind == link.KindSecret {
		return client.ObjectKey{Namespace: c.hubNamespace, Name: name}, true
	}
	return client.ObjectKey{Namespace: t.Key.Namespace, Name: t.Key.Name}, false
}

// checkPullSecret lets nothing leave the hub's namespace but a registry's credentials, and those only
// to a member that lists them.
func (c *copier) checkPullSecret(ctx context.Context, memberName string, source client.ObjectKey, data link.Data) error {
	var cluster berth.MemberCluster
	if c.client.Get(ctx, client.ObjectKey{Name: memberName}, &cluster) != nil || !slices.Contains(cluster.Spec.Defaults.ImagePullSecrets, source.Name) {
		return fmt.Errorf("MemberCluster %q does not list the pull Secret %q", memberName, source.Name)
	}
	if data.Type != corev1.SecretTypeDockerConfigJson && data.Type != corev1.SecretTypeDockercfg {
		return fmt.Errorf("MemberCluster %q lists the pull Secret %q; create it on the hub with the type %s", memberName, source, corev1.SecretTypeDockerConfigJson)
	}
	return nil
}

func (c *copier) follow(t target, wanted bool) {
	source, _ := c.source(t)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case wanted && c.followers[source] == nil:
		c.followers[source] = sets.New(t)
	case wanted:
		c.followers[source].Insert(t)
	case c.followers[source].Delete(t).Len() == 0:
		delete(c.followers, source)
	}
}

func (c *copier) copiesOf(_ context.Context, object client.Object) []target {
	c.mu.Lock()
	defer c.mu.Unlock()
	copies := c.followers[client.ObjectKeyFromObject(object)].UnsortedList()
	if object.GetNamespace() == c.hubNamespace {
		copies = append(copies, c.followers[supplied].UnsortedList()...)
	}
	return copies
}
