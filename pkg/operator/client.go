package operator

import (
	"context"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewClient is a [client.NewClientFunc] for a cached client whose Get never returns an object older
// than its own last Create, Update or Patch of it: while the cache lags, Get asks the API server.
// Reconcilers can therefore decide again at once without repeating a write. List has no such promise.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	cached, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	options.Cache = nil
	live, err := client.New(config, options)
	if err != nil {
		return nil, err
	}
	return &consistentClient{Client: cached, live: live}, nil
}

type consistentClient struct {
	client.Client

	live client.Reader
	// written maps an objectID to the resource version of a write that the cache may not have yet.
	written sync.Map
}

type objectID struct {
	kind reflect.Type
	key  client.ObjectKey
}

func idOf(object client.Object) objectID {
	return objectID{reflect.TypeOf(object), client.ObjectKeyFromObject(object)}
}

func (c *consistentClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	id := objectID{reflect.TypeOf(object), key}
	written, pending := c.written.Load(id)
	if !pending {
		return c.Client.Get(ctx, key, object, opts...)
	}
	// Reading into a blank keeps a stale copy out of the caller's object, which an error leaves as it was.
	found := blankLike(object)
	cacheErr := c.Client.Get(ctx, key, found, opts...)
	err := cacheErr
	if version, _ := written.(string); cacheErr == nil && atLeast(found.GetResourceVersion(), version) {
		c.written.CompareAndDelete(id, written)
	} else if client.IgnoreNotFound(cacheErr) == nil {
		found = blankLike(object)
		if err = c.live.Get(ctx, key, found, opts...); apierrors.IsNotFound(err) && apierrors.IsNotFound(cacheErr) {
			c.written.CompareAndDelete(id, written)
		}
	}
	if err == nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(found).Elem())
	}
	return err
}

func blankLike(object client.Object) client.Object {
	blank, _ := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	blank.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	return blank
}

func atLeast(version, floor string) bool {
	order, err := resourceversion.CompareResourceVersion(version, floor)
	return err == nil && order >= 0
}

func (c *consistentClient) remember(object client.Object, err error) error {
	if err == nil && object.GetResourceVersion() != "" {
		c.written.Store(idOf(object), object.GetResourceVersion())
	}
	return err
}

func (c *consistentClient) Create(ctx context.Context, object client.Object, opts ...client.CreateOption) error {
	return c.remember(object, c.Client.Create(ctx, object, opts...))
}

func (c *consistentClient) Update(ctx context.Context, object client.Object, opts ...client.UpdateOption) error {
	return c.remember(object, c.Client.Update(ctx, object, opts...))
}

func (c *consistentClient) Patch(ctx context.Context, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.remember(object, c.Client.Patch(ctx, object, patch, opts...))
}

func (c *consistentClient) Status() client.SubResourceWriter {
	return statusWriter{c.Client.Status(), c}
}

type statusWriter struct {
	client.SubResourceWriter

	owner *consistentClient
}

func (w statusWriter) Update(ctx context.Context, object client.Object, opts ...client.SubResourceUpdateOption) error {
	return w.owner.remember(object, w.SubResourceWriter.Update(ctx, object, opts...))
}

func (w statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return w.owner.remember(object, w.SubResourceWriter.Patch(ctx, object, patch, opts...))
}
