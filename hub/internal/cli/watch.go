package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchSource is a set of objects to watch.
type watchSource struct {
	cluster *cluster
	// list is an empty list of their kind.
	list    client.ObjectList
	options []client.ListOption
	// onRetry hears of each failure that the watch will try to outlast.
	onRetry func(error)
}

// watchAll tells handle how the objects differ from the known ones, and then of each change, until handle
// is done or fails. Unlike an informer, it returns errors that waiting will not mend, such as Forbidden.
func watchAll[T client.Object](ctx context.Context, source watchSource, known []T, handle func(watch.EventType, T) (bool, error)) error {
	w := watcher[T]{watchSource: source, known: map[types.UID]T{}, handle: handle}
	for _, object := range known {
		w.known[object.GetUID()] = object
	}
	for {
		err := w.listAndWatch(ctx)
		if w.done || ctx.Err() != nil || (err != nil && !transient(err)) {
			return cmp.Or(err, w.interrupted(ctx))
		}
		if err != nil {
			source.onRetry(err)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

type watcher[T client.Object] struct {
	watchSource

	known  map[types.UID]T
	handle func(watch.EventType, T) (bool, error)
	done   bool
}

func (w *watcher[T]) interrupted(ctx context.Context) error {
	if w.done {
		return nil
	}
	return ctx.Err()
}

// listAndWatch returns nil when the handler is done or the watch ends.
func (w *watcher[T]) listAndWatch(ctx context.Context) error {
	version, err := w.catchUp(ctx)
	if err != nil || w.done {
		return err
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}}
	stream, err := w.cluster.Watch(ctx, w.list, from.ApplyOptions(w.options))
	if err != nil {
		return fmt.Errorf("watching: %w", err)
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(T)
		if !ok {
			return nil // an error event; the next list shows whether it lasts
		}
		if err := w.observe(event.Type, object); err != nil || w.done {
			return err
		}
	}
	return nil
}

// catchUp reports what happened while no watch was open, and returns the version to watch from.
func (w *watcher[T]) catchUp(ctx context.Context) (string, error) {
	list, _ := w.list.DeepCopyObject().(client.ObjectList)
	if err := w.cluster.List(ctx, list, w.options...); err != nil {
		return "", fmt.Errorf("listing: %w", err)
	}
	missing := maps.Clone(w.known)
	err := meta.EachListItem(list, func(item runtime.Object) error {
		object, _ := item.(T)
		delete(missing, object.GetUID())
		switch old, known := w.known[object.GetUID()]; {
		case !known:
			return w.observe(watch.Added, object)
		case old.GetResourceVersion() != object.GetResourceVersion():
			return w.observe(watch.Modified, object)
		}
		return nil
	})
	for _, object := range missing {
		err = cmp.Or(err, w.observe(watch.Deleted, object))
	}
	return list.GetResourceVersion(), err
}

func (w *watcher[T]) observe(event watch.EventType, object T) error {
	if w.done {
		return nil
	}
	w.known[object.GetUID()] = object
	if event == watch.Deleted {
		delete(w.known, object.GetUID())
	}
	done, err := w.handle(event, object)
	w.done = done || err != nil
	return err
}
