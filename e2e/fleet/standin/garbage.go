package standin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// GarbageCollector deletes an object whose owners are all gone, and honours foreground and orphan
// deletion of an owner's direct dependents. It watches the metadata of every type but Events, and
// picks up CustomResourceDefinitions as they come.
type GarbageCollector struct{}

type object struct {
	*metav1.PartialObjectMetadata
	resource apiResource
}

type collector struct {
	*runner
	queue       queue[types.UID]
	rediscovery queue[struct{}]

	mu         sync.Mutex
	resources  map[schema.GroupKind]apiResource
	objects    map[types.UID]object
	dependents map[types.UID]map[types.UID]bool
	// definitions names the CustomResourceDefinitions, each of which discovery must come to show.
	definitions map[string]bool
	// watches ends the watch of each type.
	watches map[schema.GroupKind]context.CancelFunc
}

func (GarbageCollector) install(ctx context.Context, r *runner) error {
	c := &collector{
		runner:    r,
		resources: map[schema.GroupKind]apiResource{}, watches: map[schema.GroupKind]context.CancelFunc{},
		objects: map[types.UID]object{}, dependents: map[types.UID]map[types.UID]bool{}, definitions: map[string]bool{},
	}
	c.queue = serve(ctx, r, workers, c.reconcile)
	c.rediscovery = serve(ctx, r, 1, func(ctx context.Context, _ struct{}) error {
		_, err := c.watchAll(ctx)
		return err
	})
	synced, err := c.watchAll(ctx)
	r.handlers = append(r.handlers, synced...)
	return err
}

// watchAll makes the watches match the types that the server has now.
func (c *collector) watchAll(ctx context.Context) ([]cache.InformerSynced, error) {
	resources, err := c.discover()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.resources)
	served := map[string]bool{}
	var synced []cache.InformerSynced
	for _, resource := range resources {
		kind := schema.GroupKind{Group: resource.Group, Kind: resource.kind}
		c.resources[kind], served[resource.GroupResource().String()] = resource, true
		if c.watches[kind] != nil || kind.Kind == "Event" {
			continue
		}
		informer := metadatainformer.NewFilteredMetadataInformer(c.metadata, resource.GroupVersionResource, "", 0, nil, nil).Informer()
		registration, err := informer.AddEventHandler(handler(func(meta *metav1.PartialObjectMetadata, gone bool) {
			c.observe(object{meta, resource}, gone)
		}))
		if err := errors.Join(err, informer.SetTransform(dropManagedFields)); err != nil {
			return nil, err
		}
		synced = append(synced, registration.HasSynced)
		watchCtx, cancel := context.WithCancel(ctx)
		c.watches[kind] = cancel
		c.running.Go(func() { informer.RunWithContext(watchCtx) })
	}
	for kind, cancel := range c.watches {
		if _, ok := c.resources[kind]; !ok {
			cancel()
			delete(c.watches, kind)
		}
	}
	for name := range c.definitions {
		if !served[name] {
			c.rediscovery.AddAfter(struct{}{}, 3*pollInterval)
		}
	}
	return synced, nil
}

func (c *collector) observe(obj object, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if obj.resource.kind == "CustomResourceDefinition" {
		if c.definitions[obj.Name] = true; gone {
			delete(c.definitions, obj.Name)
		}
		c.rediscovery.Add(struct{}{})
	}
	if old, ok := c.objects[obj.UID]; ok {
		for _, owner := range old.OwnerReferences {
			if delete(c.dependents[owner.UID], obj.UID); len(c.dependents[owner.UID]) == 0 {
				delete(c.dependents, owner.UID)
			}
			c.queue.Add(owner.UID) // it may be waiting for this dependent
		}
	}
	if gone {
		delete(c.objects, obj.UID)
	} else {
		c.objects[obj.UID] = obj
		for _, owner := range obj.OwnerReferences {
			if c.dependents[owner.UID] == nil {
				c.dependents[owner.UID] = map[types.UID]bool{}
			}
			c.dependents[owner.UID][obj.UID] = true
		}
		c.queue.Add(obj.UID)
	}
	if gone || obj.DeletionTimestamp != nil {
		for dependent := range c.dependents[obj.UID] {
			c.queue.Add(dependent)
		}
	}
}

func (c *collector) reconcile(ctx context.Context, uid types.UID) error {
	c.mu.Lock()
	obj, ok := c.objects[uid]
	c.mu.Unlock()
	if !ok {
		return nil
	}
	for _, finalizer := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		if leavingWith(obj, finalizer) && !c.hasBlockers(uid, finalizer) {
			rest := obj.DeepCopy()
			removeFinalizer(rest, finalizer)
			return c.patch(ctx, obj, "finalizers", rest.Finalizers)
		}
	}
	var kept []metav1.OwnerReference
	orphaned := false
	for _, ref := range obj.OwnerReferences {
		switch owner, err := c.owner(ctx, obj, ref); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return err
		case leavingWith(owner, metav1.FinalizerOrphanDependents):
			orphaned = true
		case !leavingWith(owner, metav1.FinalizerDeleteDependents):
			kept = append(kept, ref)
		}
	}
	switch {
	case len(kept) == len(obj.OwnerReferences):
		return nil
	case len(kept) > 0 || orphaned:
		return c.patch(ctx, obj, "ownerReferences", kept)
	case obj.DeletionTimestamp != nil:
		return nil
	}
	options := inBackground(obj)
	options.Preconditions.ResourceVersion = &obj.ResourceVersion // it may have been adopted since
	return c.metadata.Resource(obj.resource.GroupVersionResource).Namespace(obj.Namespace).Delete(ctx, obj.Name, options)
}

// hasBlockers reports whether a dependent still stands in the way of an owner's finalizer.
func (c *collector) hasBlockers(owner types.UID, finalizer string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for uid := range c.dependents[owner] {
		for _, ref := range c.objects[uid].OwnerReferences {
			blocks := finalizer == metav1.FinalizerOrphanDependents || ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
			if ref.UID == owner && blocks {
				return true
			}
		}
	}
	return false
}

// owner returns NotFound only on the server's word, since the owner's watch may be behind.
func (c *collector) owner(ctx context.Context, dependent object, ref metav1.OwnerReference) (metav1.Object, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	c.mu.Lock()
	cached, seen := c.objects[ref.UID]
	resource, known := c.resources[kind]
	c.mu.Unlock()
	if seen {
		return cached, nil
	}
	if !known {
		return nil, fmt.Errorf("the owner of %s %s has the unknown kind %s", dependent.resource.kind, dependent.Name, kind)
	}
	namespace := ""
	if resource.namespaced {
		namespace = dependent.Namespace
	}
	live, err := c.metadata.Resource(resource.GroupVersionResource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err == nil && live.UID != ref.UID {
		return nil, apierrors.NewNotFound(resource.GroupResource(), ref.Name)
	}
	return live, err
}

// patch replaces one field of the object's metadata, unless the object has changed.
func (c *collector) patch(ctx context.Context, obj object, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": obj.ResourceVersion, field: value}})
	if err != nil {
		return err
	}
	_, err = c.metadata.Resource(obj.resource.GroupVersionResource).Namespace(obj.Namespace).
		Patch(ctx, obj.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func leavingWith(obj metav1.Object, finalizer string) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), finalizer)
}

// inBackground overrides the default of types, such as Job, that orphan their dependents.
func inBackground(obj metav1.Object) metav1.DeleteOptions {
	options := exactly(obj)
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	return options
}
